// The event stream of a visible tab.
//
// Over HTTP/1.1 a browser opens six connections to a host, for all its tabs together. So visible tabs tell each
// other that they exist; the oldest few hold a stream, and pass its events on to the rest.

const HOLDERS = 3;
const HELLO_MS = 2000;
const SILENT_MS = 3 * HELLO_MS;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 8000;

export class Stream {
  #listener;
  #cursor;
  #channel;
  #source;
  #rank;
  #elders = new Map();
  #drafts = new Map(); // The newest event of each reply that is being written, for tabs that arrive later.
  #hello;
  #retry;
  #failures = 0;
  #holding = false;

  // The first stream resumes from `cursor`. After any later break the listener gets `gap` instead.
  constructor(cursor, listener) {
    this.#cursor = cursor;
    this.#listener = listener;
  }

  start() {
    if (this.#channel) return;
    this.#rank = Date.now() + Math.random();
    this.#channel = new BroadcastChannel("wakeline");
    this.#channel.onmessage = ({ data }) => this.#hear(data);
    this.#hello = setInterval(() => this.#greet(), HELLO_MS);
    this.#greet({ arriving: true });
  }

  stop() {
    this.#cursor = null;
    if (!this.#channel) return;
    this.#tell({ leaving: true });
    this.#channel.close();
    this.#channel = null;
    this.#elders.clear();
    clearInterval(this.#hello);
    this.#holding = false;
    this.#close();
  }

  // A connection can die unnoticed while the machine is off the network.
  renew() {
    if (this.#holding) this.#open();
  }

  #tell(message) {
    this.#channel.postMessage({ rank: this.#rank, failing: this.#failures > 0, ...message });
  }

  #greet(message) {
    this.#tell(message);
    this.#takePlace();
  }

  #hear({ rank, arriving, leaving, failing, wantsDrafts, event }) {
    if (leaving) this.#elders.delete(rank);
    else if (rank < this.#rank) this.#elders.set(rank, { heardAt: Date.now(), failing });
    if (arriving) this.#tell();
    this.#takePlace();
    if (wantsDrafts) for (const draft of this.#drafts.values()) this.#tell({ event: draft });
    if (!event || this.#holding) return;
    // Drafts have no ids to order them by, so they are taken from one tab only.
    if (event.type !== "draft" || rank === this.#eldest()) this.#listener.event(event);
    if (event.type === "gap") this.#tell({ wantsDrafts: true });
  }

  #eldest() {
    return Math.min(...[...this.#elders].filter(([, { failing }]) => !failing).map(([rank]) => rank));
  }

  #takePlace() {
    for (const [rank, { heardAt }] of this.#elders) if (Date.now() - heardAt > SILENT_MS) this.#elders.delete(rank);
    const holding = this.#elders.size < HOLDERS;
    if (!holding) this.#listener.connected(![...this.#elders.values()].some(({ failing }) => failing));
    if (holding === this.#holding) return;
    this.#holding = holding;
    if (holding) return this.#open();
    this.#close();
    this.#listener.event({ type: "gap" });
    this.#tell({ wantsDrafts: true });
  }

  #open() {
    this.#close(this.#failures);
    const cursor = this.#cursor;
    this.#cursor = null;
    const resume = cursor === null ? "" : `&lastEventId=${cursor}`;
    const source = new EventSource(`/api/events?include=notifications,activity,drafts-html${resume}`);
    this.#source = source;
    source.onopen = () => {
      this.#failures = 0;
      this.#listener.connected(true);
      if (cursor === null) this.#pass({ type: "gap" });
    };
    // EventSource never reconnects after a 5xx, so this class does all the reconnecting itself.
    source.onerror = () => {
      this.#close(this.#failures + 1);
      const wait = Math.min(FIRST_RETRY_MS * 2 ** (this.#failures - 1), LAST_RETRY_MS);
      this.#retry = setTimeout(() => this.#open(), wait * (1 + Math.random() / 2));
      this.#listener.connected(false);
      this.#listener.failed();
    };
    source.addEventListener("reset", () => this.#pass({ type: "gap" }));
    source.addEventListener("draft", ({ data }) => {
      const event = { type: "draft", data: JSON.parse(data) };
      if (event.data.ended) this.#drafts.delete(event.data.turnUuid);
      else this.#drafts.set(event.data.turnUuid, event);
      this.#pass(event);
    });
    for (const type of ["message", "notifications", "activity"]) {
      source.addEventListener(type, ({ data, lastEventId }) => {
        this.#pass({ type, id: Number(lastEventId), data: JSON.parse(data) });
      });
    }
  }

  #pass(event) {
    this.#listener.event(event);
    this.#tell({ event });
  }

  #close(failures = 0) {
    this.#failures = failures;
    clearTimeout(this.#retry);
    this.#source?.close();
    this.#drafts.clear();
  }
}
