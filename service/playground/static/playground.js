// Speaks the form's request, and shows the speech as it comes.
import {fileName} from "./files.js";
import {askForKey, chosenVoice, element, requestBody, showVoices} from "./form.js";
import {Pictures} from "./pictures.js";
import {Player} from "./player.js";
import {KeyError, bytesOf, fileOf, linesOf, listVoices, synthesize} from "./server.js";
import {Transcript} from "./transcript.js";

const WEIGHED_CHARACTERS = 2000;  // a longer text's attention weights would dwarf its audio
const PATIENCE = 250;  // milliseconds; speech that takes no longer is played as one file
const BUSY = 20;  // milliseconds of work, after which the page rests as long
const ENDS = {gate: "the gate ended it", attention: "the attention reached the end", max_steps: "the limit ended it"};
const audio = element("player"), key = () => element("key").value.trim();
let request = new AbortController(), shown = null;

async function loadVoices() {
  const {voices, needs_key} = await listVoices();
  showVoices(voices);
  if (needs_key && !key()) askForKey();
}

function follow() {
  shown?.transcript.light(audio.currentTime);
  shown?.pictures.show(audio.currentTime);
}

function begin(body, voice) {
  const player = new Player(audio, voice.sample_rate);
  const transcript = new Transcript(element("spoken"), body.text, start => player.playFrom(start));
  shown = {body, player, transcript, pictures: new Pictures(element("pictures"), voice.mel_convention), isWhole: false};
  element("facts").textContent = "Making the speech…";
  element("notice").textContent = element("warnings").textContent = "";
  element("progress").value = 0;
  element("hint").hidden = true;
  element("result").hidden = element("progress").hidden = false;
  element("result").scrollIntoView({block: "nearest"});
  return shown;
}

function showSummary(summary, milliseconds) {
  const made = `${summary.duration.toFixed(2)} s of speech in ${Math.round(milliseconds)} ms`;
  element("facts").textContent = [made, `${summary.frames} frames`, ENDS[summary.stop_reason]].filter(Boolean).join(" · ");
  element("warnings").replaceChildren(...summary.warnings.map(
    textContent => Object.assign(document.createElement("li"), {textContent})));
  const isLimited = summary.stop_reason === "max_steps";
  if (isLimited || summary.cut_spans.length) {
    element("notice").textContent = `The speech was cut short. Raise ${isLimited ? "the limit for a sentence" : "the stop threshold"}, or clear it.` +
      (summary.cut_spans.length ? " The words that are struck out were not spoken." : "");
  }
  shown.transcript.markCut(summary.cut_spans);
  if (summary.alignments) shown.pictures.addWeights(summary.alignments, summary.step_times);
}

async function speak(signal) {
  if (!chosenVoice()) await loadVoices();
  const body = requestBody(), voice = chosenVoice(), began = performance.now();
  const isWeighed = voice.network === "tacotron2" && body.text.length <= WEIGHED_CHARACTERS;
  const include = ["phonemes", "mel", ...(isWeighed ? ["alignments"] : [])];
  const reply = await synthesize({...body, format: "pcm", stream: true, include}, key(), {accept: "application/json", signal});
  const {player, transcript, pictures} = begin(body, voice);
  const impatience = setTimeout(() => signal.aborted || player.goOn(), PATIENCE);
  let restedAt = performance.now();
  try {
    for await (const line of linesOf(reply)) {
      if (performance.now() - restedAt > BUSY) {  // lines that come faster than they are shown would starve the player
        await new Promise(resolve => setTimeout(resolve, BUSY));
        restedAt = performance.now();
      }
      if (signal.aborted) return;
      if (line.stop_reason) {
        shown.isWhole = true;
        showSummary(line, performance.now() - began);
        break;
      }
      player.add(bytesOf(line.data));
      if (performance.now() - began > PATIENCE) player.goOn();
      if (line.mel) pictures.addMel(bytesOf(line.mel));
      pictures.addPhonemes(line.phonemes);
      transcript.add(line.words);
      element("progress").value = transcript.share;
    }
  } finally {
    clearTimeout(impatience);
    if (shown.player === player) finish(signal);
  }
}

function finish(signal) {
  const {player, isWhole} = shown;
  if (!isWhole) element("facts").textContent = `Stopped after ${player.seconds.toFixed(1)} s of speech.`;
  element("progress").hidden = true;
  player.endSentence();
  if (!signal.aborted) player.goOn();
  follow();
}

async function download() {
  const {body, player, isWhole} = shown, format = element("format").value;
  const file = format === "wav" && isWhole ? player.file() : await fileOf(await synthesize({...body, format}, key()));
  const link = Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download: fileName(body.text, file.type)});
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function attempt(action, signal) {
  element("error").textContent = "";
  action(signal).catch(error => {
    if (signal?.aborted) return;
    element("error").textContent = error.message;
    element("error").scrollIntoView({block: "nearest"});
    if (error instanceof KeyError) askForKey();
  });
}

function stop() {
  request.abort();
  shown?.player.stop();
}

audio.onseeked = follow;
audio.onplay = function animate() {
  follow();
  cancelAnimationFrame(animate.frame);
  if (audio.paused) return;
  animate.frame = requestAnimationFrame(animate);
  shown.player.goOn();
};
element("stop").onclick = stop;
element("download").onclick = () => attempt(download);
element("text").onkeydown = event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element("form").requestSubmit();
};
element("form").onsubmit = event => {
  event.preventDefault();
  stop();
  attempt(speak, (request = new AbortController()).signal);
};
attempt(loadVoices);
