import { GONE } from "./api.js";
import { byId } from "./dom.js";
import { Microphone } from "./microphone.js";
import { say } from "./widgets.js";

// With more than this unanswered, the microphone is dropped, so that the delay cannot grow.
const MOST_UNANSWERED_S = 0.4;
const WARNING_MS = 3000;
const ON_AIR = "You are live.";
const BEHIND = "This computer is not keeping up, so some sound is dropped. Close other programs, or let jobs finish.";

// Sends the microphone through the converter, and plays what comes back.
export class Live {
  #session = null;

  get isOn() {
    return this.#session !== null;
  }

  #show(status) {
    say(byId("live-status"), status);
    say(byId("go-live"), this.isOn ? "Stop" : "Start");
    say(byId("delay"), "");
    byId("on-air").hidden = !this.isOn;
    // The converter takes these once, at its start.
    byId("target").inert = this.isOn;
  }

  stop(problem = "") {
    if (!this.isOn) return;
    const { socket, microphone } = this.#session;
    this.#session = null;
    if (socket) Object.assign(socket, { onclose: null, onmessage: null }).close();
    if (microphone) Object.assign(microphone, { onblock() {}, onlost() {} }).close();
    say(byId("problem"), problem);
    this.#show("");
  }

  async start(settings) {
    const session = this.#session = {};
    this.#show("Getting the voice ready…");
    try {
      session.microphone = await Microphone.open(byId("live-level"));
    } catch (error) {
      return session === this.#session && this.stop(error.message);
    }
    const { microphone } = session;
    if (session !== this.#session) return microphone.close();
    const socket = session.socket = new WebSocket(new URL("api/live", location.href.replace("http", "ws")));
    let unanswered = 0;
    microphone.onlost = () => this.stop("The microphone was disconnected.");
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(JSON.stringify({ ...settings, rate_hz: microphone.rateHz }));
    socket.onclose = () => this.stop(GONE);
    socket.onmessage = ({ data }) => {
      if (data instanceof ArrayBuffer) {
        const block = new Float32Array(data);
        unanswered -= block.length;
        return microphone.play(block);
      }
      const { error, delay_s: converterS } = JSON.parse(data);
      if (error) return this.stop(error);
      let droppedAt = -Infinity, waitS = 0;
      microphone.onblock = (block, held) => {
        if (unanswered < MOST_UNANSWERED_S * microphone.rateHz) {
          unanswered += block.length;
          socket.send(block);
        } else {
          droppedAt = performance.now();
        }
        waitS += 0.05 * ((unanswered + held) / microphone.rateHz - waitS);
        say(byId("delay"), `Delay: about ${(converterS + waitS + microphone.latencyS).toFixed(1)} s`);
        say(byId("live-status"), performance.now() - droppedAt < WARNING_MS ? BEHIND : ON_AIR);
      };
    };
  }
}
