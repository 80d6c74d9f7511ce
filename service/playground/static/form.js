// The form: the request that it stands for, and its state, which lasts as long as the tab.
export const element = id => document.getElementById(id);

const controls = [...document.querySelectorAll(".controls input")];
const limit = element("max_decoder_steps");
const state = JSON.parse(sessionStorage.getItem("melserve") ?? "{}");
let voices = [];

export const chosenVoice = () => voices[element("voice").selectedIndex];
// The limit's unit goes with the network, and so does its value.
const nameOf = field => field === limit ? `${limit.id} ${chosenVoice()?.network}` : field.id;

function restore(field) {
  const value = state[nameOf(field)];
  if (field.type === "checkbox") field.checked = value ?? true;
  else if (!field.options) field.value = value ?? field.defaultValue;
  else if ([...field.options].some(option => option.value === value)) field.value = value;
}

function remember(field) {
  if (field.id === "key") return;
  state[nameOf(field)] = field.type === "checkbox" ? field.checked : field.value;
  sessionStorage.setItem("melserve", JSON.stringify(state));
}

export function requestBody() {
  const body = {text: element("text").value};
  if (voices.length) body.voice = element("voice").value;
  if (element("speaker").length > 1) body.speaker = element("speaker").value;
  for (const input of controls.filter(input => !input.disabled)) {
    if (input.type === "checkbox") { if (!input.checked) body[input.id] = false; }
    else if (input.value !== input.defaultValue) body[input.id] = Number(input.value);
  }
  return body;
}

function showRequest() {
  for (const output of document.querySelectorAll("output")) output.value = output.nextElementSibling.value;
  const quote = text => `'${text.replaceAll("'", "'\\''")}'`;
  const key = element("key-field").hidden ? "" : ' -H "Authorization: Bearer $MELSERVE_API_KEY"';
  const format = element("format").value, body = {...requestBody(), ...(format === "wav" ? {} : {format})};
  element("curl").textContent = `curl --fail ${quote(new URL("synthesize", location).href)}${key}` +
    ` -H 'Content-Type: application/json' -d ${quote(JSON.stringify(body))} -o speech.${format === "mel" ? "npy" : format}`;
}

function showVoice() {
  const voice = chosenVoice();
  element("speaker").replaceChildren(...voice.speakers.map(name => new Option(name, name)));
  element("speaker").parentElement.hidden = voice.speakers.length < 2;
  // A disabled field is not validated, so a hidden one cannot hold the form up.
  for (const input of controls) input.parentElement.hidden = input.disabled = !voice.controls.includes(input.id);
  limit.labels[0].textContent = `Most ${voice.network === "tacotron2" ? "decoder steps" : "frames"} a sentence`;
  [element("speaker"), limit].forEach(restore);
}

export function showVoices(listed) {
  voices = listed;
  element("voice").replaceChildren(...voices.map(voice => new Option(voice.name, voice.name)));
  restore(element("voice"));
  showVoice();
  showRequest();
}

export function askForKey() {
  element("key-field").hidden = false;
  element("key").focus();
  showRequest();
}

element("form").oninput = ({target}) => {
  remember(target);
  if (target.id === "voice") showVoice();
  showRequest();
};
[element("text"), element("format"), ...controls].forEach(restore);
showRequest();
