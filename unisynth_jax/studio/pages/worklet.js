import { JitterBuffer } from "./jitter.js";

const BLOCK_SAMPLES = 1024;

// Posts the microphone in blocks, and plays the blocks that it is sent. After null it posts the rest.
registerProcessor("duplex", class extends AudioWorkletProcessor {
  #block = new Float32Array(BLOCK_SAMPLES);
  #filled = 0;
  #playing = new JitterBuffer(sampleRate);
  #isOpen = true;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => {
      if (data) return this.#playing.write(data);
      this.#isOpen = false;
      this.#post();
    };
  }

  #post() {
    const block = this.#block.slice(0, this.#filled);
    this.port.postMessage({ block, held: this.#playing.held, isLast: !this.#isOpen });
    this.#filled = 0;
  }

  process([[input = []]], [[output]]) {
    if (!this.#isOpen) return false;
    for (const sample of input) {
      this.#block[this.#filled++] = sample;
      if (this.#filled === BLOCK_SAMPLES) this.#post();
    }
    this.#playing.read(output);
    return true;
  }
});
