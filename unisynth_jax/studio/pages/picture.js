import { call } from "./api.js";
import { clock } from "./widgets.js";

// The height is in semitones, from A1 to about 10 kHz, so a pitch curve lies on its first harmonic.
const LOWEST_NOTE = 33, HIGHEST_NOTE = 123;
const ROWS = 360;
const MOST_COLUMNS = 2048;
const SHORTEST_VIEW_S = 1;
const LONGEST_JOINED_SEMITONES = 4;
const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const TICK_SPACING_PX = 70;
const RULER_PX = 20;
const RAMP = [[11, 13, 23], [25, 27, 60], [62, 48, 112], [128, 82, 150], [205, 160, 195]];

const noteOf = (hz) => 69 + 12 * Math.log2(hz / 440);
const between = (low, high, share) => low + share * (high - low);
const PIXELS = new Uint32Array(Uint8Array.from(Array.from({ length: 256 }, (_, shade) => {
  const place = shade / 256 * (RAMP.length - 1), step = Math.floor(place);
  return [...RAMP[step].map((low, channel) => between(low, RAMP[step + 1][channel], place - step)), 255];
}).flat()).buffer);

// The mel of the side that is heard, under the pitch of both. Times are shares of the length.
export class Picture {
  #view = { start: 0, stop: 1 };
  #job = null;
  #side = "result";
  #share = 0;
  #loaded = null;
  #isLoading = false;
  #isStale = false;
  #canvas;
  #bandHz;
  #rowBands;

  constructor(canvas, bandHz) {
    [this.#canvas, this.#bandHz] = [canvas, bandHz];
    const notes = bandHz.map(noteOf);
    this.#rowBands = Array.from({ length: ROWS }, (_, row) => {
      const note = between(HIGHEST_NOTE, LOWEST_NOTE, (row + 0.5) / ROWS);
      const band = notes.findLastIndex((each) => each <= note);
      return [band, (note - notes[band]) / (notes[band + 1] - notes[band])];
    });
    new ResizeObserver(() => this.#load()).observe(canvas);
  }

  get #span() {
    return this.#view.stop - this.#view.start;
  }

  get #seconds() {
    return this.#job.sides[this.#side].seconds;
  }

  show(job) {
    const isNew = job.id !== this.#job?.id;
    const isChanged = isNew || job.state !== this.#job.state;
    this.#job = job;
    if (isNew) [this.#view, this.#loaded, this.#share, this.#side] = [{ start: 0, stop: 1 }, null, 0, "result"];
    if (isChanged) this.#load();
  }

  shareAt(clientX) {
    const { left, width } = this.#canvas.getBoundingClientRect();
    return this.#view.start + this.#span * (clientX - left) / width;
  }

  #look(start, span) {
    start = Math.min(Math.max(start, 0), 1 - span);
    if (start === this.#view.start && span === this.#span) return;
    this.#view = { start, stop: Math.min(start + span, 1) };
    this.#load();
  }

  zoom(factor) {
    const span = Math.min(Math.max(this.#span / factor, SHORTEST_VIEW_S / this.#seconds), 1);
    this.#look(this.#share - span / 2, span);
  }

  follow(side, share) {
    [this.#side, this.#share] = [side, share];
    if (share < this.#view.start || share > this.#view.stop) this.#look(share - this.#span / 20, this.#span);
    this.#draw();
  }

  async #fetch(job, side, view) {
    const columns = Math.min(Math.max(this.#canvas.width, 1), MOST_COLUMNS);
    const bytes = await call("POST", `jobs/${job.id}/${side}/picture`, { ...view, columns });
    const bands = this.#bandHz.length, count = bytes.byteLength / (4 + bands);
    const shades = new Uint8Array(bytes, 4 * count), image = new ImageData(count, ROWS);
    const pixels = new Uint32Array(image.data.buffer);
    this.#rowBands.forEach(([band, share], row) => {
      for (let column = 0; column < count; column++) {
        const at = column * bands + band;
        pixels[row * count + column] = PIXELS[Math.round(between(shades[at], shades[at + 1], share))];
      }
    });
    const notes = job.sides[side].has_pitch ? new Float32Array(bytes, 0, count) : [];
    const mel = new OffscreenCanvas(count, ROWS);
    mel.getContext("2d").putImageData(image, 0, 0);
    return [side, { mel, notes }];
  }

  // One request at a time, and then one more if the view has moved meanwhile.
  async #load() {
    const canvas = this.#canvas;
    if (!this.#job || !canvas.clientWidth) return;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    this.#draw();
    if (this.#isStale = this.#isLoading) return;
    const job = this.#job, view = this.#view;
    const drawn = Object.keys(job.sides).filter((side) => job.sides[side].drawn);
    this.#isLoading = true;
    // If the studio is gone, the page says so elsewhere.
    const sides = await Promise.all(drawn.map((side) => this.#fetch(job, side, view))).catch(() => []);
    this.#isLoading = false;
    if (job.id === this.#job.id) this.#loaded = { view, sides: Object.fromEntries(sides) };
    if (this.#isStale) this.#load();
    else this.#draw();
  }

  #draw() {
    const canvas = this.#canvas, pen = canvas.getContext("2d");
    const width = canvas.clientWidth, height = canvas.clientHeight - RULER_PX;
    const x = (share) => width * (share - this.#view.start) / this.#span;
    const y = (note) => height * (HIGHEST_NOTE - note) / (HIGHEST_NOTE - LOWEST_NOTE);
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const { view, sides = {} } = this.#loaded ?? {};
    if (sides[this.#side]) {
      pen.drawImage(sides[this.#side].mel, x(view.start), 0, x(view.stop) - x(view.start), height);
    }
    // The side that is heard goes on top.
    for (const side of Object.keys(sides).sort((a, b) => (a === this.#side) - (b === this.#side))) {
      const { notes } = sides[side], curve = new Path2D();
      notes.forEach((note, column) => {
        if (Number.isNaN(note)) return;
        const point = [x(between(view.start, view.stop, (column + 0.5) / notes.length)), y(note)];
        if (!(Math.abs(note - notes[column - 1]) <= LONGEST_JOINED_SEMITONES)) curve.moveTo(point[0] - 0.1, point[1]);
        curve.lineTo(...point);
      });
      const thickness = side === this.#side ? 2.5 : 1.5;
      Object.assign(pen, { lineCap: "round", lineJoin: "round", lineWidth: thickness + 2, strokeStyle: "#000a" });
      pen.stroke(curve);
      Object.assign(pen, { lineWidth: thickness, strokeStyle: getComputedStyle(canvas).getPropertyValue(`--${side}`) });
      pen.stroke(curve);
    }
    this.#drawScales(pen, x, y, width, height);
    pen.fillStyle = "#fff";
    pen.fillRect(x(this.#share) - 0.75, 0, 1.5, height);
    if (!sides[this.#side] && (!this.#loaded || this.#job.state === "drawing")) {
      pen.textAlign = "center";
      pen.fillText("Drawing… You can listen already.", width / 2, height / 2);
    }
  }

  #drawScales(pen, x, y, width, height) {
    for (let note = 36; note < HIGHEST_NOTE - 12; note += 12) {
      pen.fillStyle = "#ffffff22";
      pen.fillRect(0, y(note), width, 1);
      pen.fillStyle = "#0b0d17c0";
      pen.fillRect(2, y(note) - 7, 20, 14);
      pen.fillStyle = "#e6eaf0";
      pen.fillText(`C${note / 12 - 1}`, 4, y(note) + 4);
    }
    const seconds = this.#seconds, { start, stop } = this.#view;
    const step = TICKS_S.find((each) => x(start + each / seconds) >= TICK_SPACING_PX) ?? TICKS_S.at(-1);
    for (let time = Math.ceil(start * seconds / step) * step; time < stop * seconds; time += step) {
      const left = x(time / seconds), text = clock(time);
      pen.fillRect(left, height, 1, RULER_PX / 2);
      if (left + 4 + pen.measureText(text).width < width) pen.fillText(text, left + 4, height + RULER_PX - 5);
    }
  }
}
