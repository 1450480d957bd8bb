import { takeTheFloor } from "./widgets.js";

// These would gate held notes and pump the level.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const CAUSES = {
  NotAllowedError: "The browser may not use the microphone. Allow it, beside the address bar.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone does not open. Is another program using it?",
};
const METER_RANGE_DB = 60;
const LAST_BLOCK_MS = 1000;

export const peakOf = (block) => block.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0);

// Mono float32 at the device's own rate. `play` sends blocks to the speakers.
export class Microphone {
  onblock = () => {};
  onlost = () => {};
  #context;
  #track;
  #port;
  #onlast = () => {};

  static async open(meter) {
    takeTheFloor();
    const microphone = new Microphone();
    try {
      await microphone.#connect(meter);
    } catch (error) {
      microphone.#release();
      throw new Error(CAUSES[error.name] ?? `The microphone does not open (${error.message}).`);
    }
    return microphone;
  }

  async #connect(meter) {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
    [this.#track] = stream.getAudioTracks();
    this.#track.onended = () => this.onlost();
    const context = this.#context = new AudioContext({ sampleRate: this.#track.getSettings().sampleRate });
    await context.audioWorklet.addModule("worklet.js");
    const mono = { channelCount: 1, channelCountMode: "explicit", outputChannelCount: [1] };
    const node = new AudioWorkletNode(context, "duplex", mono);
    context.createMediaStreamSource(stream).connect(node).connect(context.destination);
    this.#port = node.port;
    this.#port.onmessage = ({ data: { block, held, isLast } }) => {
      meter.value = Math.max(1 + 20 * Math.log10(peakOf(block)) / METER_RANGE_DB, 0.95 * meter.value);
      if (block.length) this.onblock(block, held);
      if (isLast) this.#onlast();
    };
  }

  get rateHz() {
    return this.#context.sampleRate;
  }

  // What the browser says that the devices add, in and out.
  get latencyS() {
    const { baseLatency, outputLatency = 0 } = this.#context;
    return baseLatency + outputLatency + (this.#track.getSettings().latency ?? 0);
  }

  play(block) {
    this.#port.postMessage(block);
  }

  #release() {
    this.#track?.stop();
    this.#context?.close();
  }

  async close() {
    await new Promise((resolve) => {
      this.#onlast = resolve;
      // A context whose device is gone no longer answers.
      setTimeout(resolve, LAST_BLOCK_MS);
      this.#port.postMessage(null);
    });
    this.#release();
  }
}

export function floatWav(blocks, rateHz, name) {
  const bytes = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const u32 = (...numbers) => Uint32Array.from(numbers), u16 = (...numbers) => Uint16Array.from(numbers);
  const format = [u32(16), u16(3, 1), u32(rateHz, 4 * rateHz), u16(4, 32)];
  return new File(["RIFF", u32(36 + bytes), "WAVEfmt ", ...format, "data", u32(bytes), ...blocks], name);
}
