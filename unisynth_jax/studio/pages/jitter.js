const MOST_S = 0.5;
const SPARE_S = 0.02;
const WATCH_S = 3;

// Holds the converted sound until it is due. A late block leaves a gap and so adds to the delay;
// whatever of that delay then goes unused for a while is cut out again.
export class JitterBuffer {
  held = 0;
  #ring;
  #next = 0;
  #lowest = Infinity;
  #watched = 0;
  #rateHz;

  constructor(rateHz) {
    this.#rateHz = rateHz;
    this.#ring = new Float32Array(Math.round(MOST_S * rateHz));
  }

  #skip(count) {
    this.#next = (this.#next + count) % this.#ring.length;
    this.held -= count;
  }

  write(block) {
    for (const sample of block) {
      if (this.held === this.#ring.length) this.#skip(1);
      this.#ring[(this.#next + this.held++) % this.#ring.length] = sample;
    }
  }

  read(output) {
    const count = Math.min(output.length, this.held);
    for (let i = 0; i < output.length; i++) {
      output[i] = i < count ? this.#ring[(this.#next + i) % this.#ring.length] : 0;
    }
    this.#skip(count);
    this.#lowest = Math.min(this.#lowest, this.held);
    if ((this.#watched += output.length) < WATCH_S * this.#rateHz) return;
    // A cut may click, so a small gain is not worth one.
    const spare = Math.round(SPARE_S * this.#rateHz);
    if (this.#lowest > 3 * spare) this.#skip(this.#lowest - spare);
    [this.#lowest, this.#watched] = [Infinity, 0];
  }
}
