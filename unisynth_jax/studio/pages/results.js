import { call } from "./api.js";
import { byId, element } from "./dom.js";
import { announce, ask, button, memory, say } from "./widgets.js";

const isUnderWay = (job) => job.state === "waiting" || job.state === "running";
const isPlayable = (job) => job.state === "drawing" || job.state === "done";

function statusOf(job) {
  if (job.state === "cancelled") return "Cancelled";
  if (!isUnderWay(job)) return "";
  if (job.stopping) return "Cancelling…";
  if (job.state === "waiting") return "Waiting…";
  return job.share ? `${Math.floor(100 * job.share)}%` : "Starting…";
}

// One job's entry. It is updated in place, so that the focus stays where it is.
class Card {
  constructor(job, { ontoggle, onaction }) {
    this.title = button(job.title, ontoggle, { id: `title-${job.id}` });
    this.action = button("", onaction, { className: "small action" });
    this.bar = element("progress");
    this.status = element("span", { className: "faint" });
    this.error = element("p", { className: "alarm" });
    this.downloads = element("div", { className: "row" });
    this.remarks = element("ul", { className: "faint", ariaLabel: "Remarks" });
    this.body = element("div", {}, this.downloads, this.remarks);
    this.work = element("div", { className: "row" }, this.bar, this.status);
    this.action.setAttribute("aria-describedby", this.title.id);
    this.bar.setAttribute("aria-labelledby", this.title.id);
    const head = element("div", { className: "row head" }, element("h3", {}, this.title), this.action);
    this.node = element("li", { className: "job" }, head, this.work, this.error, this.body);
  }

  show(job, isOpen) {
    this.job = job;
    this.node.classList.toggle("open", isOpen);
    Object.assign(this.title, { disabled: !isPlayable(job), ariaExpanded: isPlayable(job) ? `${isOpen}` : null });
    say(this.action, isUnderWay(job) ? "Cancel" : "Remove");
    say(this.status, statusOf(job));
    say(this.error, job.error);
    if (job.share) this.bar.value = job.share;
    this.bar.hidden = !isUnderWay(job);
    this.work.hidden = !statusOf(job);
    this.body.hidden = !isOpen;
    if (!isPlayable(job) || this.downloads.children.length) return;
    this.downloads.append(...job.downloads.map((label, number) => element("a", {
      href: `api/jobs/${job.id}/files/${number}`, download: "", className: number ? "" : "download",
    }, number ? `Stem: ${label}` : `Download ${label}`)));
    this.remarks.append(...job.remarks.map((remark) => element("li", {}, remark)));
    this.remarks.hidden = !job.remarks.length;
  }
}

// The jobs, newest first. The one that is open holds the player.
export class Results {
  #cards = new Map();
  #jobs = [];
  #hasShown = false;
  #openId = memory.get("open");
  #player;
  #refresh;

  constructor(player, { refresh }) {
    [this.#player, this.#refresh] = [player, refresh];
  }

  get isBusy() {
    return this.#jobs.some((job) => isUnderWay(job) || job.state === "drawing");
  }

  reveal(id) {
    this.#cards.get(id)?.node.scrollIntoView({ block: "nearest" });
  }

  #act(card) {
    const { job } = card;
    const send = async (method, path) => {
      await call(method, path);
      await this.#refresh();
    };
    const remove = () => send("DELETE", `jobs/${job.id}`);
    if (isPlayable(job)) {
      const note = "Files that you downloaded stay.";
      return ask({ title: `Remove ${job.title}?`, verb: "Remove", note, act: remove, next: byId("results-title") });
    }
    const done = isUnderWay(job) ? send("POST", `jobs/${job.id}/cancel`) : remove();
    done.catch((error) => say(card.error, error.message));
  }

  #add(job) {
    const card = new Card(job, {
      ontoggle: () => {
        this.#openId = this.#openId === job.id ? "" : job.id;
        this.show(this.#jobs);
      },
      onaction: () => this.#act(card),
    });
    card.node.onkeydown = (event) => {
      if (job.id === this.#openId) this.#player.onkey(event);
    };
    byId("jobs").prepend(card.node);
    this.#cards.set(job.id, card);
  }

  #noteEndings(jobs) {
    for (const job of jobs) {
      const before = this.#cards.get(job.id)?.job;
      const hasEnded = !isUnderWay(job) && (before ? isUnderWay(before) : this.#hasShown);
      if (!hasEnded) continue;
      announce(`${job.title}: ${isPlayable(job) ? "ready" : job.error || "cancelled"}`);
      if (isPlayable(job) && !this.#player.isPlaying) this.#openId = job.id;
    }
    this.#hasShown = true;
  }

  show(jobs) {
    this.#noteEndings(jobs);
    this.#jobs = jobs;
    const open = jobs.find((job) => job.id === this.#openId && isPlayable(job));
    memory.set("open", this.#openId);
    if (!open) this.#player.close();
    for (const [id, card] of this.#cards) {
      if (jobs.some((job) => job.id === id)) continue;
      if (card.node.contains(document.activeElement)) byId("results-title").focus();
      card.node.remove();
      this.#cards.delete(id);
    }
    for (const job of jobs) {
      if (!this.#cards.has(job.id)) this.#add(job);
      this.#cards.get(job.id).show(job, job === open);
    }
    if (open) this.#player.show(open, this.#cards.get(open.id).body);
    byId("nothing").hidden = jobs.length > 0;
    byId("fleeting").hidden = !jobs.length;
  }
}
