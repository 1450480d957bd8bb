import { byId, element } from "./dom.js";

export function clock(seconds) {
  const whole = Math.floor(seconds), pad = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`;
}

// A screen reader would read unchanged text again.
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const announce = (text) => { byId("news").textContent = text; };

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

// What a tab keeps over a reload.
export const memory = {
  get: (key) => JSON.parse(sessionStorage.getItem(key)),
  set: (key, value) => sessionStorage.setItem(key, JSON.stringify(value)),
};

// One sound at a time: whoever starts one, or opens the microphone, stops the last.
let stopLast = () => {};
export function takeTheFloor(stop = () => {}) {
  const last = stopLast;
  stopLast = stop;
  if (last !== stop) last();
}

const preview = new Audio();
// A button that plays the clip at `url()` from its start, and then stops it.
export function makeListener(node, url) {
  const stop = () => {
    preview.pause();
    node.textContent = "Listen";
  };
  node.onclick = () => {
    if (node.textContent === "Stop") return takeTheFloor();
    takeTheFloor(stop);
    Object.assign(preview, { src: url(), onended: stop, onerror: stop });
    node.textContent = "Stop";
    preview.play().catch(() => {});
  };
  return node;
}

// Shows the dialog until `act`, which gets the name, succeeds. Without `name` it asks yes or no.
// Then `next` takes the focus, since the button that opened the dialog may be gone.
export function ask({ title, verb, name = null, note = "", act, next }) {
  const dialog = byId("ask"), yes = byId("ask-yes");
  say(byId("ask-title"), title);
  say(byId("ask-note"), note);
  say(byId("ask-problem"), "");
  say(yes, verb);
  byId("ask-field").hidden = name === null;
  byId("ask-name").value = name ?? "";
  // Once the work is under way, it is too late to cancel.
  dialog.oncancel = () => !yes.ariaDisabled;
  byId("ask-cancel").onclick = () => yes.ariaDisabled || dialog.close();
  byId("ask-form").onsubmit = async (event) => {
    event.preventDefault();
    if (yes.ariaDisabled) return;
    yes.ariaDisabled = byId("ask-cancel").ariaDisabled = "true";
    say(yes, "Working…");
    try {
      await act(byId("ask-name").value);
      dialog.close();
      next.focus({ preventScroll: true });
    } catch (error) {
      say(byId(dialog.open ? "ask-problem" : "problem"), error.message);
    }
    yes.ariaDisabled = byId("ask-cancel").ariaDisabled = null;
    say(yes, verb);
  };
  dialog.showModal();
  if (name !== null) byId("ask-name").select();
}
