import { call } from "./api.js";
import { byId } from "./dom.js";
import { Order } from "./order.js";
import { Player } from "./player.js";
import { Results } from "./results.js";
import { say } from "./widgets.js";

const BUSY_POLL_MS = 300, IDLE_POLL_MS = 2500;
const DOWNLOADING = "Downloading a model. This happens once, and may take some minutes.";

let order, results, timer, latest = Promise.resolve();

async function update() {
  clearTimeout(timer);
  try {
    const state = await call("GET", "state");
    if (!order) await build(state);
    order.voices.show(state.voices);
    results.show(state.jobs);
    say(byId("downloading"), state.downloading ? DOWNLOADING : "");
    say(byId("trouble"), "");
  } catch (error) {
    say(byId("trouble"), error.message);
  }
  timer = setTimeout(refresh, results?.isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
}

// In turn, so that an older state never overtakes a newer one.
const refresh = () => latest = latest.then(update);

async function build(state) {
  const about = await call("GET", "about");
  results = new Results(new Player(about.band_hz), { refresh });
  order = new Order(about, { refresh, onplaced: ({ id }) => refresh().then(() => results.reveal(id)) });
  order.restore(state.clips);
  byId("results").hidden = false;
}

// Otherwise the browser would leave the page, to show a file that is dropped on it.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
refresh();
