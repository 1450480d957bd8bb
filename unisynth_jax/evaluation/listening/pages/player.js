// Long enough to hide a click, and too short to hear as a fade.
const FADE_S = 0.008;
// A change is set this far ahead, so that the audio thread makes it on the very sample.
const LEAD_S = 0.03;

// Plays one sound at a time. A sound is {buffer, group}; those of a group share a position.
export class Player {
  loop = false;
  onchange = () => {};
  #voice = null;
  #last = null;
  #restingS = 0;

  constructor(context) {
    this.context = context;
  }

  get playing() {
    return this.#voice?.sound ?? null;
  }

  get share() {
    return this.#last ? this.#positionS(this.context.currentTime) / this.#last.buffer.duration : 0;
  }

  #positionS(time) {
    if (!this.#voice) return this.#restingS;
    const { sound, source, zeroTime } = this.#voice;
    const seconds = Math.max(time - zeroTime, 0);
    if (source.loop) return seconds % sound.buffer.duration;
    return seconds < sound.buffer.duration ? seconds : 0;
  }

  #soon() {
    const { currentTime, sampleRate } = this.context;
    const soon = Math.ceil((currentTime + LEAD_S) * sampleRate) / sampleRate;
    return Math.max(soon, this.#voice?.fullTime ?? 0);
  }

  #release(time) {
    if (!this.#voice) return;
    const { source, gain } = this.#voice;
    source.onended = null;
    gain.setValueAtTime(1, time).linearRampToValueAtTime(0, time + FADE_S);
    source.stop(time + FADE_S);
    this.#voice = null;
  }

  play(sound, fromS = null) {
    const time = this.#soon();
    const offsetS = fromS ?? (sound.group === this.#last?.group ? this.#positionS(time) : 0);
    this.#release(time);
    const source = new AudioBufferSourceNode(this.context, { buffer: sound.buffer, loop: this.loop });
    const fader = new GainNode(this.context, { gain: 0 });
    fader.gain.setValueAtTime(0, time).linearRampToValueAtTime(1, time + FADE_S);
    source.connect(fader).connect(this.context.destination);
    source.onended = () => this.reset();
    source.start(time, offsetS);
    this.#voice = { sound, source, gain: fader.gain, zeroTime: time - offsetS, fullTime: time + FADE_S };
    this.#last = sound;
    this.onchange();
  }

  stop() {
    const time = this.#soon();
    this.#restingS = this.#positionS(time);
    this.#release(time);
    this.onchange();
  }

  reset() {
    this.stop();
    this.#restingS = 0;
  }

  seek(share) {
    this.#restingS = Math.min(share, 0.99) * (this.#last?.buffer.duration ?? 0);
    if (this.playing) this.play(this.playing, this.#restingS);
  }

  setLoop(loop) {
    this.loop = loop;
    if (this.playing) this.play(this.playing);
  }
}
