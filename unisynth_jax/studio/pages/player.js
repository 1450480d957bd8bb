import { byId } from "./dom.js";
import { Picture } from "./picture.js";
import { clock, say, takeTheFloor } from "./widgets.js";

const MOST_DRIFT_S = 0.05, IN_STEP_S = 0.01, CATCH_UP_S = 0.4;
const ARROW_STEP_S = 2;
const ZOOM = 2;

// Plays a job's original and result together with one muted, so that a switch leaves no gap.
// They stream, since an hour of decoded audio would not fit a tab.
export class Player {
  node = byId("player");
  #audio = { original: new Audio(), result: new Audio() };
  #job = null;
  #side = "result";
  #frame = 0;
  #picture;
  #pause = () => this.#each((audio) => audio.pause());

  constructor(bandHz) {
    const position = byId("position");
    this.#picture = new Picture(byId("picture"), bandHz);
    byId("play").onclick = () => this.toggle();
    byId("sides").onchange = (event) => this.#hear(event.target.value);
    byId("zoom-in").onclick = () => this.#picture.zoom(ZOOM);
    byId("zoom-out").onclick = () => this.#picture.zoom(1 / ZOOM);
    byId("picture").onclick = (event) => {
      this.#seek(this.#picture.shareAt(event.clientX));
      position.focus({ preventScroll: true });
    };
    position.oninput = () => this.#seek(position.value / position.max);
    for (const audio of Object.values(this.#audio)) {
      // A hidden tab gets no animation frames, but still its time updates.
      audio.onplay = audio.onpause = audio.ontimeupdate = () => this.#refresh();
      audio.onended = () => {
        if (audio !== this.#heard) return;
        this.#pause();
        this.#seek(0);
      };
    }
  }

  get #heard() {
    return this.#audio[this.#side];
  }

  get #seconds() {
    return this.#job.sides[this.#side].seconds;
  }

  get #share() {
    return Math.min(this.#heard.currentTime / this.#seconds, 1);
  }

  get isPlaying() {
    return !this.#heard.paused;
  }

  #each(act) {
    for (const [side, { seconds }] of Object.entries(this.#job?.sides ?? {})) act(this.#audio[side], side, seconds);
  }

  close() {
    this.#each((audio) => {
      audio.removeAttribute("src");
      audio.load();
    });
    this.#job = null;
    this.node.hidden = true;
    byId("results").append(this.node);
  }

  show(job, place) {
    this.#picture.show(job);
    if (job.id === this.#job?.id) return;
    this.close();
    [this.#job, this.#side] = [job, "result"];
    this.#each((audio, side) => { audio.src = `api/jobs/${job.id}/${side}/audio`; });
    place.prepend(this.node);
    this.node.hidden = false;
    byId("sides").hidden = !job.sides.original;
    this.#hear("result");
  }

  #play(audio) {
    // It is refused only if it was paused again before it began.
    audio.play().catch(() => {});
  }

  toggle() {
    if (this.isPlaying) return this.#pause();
    takeTheFloor(this.#pause);
    this.#seek(this.#share);
    this.#each((audio) => this.#play(audio));
  }

  #seek(share) {
    share = Math.min(Math.max(share, 0), 1);
    this.#each((audio, side, seconds) => { audio.currentTime = share * seconds; });
    this.#refresh();
  }

  // Where the lengths differ, as after clarifying, the position is the same share of each.
  #hear(side) {
    if (!this.#job.sides[side]) return;
    const share = this.#share, wasPlaying = this.isPlaying;
    this.#side = side;
    const wantedS = share * this.#seconds;
    if (Math.abs(this.#heard.currentTime - wantedS) > MOST_DRIFT_S) this.#heard.currentTime = wantedS;
    this.#each((audio, each) => Object.assign(audio, { muted: each !== side, playbackRate: 1 }));
    if (wasPlaying) this.#each((audio) => audio.ended || this.#play(audio));
    const radio = byId("sides").querySelector(`[value=${side}]`);
    radio.checked = true;
    if (byId("sides").contains(document.activeElement)) radio.focus();
    this.#refresh();
  }

  // A seek would itself arrive late, so the muted side catches up by its speed.
  #keepInStep() {
    this.#each((audio, side, seconds) => {
      if (side === this.#side) return;
      const lagS = this.#share * seconds - audio.currentTime;
      const haste = Math.abs(lagS) < IN_STEP_S ? 0 : lagS / CATCH_UP_S;
      audio.playbackRate = Math.min(Math.max(seconds / this.#seconds + haste, 0.25), 4);
    });
  }

  #refresh() {
    cancelAnimationFrame(this.#frame);
    if (!this.#job) return;
    this.#keepInStep();
    const seconds = this.#seconds, now = this.#share * seconds;
    const text = `${clock(now)} / ${clock(seconds)}`;
    Object.assign(byId("position"), { max: seconds, value: now });
    // A screen reader would talk over the sound.
    if (!this.isPlaying) byId("position").ariaValueText = text.replace("/", "of");
    say(byId("clock"), text);
    say(byId("play"), this.isPlaying ? "Pause" : "Play");
    this.#picture.follow(this.#side, this.#share);
    if (this.isPlaying) this.#frame = requestAnimationFrame(() => this.#refresh());
  }

  onkey(event) {
    if (!this.#job || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = (seconds) => () => this.#seek(this.#share + seconds / this.#seconds);
    const keys = {
      k: () => this.toggle(),
      a: () => this.#hear("original"),
      b: () => this.#hear("result"),
      "+": () => this.#picture.zoom(ZOOM),
      "=": () => this.#picture.zoom(ZOOM),
      "-": () => this.#picture.zoom(1 / ZOOM),
    };
    if (!event.target.matches("button")) keys[" "] = keys.k;
    if (event.target.id === "position") {
      Object.assign(keys, { arrowleft: step(-ARROW_STEP_S), arrowright: step(ARROW_STEP_S) });
    }
    const act = keys[event.key.toLowerCase()];
    if (!act) return;
    event.preventDefault();
    act();
  }
}
