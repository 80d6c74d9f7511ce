// The text as it was sent, with the word that is heard lit and in view.
export class Transcript {
  #box; #characters; #onClick; #rest; #shown = 0; #words = []; #lit = null;

  constructor(box, text, onClick) {
    this.#box = box;
    this.#characters = [...text];  // spans count code points
    this.#onClick = onClick;
    box.replaceChildren(this.#rest = new Text(text));
    box.scrollTop = 0;
  }

  get share() { return this.#shown / this.#characters.length; }

  #between(first, last) { return this.#characters.slice(first, last).join(""); }

  add(words) {
    for (const {span: [first, last], start, end} of words) {
      if (first < this.#shown) { this.#words.at(-1).end = end; continue; }  // "$5" is several words
      const gap = new Text(this.#between(this.#shown, first)), node = document.createElement("span");
      node.textContent = this.#between(first, last);
      node.onclick = () => this.#onClick(start);
      this.#rest.before(gap, node);
      this.#words.push({node, start, end, gap, gapStart: this.#shown});
      this.#shown = last;
    }
    if (words.length) this.#rest.data = this.#between(this.#shown);
  }

  // Each span lies in the text between two spoken words, or after the last.
  markCut(spans) {
    const gaps = [...this.#words, {gap: this.#rest, gapStart: this.#shown}];
    for (const [first, last] of spans.toReversed()) {
      const {gap, gapStart} = gaps.findLast(own => own.gapStart <= first);
      const cut = gap.splitText(Math.min(gap.length, this.#between(gapStart, first).length));
      cut.splitText(Math.min(cut.length, this.#between(first, last).length));
      const mark = document.createElement("del");
      cut.replaceWith(mark);
      mark.append(cut);
    }
  }

  light(now) {
    const node = this.#words.find(word => word.start <= now && now < word.end)?.node ?? null, box = this.#box;
    if (node === this.#lit) return;
    this.#lit?.classList.remove("lit");
    (this.#lit = node)?.classList.add("lit");
    if (node && (node.offsetTop < box.scrollTop || node.offsetTop + node.offsetHeight > box.scrollTop + box.clientHeight)) {
      box.scrollTop = node.offsetTop - box.clientHeight / 4;
    }
  }
}
