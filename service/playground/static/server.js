// Calls to the server. Every error that they throw has a message in plain words.
export class KeyError extends Error {}

async function call(path, options) {
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running, and try again.");
  });
  if (reply.ok) return reply;
  const message = await reply.json().then(answer => answer.error.message).catch(() => null);
  if (message && reply.status === 401) {
    throw new KeyError(options.headers.Authorization ? "The server does not know this API key." : "Enter an API key first.");
  }
  throw new Error(message ?? `The server is not answering: a proxy ahead of it gave status ${reply.status}. Try again shortly.`);
}

export const listVoices = async () => (await call("voices")).json().catch(() => {
  throw new Error("The answer did not come from melserve. Try again shortly.");
});

export async function synthesize(body, key, {accept = "*/*", signal} = {}) {
  if (/[^ -~]/.test(key)) throw new KeyError("This API key has a character that a browser cannot send.");
  const headers = {"Content-Type": "application/json", Accept: accept};
  if (key) headers.Authorization = `Bearer ${key}`;
  return call("synthesize", {method: "POST", headers, body: JSON.stringify(body), signal});
}

const broken = () => new Error("The connection broke before all the speech had come. Try again.");

export const fileOf = reply => reply.blob().catch(() => { throw broken(); });

// The lines of a JSON stream, whose last one is the summary.
export async function* linesOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const {value, done} = await reader.read().catch(() => ({done: true}));
    if (done) throw broken();
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const text of lines) {
      let line;
      try { line = JSON.parse(text); } catch { throw broken(); }
      yield line;
      if (line.stop_reason) return;
    }
  }
}

export function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}
