import { Api } from "./api.js";
import { control, isAnswered, letter } from "./controls.js";
import { byId, element } from "./dom.js";
import { Player } from "./player.js";

const api = new Api();
const player = new Player(new AudioContext());
const showProblem = (text) => (byId("problem").textContent = text);
api.ontrouble = showProblem;
// On an iPhone, the ring switch would otherwise mute the test.
if (navigator.audioSession) navigator.audioSession.type = "playback";
let test = null;
const storageKey = () => `unisynth-listen-${test.id}`;
// The open page: its state from the server, its sounds, and a fieldset for each question.
let page = null;

// Asked for at each start, since the address may have come to serve another test.
async function describe() {
  test = await api.call("GET", "test");
  for (const each of document.querySelectorAll(".instructions")) each.textContent = test.instructions;
  byId("length").textContent = test.pages === 1 ? "There is one page." : `There are ${test.pages} pages.`;
}

function remember(code) {
  api.code = code;
  try {
    if (code) localStorage.setItem(storageKey(), code);
    else localStorage.removeItem(storageKey());
  } catch {
    // Storage is blocked. The private link still works.
  }
}

function remembered() {
  try {
    return localStorage.getItem(storageKey());
  } catch {
    return null;
  }
}

function showSection(id) {
  player.reset();
  for (const each of ["welcome", "page", "end"]) byId(each).hidden = each !== id;
  byId("identity").hidden = id === "welcome";
  scrollTo(0, 0);
  byId(id).querySelector("h1").focus();
}

async function recover(error) {
  if (error.status === 401) {
    page = null;
    showSection("welcome");
  } else if (error.status === 409) {
    await resume(api.code);
    return showProblem("That page was finished in another window. This is where you are now.");
  }
  showProblem(error.message);
}

// What is still to be played before a question opens. Of several references, one is enough.
function unheard({ slots, values }) {
  if (values !== null) return [];
  const { state, sounds } = page;
  const references = sounds.slice(0, state.references);
  const names = slots.filter((slot) => !sounds[state.references + slot].heard).map(letter);
  if (!references.length || references.some((each) => each.heard)) return names;
  return [references.length > 1 ? "a reference" : "the reference", ...names];
}

function refresh() {
  if (!page) return;
  const { state, sounds, fieldsets } = page;
  for (const sound of sounds) {
    sound.button.disabled = !page.isLoaded;
    sound.button.setAttribute("aria-pressed", sound === player.playing);
  }
  const waiting = state.questions.map(unheard);
  waiting.forEach((names, number) => (fieldsets[number].disabled = page.isTurning || names.length > 0));
  const toPlay = new Intl.ListFormat("en-GB").format(new Set(waiting.flat()));
  byId("hint").textContent = toPlay ? `To answer, play ${toPlay}.` : "Play them as often as you like.";
  const left = state.questions.filter((each) => !isAnswered(each)).length;
  byId("next").disabled = left > 0 || page.isTurning;
  const progress = left ? `${left} left to answer` : "Saved";
  byId("status").textContent = api.unsent ? "Saving…" : page.isLoaded ? progress : "Loading…";
}

function toggle(sound) {
  if (!page.isLoaded) return;
  sound.heard = true;
  player.context.resume();
  if (sound === player.playing) player.stop();
  else player.play(sound);
}

// So that the arrow keys rate the sound whose key was pressed last.
function focusQuestion(sound) {
  const { state, sounds, fieldsets } = page;
  const slot = sounds.indexOf(sound) - state.references;
  const own = fieldsets.filter((_, number) => state.questions[number].slots.includes(slot));
  if (!own.length || own.some((each) => each.contains(document.activeElement))) return;
  (own[0].querySelector("[type=radio]:checked") ?? own[0].querySelector("input")).focus();
}

function makeSounds({ references, stimuli }) {
  return Array.from({ length: references + stimuli }, (_, number) => {
    const isReference = number < references;
    const key = isReference ? `${number + 1}` : letter(number - references);
    // Only versions of one performance share a position. Other recordings start from the top.
    const isVersion = isReference ? test.kind === "mushra" : test.kind !== "technique";
    const sound = { key, group: isVersion ? "versions" : key, heard: false };
    const ariaLabel = isReference ? `Play reference ${key}` : `Play ${key}`;
    const properties = { className: "play", ariaLabel, ariaKeyShortcuts: key, onclick: () => toggle(sound) };
    sound.button = element("button", properties, isReference && references === 1 ? "Reference" : key);
    return sound;
  });
}

function layOut({ state, sounds, fieldsets }) {
  const buttons = sounds.map((each) => each.button);
  const heading = state.references > 1 ? [element("b", {}, "References")] : [];
  byId("references").replaceChildren(...heading, ...buttons.splice(0, state.references));
  const isChoice = state.questions[0].slots.length > 1;
  const rows = buttons.map((button, slot) => {
    if (isChoice) return button;
    const own = fieldsets.filter((_, number) => state.questions[number].slots[0] === slot);
    return element("div", { className: "stimulus" }, button, element("div", {}, ...own));
  });
  const choice = () => [element("div", { className: "row" }, ...rows), ...fieldsets];
  byId("questions").replaceChildren(...(isChoice ? choice() : rows));
  byId("references").hidden = !state.references;
  byId("title").textContent = `Page ${state.page + 1} of ${state.pages}`;
  byId("next").textContent = state.page + 1 === state.pages ? "Finish" : "Next";
  Object.assign(byId("progress"), { max: state.pages, value: state.page });
}

async function show(state) {
  byId("number").textContent = state.listener;
  byId("link").href = byId("link").textContent = new URL(`#${api.code}`, location);
  page = null;
  if (state.finished) return showSection("end");
  const path = `pages/${state.page}`;
  const fieldsets = state.questions.map((question, number) =>
    control(question, number, (values) => {
      question.values = values;
      api.send("PUT", `${path}/answers/${number}`, values).then(refresh, recover);
      refresh();
    }),
  );
  const opened = (page = { state, fieldsets, sounds: makeSounds(state), isLoaded: false, isTurning: false });
  layOut(opened);
  showSection("page");
  // All are decoded before any plays, so a switch never waits for the network.
  await Promise.all(
    opened.sounds.map(async (sound, number) => {
      sound.buffer = await player.context.decodeAudioData(await api.call("GET", `${path}/sounds/${number}`));
    }),
  );
  opened.isLoaded = true;
  refresh();
}

async function resume(typed) {
  // The whole link may have been pasted.
  api.code = typed.split("#").pop().replace(/[^0-9A-Za-z-]/g, "");
  try {
    await describe();
    const state = await api.call("GET", "state");
    remember(api.code);
    await show(state);
  } catch (error) {
    await recover(error);
  }
}

function enter() {
  const code = location.hash.slice(1) || remembered();
  // Out of the address bar, where it would be passed on as the test's address.
  history.replaceState(null, "", location.pathname);
  if (code) resume(code);
  else showSection("welcome");
}

byId("start").onclick = async () => {
  byId("start").disabled = true;
  await api.call("POST", "listeners").then(({ code }) => resume(code), recover);
  byId("start").disabled = false;
};
byId("return").onsubmit = (event) => {
  event.preventDefault();
  resume(byId("code").value);
  byId("code").value = "";
};
byId("next").onclick = async () => {
  const turned = page;
  turned.isTurning = true;
  refresh();
  await api.send("POST", `pages/${turned.state.page}/done`).then(show).catch(recover);
  turned.isTurning = false;
  refresh();
};
byId("leave").onclick = () => {
  if (api.unsent) return showProblem("Some answers are not saved yet. Wait a moment.");
  if (page && !confirm("You will need your link or code to go on. Forget it here?")) return;
  remember(null);
  byId("link").href = byId("link").textContent = "";
  page = null;
  showSection("welcome");
};
byId("stop").onclick = () => player.stop();
byId("loop").onchange = (event) => player.setLoop(event.target.checked);
byId("position").oninput = (event) => player.seek(event.target.value / 100);
setInterval(() => (byId("position").value = 100 * player.share), 100);
player.onchange = refresh;

addEventListener("keydown", (event) => {
  if (!page || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const sound = page.sounds.find(({ key }) => key === event.key.toUpperCase());
  if (event.key === "Escape") player.stop();
  if (!sound) return;
  toggle(sound);
  focusQuestion(sound);
});
addEventListener("beforeunload", (event) => {
  if (api.unsent) event.preventDefault();
});

await describe();
addEventListener("hashchange", enter);
enter();
