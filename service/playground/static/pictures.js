// The mel and the attention, on one axis of frames. Of a long speech they show the part being heard.
const PAGE_FRAMES = 1280;
const COLOURS = [[8, 10, 35], [80, 18, 123], [183, 55, 121], [252, 137, 97], [252, 253, 191]];

// `columns` has, for each frame, levels from 0 to 1 with the lowest row first, or nothing.
function paint(canvas, columns) {
  const width = canvas.width = Math.max(1, columns.length);
  const height = canvas.height = Math.max(1, ...columns.map(column => column?.length ?? 0));
  const image = new ImageData(width, height);
  for (let x = 0; x < width; x++) for (let row = 0; row < height; row++) {
    const place = Math.min(Math.max(columns[x]?.[row] ?? 0, 0), 0.999) * 4, step = Math.floor(place);
    const at = 4 * ((height - 1 - row) * width + x);
    for (let part = 0; part < 3; part++) {
      image.data[at + part] = COLOURS[step][part] + (COLOURS[step + 1][part] - COLOURS[step][part]) * (place - step);
    }
    image.data[at + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

export class Pictures {
  #box; #bands; #rate; #range; #top = -Infinity; #painted = "";
  #mel = []; #tokens = []; #weights = []; #piece = -1; #token = 0;  // the arrays go by frame

  constructor(box, {bands, log, sample_rate, hop}) {
    this.#box = box;
    this.#bands = bands;
    this.#rate = sample_rate / hop;
    this.#range = log === "ln" ? 10 : 4.3;
  }

  #frame(seconds) { return Math.round(seconds * this.#rate); }

  addMel(file) {
    const values = new Float32Array(file.buffer, 10 + file[8] + 256 * file[9]);  // past the header
    for (const value of values) if (value > this.#top) this.#top = value;
    for (let at = 0; at < values.length; at += this.#bands) this.#mel.push(values.subarray(at, at + this.#bands));
  }

  // Their times are all of FastSpeech2's attention, and the ridge of Tacotron2's.
  addPhonemes(phonemes) {
    for (const {start, end, piece} of phonemes) {
      this.#token = piece === this.#piece ? this.#token + 1 : 0;
      this.#piece = piece;
      for (let frame = this.#frame(start); frame < this.#frame(end); frame++) this.#tokens[frame] = this.#token;
    }
  }

  addWeights(rows, times) {
    for (let frame = 0, step = 0; frame < this.#mel.length; frame++) {
      while (step + 1 < times.length && this.#frame(times[step + 1]) <= frame) step++;
      if (this.#tokens[frame] !== undefined) this.#weights[frame] = rows[step];
    }
    this.#painted = "";
  }

  #attention(frame) {
    if (this.#weights[frame]) return this.#weights[frame].map(Math.sqrt);
    return this.#tokens[frame] === undefined ? null : [...Array(this.#tokens[frame]).fill(0), 1];
  }

  show(now) {
    const total = this.#mel.length, heard = Math.min(this.#frame(now), total);
    const first = Math.max(0, Math.min(heard - heard % PAGE_FRAMES, total - PAGE_FRAMES));
    const count = Math.min(PAGE_FRAMES, total), frames = Array.from({length: count}, (_, at) => first + at);
    this.#box.style.setProperty("--playhead", `${Math.min(99.8, 100 * (heard - first) / count)}%`);
    const page = `${first} ${count} ${Math.min(this.#tokens.length, first + count)}`;
    if (page === this.#painted) return;
    this.#painted = page;
    const [mel, attention] = this.#box.querySelectorAll("canvas"), [from, to] = this.#box.querySelectorAll("#axis span");
    paint(mel, frames.map(frame => this.#mel[frame].map(value => 1 + (value - this.#top) / this.#range)));
    paint(attention, frames.map(frame => this.#attention(frame)));
    from.textContent = `${(first / this.#rate).toFixed(1)} s`;
    to.textContent = `${((first + count) / this.#rate).toFixed(1)} s`;
  }
}
