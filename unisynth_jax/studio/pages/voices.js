import { call } from "./api.js";
import { byId, element } from "./dom.js";
import { announce, ask, makeListener, memory, takeTheFloor } from "./widgets.js";

// The target: a voice of the library, or the recordings in `slot`.
export class Voices {
  #select = byId("voice");
  #shown = null;
  #slot;

  constructor(slot, { folder, refresh }) {
    this.#slot = slot;
    slot.onchange = () => { byId("save-voice").hidden = !slot.clips.length; };
    this.#select.addEventListener("change", () => this.#choose(this.#select.value));
    makeListener(byId("hear-voice"), () => `api/voices/${this.#select.value}/audio`);
    const change = async (method, path, body) => {
      const { id = "" } = await call(method, path, body);
      await refresh();
      this.#choose(id);
    };
    byId("save-voice").onclick = () => ask({
      title: "Save this voice",
      verb: "Save",
      name: slot.clips[0].title,
      note: `Your voices are kept in ${folder}`,
      next: this.#select,
      act: async (name) => {
        await change("POST", "voices", { name, references: await slot.ids() });
        slot.keepOnly([]);
        announce(`${name} is saved.`);
      },
    });
    byId("rename-voice").onclick = () => ask({
      title: `Rename ${this.#name}`,
      verb: "Rename",
      name: this.#name,
      next: this.#select,
      act: (name) => change("PATCH", `voices/${this.#select.value}`, { name }),
    });
    byId("delete-voice").onclick = () => ask({
      title: `Delete ${this.#name}?`,
      verb: "Delete",
      note: "Its file is removed from your library. This cannot be undone.",
      next: this.#select,
      act: () => change("DELETE", `voices/${this.#select.value}`),
    });
  }

  get #name() {
    return this.#select.selectedOptions[0].textContent;
  }

  #choose(id) {
    if (byId("hear-voice").textContent === "Stop") takeTheFloor();
    this.#select.value = [...this.#select.options].some((option) => option.value === id) ? id : "";
    const chosen = this.#select.value;
    memory.set("voice", chosen);
    byId("saved").hidden = !chosen;
    byId("unsaved").hidden = Boolean(chosen);
    byId("voice-file").href = `api/voices/${chosen}/file`;
    this.#slot.stopIfHidden();
  }

  show(voices) {
    if (this.#shown === (this.#shown = JSON.stringify(voices))) return;
    const options = [...voices, { id: "", name: "A new voice, from a recording" }];
    this.#select.replaceChildren(...options.map(({ id, name }) => element("option", { value: id }, name)));
    this.#choose(memory.get("voice") ?? options[0].id);
  }

  async chosen() {
    return this.#select.value ? { voice: this.#select.value } : { references: await this.#slot.ids() };
  }
}
