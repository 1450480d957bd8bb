import { call, upload } from "./api.js";
import { byId, element } from "./dom.js";
import { floatWav, Microphone, peakOf } from "./microphone.js";
import { announce, button, clock, makeListener, memory, say, takeTheFloor } from "./widgets.js";

const LONGEST_RECORDING_S = 30 * 60;
const CLIPPED = 0.999;

// A place to drop, choose or record a file, or up to `most` of them.
export class Slot {
  clips = [];
  onchange = () => {};
  #pending = Promise.resolve();
  #take = null;
  #isOpening = false;

  constructor(id, { label, hint, kind = "audio", most = 1, records = false, mostBytes }) {
    Object.assign(this, { id, label, kind, most, mostBytes });
    const picker = element("input", { type: "file", hidden: true, multiple: most > 1 });
    picker.onchange = () => {
      this.add([...picker.files]);
      picker.value = "";
    };
    this.choose = button("Choose a file", () => picker.click());
    this.record = button("Record", () => (this.#take ? this.#finish() : this.#begin()), { hidden: !records });
    this.meter = element("meter", { hidden: true, high: 0.98, optimum: 0.7, ariaLabel: "Microphone level" });
    this.activity = element("span", { className: "faint" });
    this.hint = element("p", { className: "faint" }, hint);
    this.list = element("ul");
    this.problem = element("p", { className: "alarm", role: "alert" });
    const controls = element("div", { className: "row" }, this.choose, this.record, this.meter, this.activity);
    this.zone = element("div", { className: "zone" }, this.hint, this.list, controls, this.problem, picker);
    this.zone.ondragover = () => this.zone.classList.add("over");
    this.zone.ondragleave = () => this.zone.classList.remove("over");
    this.zone.ondrop = (event) => {
      this.zone.classList.remove("over");
      this.add([...event.dataTransfer.files]);
    };
    const legend = element("legend", { className: kind === "reference" ? "unseen" : "" }, label);
    byId(id).append(element("fieldset", { className: "slot" }, legend, this.zone));
  }

  get isShown() {
    return !this.zone.closest("[hidden]");
  }

  get isRecording() {
    return this.#take !== null;
  }

  restore(known) {
    const kept = memory.get(`slot ${this.id}`) ?? [];
    this.#show(known.filter((clip) => kept.includes(clip.id)));
  }

  // The clips' ids, once a recording under way is stopped and all is sent.
  async ids() {
    this.#finish();
    for (let awaited; awaited !== this.#pending;) await (awaited = this.#pending);
    if (this.clips.length) return this.clips.map((clip) => clip.id);
    this.choose.focus();
    throw new Error(`Add the ${this.label.toLowerCase()} first.`);
  }

  keepOnly(clips) {
    const dropped = this.clips.filter((clip) => !clips.includes(clip));
    for (const clip of dropped) call("DELETE", `clips/${clip.id}`).catch(() => {});
    this.#show(clips);
  }

  #hush() {
    if ([...this.list.querySelectorAll(".listen")].some((each) => each.textContent === "Stop")) takeTheFloor();
  }

  #row(clip) {
    const remove = () => {
      this.keepOnly(this.clips.filter((other) => other !== clip));
      this.choose.focus();
    };
    const name = element("span", { className: "name", id: `clip-${clip.id}` }, clip.name, " ");
    const buttons = [button("Remove", remove, { className: "small" })];
    if (this.kind !== "score") {
      name.append(element("span", { className: "faint" }, clock(clip.seconds)));
      buttons.unshift(makeListener(button("Listen", null, { className: "small listen" }), () => `api/clips/${clip.id}/audio`));
    }
    for (const each of buttons) each.setAttribute("aria-describedby", name.id);
    return element("li", { className: "row" }, name, ...buttons);
  }

  #show(clips) {
    this.#hush();
    this.clips = clips;
    memory.set(`slot ${this.id}`, clips.map((clip) => clip.id));
    this.list.replaceChildren(...clips.map((clip) => this.#row(clip)));
    this.hint.hidden = clips.length > 0;
    this.zone.classList.toggle("filled", clips.length > 0);
    say(this.choose, !clips.length ? "Choose a file" : this.most > 1 ? "Add a file" : "Choose another");
    this.onchange();
  }

  async #send(file) {
    if (file.size > this.mostBytes) {
      throw new Error(`${file.name}: is over the limit of ${this.mostBytes / 2 ** 30} GB. Use the command line.`);
    }
    if (this.most > 1 && this.clips.length >= this.most) throw new Error(`${this.most} files are enough.`);
    const onprogress = (share) => say(this.activity, share < 1 ? `Loading ${Math.round(100 * share)}%` : "Reading…");
    const clip = await upload(file, this.kind, onprogress);
    this.keepOnly(this.most > 1 ? [...this.clips, clip] : [clip]);
    announce(`${clip.name} is ready.`);
  }

  add(files, onfailure = () => {}) {
    say(this.problem, this.most === 1 && files.length > 1 ? "Give one file at a time." : "");
    if (this.problem.textContent) return;
    for (const file of files) {
      this.#pending = this.#pending.then(() => this.#send(file)).catch((error) => {
        say(this.problem, error.message);
        onfailure();
      }).finally(() => say(this.activity, ""));
    }
  }

  #showRecording() {
    say(this.record, this.#take ? "Stop recording" : "Record");
    this.record.classList.toggle("recording", this.isRecording);
    this.meter.hidden = !this.#take;
    this.choose.hidden = this.isRecording;
  }

  async #begin() {
    if (this.#isOpening) return;
    this.#isOpening = true;
    say(this.problem, "");
    try {
      const microphone = await Microphone.open(this.meter);
      const take = this.#take = { microphone, blocks: [], seconds: 0, peak: 0 };
      microphone.onlost = () => this.#finish();
      microphone.onblock = (block) => {
        take.blocks.push(block);
        take.peak = Math.max(take.peak, peakOf(block));
        say(this.activity, clock(take.seconds += block.length / microphone.rateHz));
        if (take.seconds >= LONGEST_RECORDING_S) this.#finish();
      };
    } catch (error) {
      say(this.problem, error.message);
    }
    this.#isOpening = false;
    this.#showRecording();
  }

  async #finish() {
    const take = this.#take;
    if (!take) return;
    this.#take = null;
    this.#showRecording();
    await (this.#pending = this.#pending.then(() => take.microphone.close()));
    const time = new Date().toTimeString().slice(0, 8).replaceAll(":", ".");
    const file = floatWav(take.blocks, take.microphone.rateHz, `Recording ${time}.wav`);
    // It exists nowhere else.
    const rescue = () => this.problem.append(
      " ", element("a", { href: URL.createObjectURL(file), download: file.name }, "Save the recording"));
    this.add([file], rescue);
    if (take.peak >= CLIPPED) say(this.problem, "The recording is clipped. Turn the input down, or step back.");
    if (!take.peak) say(this.problem, "The recording is silent. Is the microphone muted?");
  }

  // A recording must not run on unseen.
  stopIfHidden() {
    if (!this.isShown) this.#finish();
  }
}
