// Plays speech while it is still coming. The browser's player is given a file of the sentences so
// far, and a longer one in the next pause, where the change cannot be heard.
export class Player {
  #audio; #rate; #parts = []; #pauses = []; #bytes = 0; #wholeBytes = 0; #loadedBytes = 0; #isWaiting = true;
  #renewedIn = null;

  constructor(audio, rate) {
    this.#audio = audio;
    this.#rate = rate;
    URL.revokeObjectURL(audio.src);
    audio.removeAttribute("src");
    audio.load();
    audio.onended = () => { this.#isWaiting = true; this.goOn(); };
  }

  get seconds() { return this.#bytes / 2 / this.#rate; }

  add(samples) {
    const start = this.seconds;
    this.#parts.push(new Blob([samples]));
    this.#bytes += samples.length;
    if (samples.some(Boolean)) return;
    this.#pauses.push([start, this.seconds]);
    this.endSentence();
  }

  endSentence() { this.#wholeBytes = this.#bytes; }

  file(size = this.#bytes) {
    const tag = text => new TextEncoder().encode(text), numbers = (...values) => new Uint32Array(values);
    const layout = numbers(16, 0x10001, this.#rate, 2 * this.#rate, 0x100002);  // PCM, mono, 16 bits
    const header = [tag("RIFF"), numbers(36 + size), tag("WAVEfmt "), layout, tag("data"), numbers(size)];
    return new Blob([...header, new Blob(this.#parts).slice(0, size)], {type: "audio/wav"});
  }

  goOn() {
    if (this.#wholeBytes <= this.#loadedBytes) return;
    const {currentTime: now, paused} = this.#audio;
    const pause = this.#pauses.find(([start, end]) => start <= now && now < end);
    if (this.#isWaiting) this.playFrom(this.#loadedBytes / 2 / this.#rate);
    else if (pause && pause !== this.#renewedIn && !paused) {
      this.#renewedIn = pause;
      this.playFrom(now);
    }
  }

  #load(seconds) {
    const audio = this.#audio;
    if (this.#wholeBytes > this.#loadedBytes) {
      URL.revokeObjectURL(audio.src);
      audio.defaultPlaybackRate = audio.playbackRate;
      audio.src = URL.createObjectURL(this.file(this.#loadedBytes = this.#wholeBytes));
    }
    audio.currentTime = seconds;
    this.#isWaiting = false;
  }

  playFrom(seconds) {
    this.#load(seconds);
    this.#audio.play().catch(() => {});  // a browser may want a click first
  }

  stop() {
    this.endSentence();
    this.#audio.pause();
    this.#load(this.#audio.currentTime);
  }
}
