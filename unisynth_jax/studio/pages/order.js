import { call } from "./api.js";
import { byId } from "./dom.js";
import { Live } from "./live.js";
import { Slot } from "./slot.js";
import { Voices } from "./voices.js";
import { memory, say } from "./widgets.js";

// `field` is the slot's name in an order.
const SLOTS = {
  recording: { field: "source", label: "Recording", hint: "Drop an audio or video file here.", records: true },
  song: { field: "source", label: "Song", hint: "Drop the song here. Its vocal is separated first, which takes a while." },
  vocal: { field: "source", label: "Vocal", hint: "Drop the vocal stem here." },
  accompaniment: { field: "accompaniment", label: "Accompaniment", hint: "Drop the rest of the song here, from the same start." },
  score: { field: "source", label: "Score", kind: "score", hint: "Drop MusicXML, MIDI with lyrics or a UST here." },
  example: { field: "like", label: "Clip to sing like", hint: "Drop a clip that is sung as you want it.", records: true },
  reference: {
    label: "Recording of the voice", kind: "reference", most: 20, records: true,
    hint: "Drop 10 to 30 seconds of the voice alone here, or a .voice file.",
  },
};

const isTick = (control) => control.type === "checkbox" || control.type === "radio";
const keyOf = (control) => `${control.id || control.name} ${isTick(control) ? control.value : ""}`;

// The form: it shows what the chosen task needs, and places the order.
export class Order {
  #form = byId("order");
  #live = new Live();
  #isSending = false;
  #slots;

  constructor(about, { refresh, onplaced }) {
    this.#slots = Object.fromEntries(Object.entries(SLOTS).map(
      ([id, options]) => [id, new Slot(id, { ...options, mostBytes: about.most_bytes })]));
    this.voices = new Voices(this.#slots.reference, { folder: about.library, refresh });
    this.#recall();
    if (!about.can_separate) {
      byId("have").value = "stems";
      byId("have").options[0].disabled = true;
      byId("no-demucs").hidden = false;
    }
    this.#form.oninput = () => this.#arrange();
    this.#form.onsubmit = async (event) => {
      event.preventDefault();
      if (this.#live.isOn) return this.#live.stop();
      if (this.#isSending) return;
      this.#isSending = true;
      say(byId("problem"), "");
      try {
        if (this.#task === "live") await this.#goLive();
        else await onplaced(await call("POST", "jobs", await this.#gather()));
      } catch (error) {
        say(byId("problem"), error.message);
      }
      this.#isSending = false;
    };
    addEventListener("beforeunload", (event) => {
      if (Object.values(this.#slots).some((slot) => slot.isRecording)) event.preventDefault();
    });
  }

  get #task() {
    return this.#form.elements.task.value;
  }

  // The voice has its own memory, and headphones are asked about anew.
  get #settings() {
    return [...this.#form.querySelectorAll("[name], #have, #pitch, #semitones")];
  }

  #recall() {
    const kept = memory.get("settings") ?? {};
    for (const control of this.#settings) Object.assign(control, kept[keyOf(control)]);
  }

  restore(clips) {
    for (const slot of Object.values(this.#slots)) slot.restore(clips);
    this.#form.hidden = false;
    this.#arrange();
  }

  #arrange() {
    for (const part of this.#form.querySelectorAll("[data-for]")) {
      part.hidden = !part.dataset.for.split(" ").includes(this.#task);
    }
    for (const part of this.#form.querySelectorAll("[data-if]")) {
      const [id, value] = part.dataset.if.split("=");
      part.hidden = byId(id).value !== value;
    }
    for (const slot of Object.values(this.#slots)) slot.stopIfHidden();
    if (this.#task !== "live" || !byId("headphones").checked) this.#live.stop();
    say(byId("problem"), "");
    say(byId("go"), this.#form.querySelector("[name=task]:checked").labels[0].textContent);
    say(byId("percent"), byId("strength").ariaValueText = `${Math.round(100 * byId("strength").value)}%`);
    memory.set("settings", Object.fromEntries(this.#settings.map((control) => [
      keyOf(control), isTick(control) ? { checked: control.checked } : { value: control.value }])));
  }

  async #gather() {
    const order = {};
    for (const control of this.#settings.filter((each) => !each.closest("[hidden]"))) {
      if (!control.checkValidity()) {
        byId("more").open ||= byId("more").contains(control);
        control.focus();
        throw new Error(`${control.labels[0].firstChild.textContent}: ${control.validationMessage}`);
      }
      if (control.name && (isTick(control) ? control.checked : control.value.trim())) order[control.name] = control.value;
    }
    for (const [id, { field }] of Object.entries(SLOTS)) {
      if (field && this.#slots[id].isShown) [order[field]] = await this.#slots[id].ids();
    }
    if (byId("target").hidden) return order;
    const pitch = byId("pitch").value;
    return { ...order, ...await this.voices.chosen(), transpose: pitch === "custom" ? byId("semitones").value : pitch };
  }

  async #goLive() {
    const { task, ...settings } = await this.#gather();
    if (!byId("headphones").checked) {
      byId("headphones").focus();
      throw new Error("Put on headphones first, and tick the box.");
    }
    this.#live.start(settings);
  }
}
