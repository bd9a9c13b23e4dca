// Refreshes the page 500 ms after an event that it does not show yet, and immediately after the user's own change.

import { writtenDrafts } from "./drafts.js";
import { morphTo } from "./morph.js";
import { beginLoad, doubtDrafts, takeDraft } from "./replies.js";
import { signedIn, stayForDrafts } from "./session.js";
import { Stream } from "./stream.js";

const DEBOUNCE_MS = 500;
const RETRY_MS = 2000;
const TIMEOUT_MS = 20_000;

const page = () => document.getElementById("app").dataset;
const healthy = { stream: true, refresh: true };
let newestEvent = 0;
let mayBeStale = false;
let timer = null;
let refreshing = Promise.resolve();

function report(part, ok) {
  healthy[part] = ok;
  document.getElementById("offline").hidden = healthy.stream && healthy.refresh;
}

function refreshIn(delay) {
  timer ??= setTimeout(() => {
    timer = null;
    refreshIfBehind();
  }, delay);
}

function refreshIfBehind() {
  refreshing = refreshing.then(async () => {
    if (document.hidden || !(mayBeStale || newestEvent > Number(page().cursor))) return;
    mayBeStale = false;
    try {
      await load();
      report("refresh", true);
    } catch {
      mayBeStale = true;
      report("refresh", false);
      refreshIn(RETRY_MS);
    }
  });
}

async function load() {
  const withDraft = beginLoad();
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.redirected) {
    if (!writtenDrafts().length) return location.assign(response.url);
    if (new URL(response.url).pathname === "/sign-in") return stayForDrafts();
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("app")) throw new Error(`The server answered ${response.status}`);
  signedIn();
  withDraft(() => morphTo(fresh));
}

// Resolves once the page has been fetched again, or that has failed.
export function refresh() {
  mayBeStale = true;
  refreshIfBehind();
  return refreshing;
}

function concernsPage({ type, data }) {
  const { watch, project } = page();
  const watched = watch.split(" ");
  if (type === "activity") return data.areas.some((area) => watched.includes(area));
  if (type === "message") return watched.includes("board") && (!project || project === data.projectUuid);
  return type === "notifications";
}

function onEvent(event) {
  if (event.type === "draft") {
    if (takeDraft(event.data)) refresh();
    return;
  }
  if (event.type === "gap") {
    doubtDrafts();
    mayBeStale = true;
    newestEvent = 0;
  } else if (concernsPage(event)) newestEvent = Math.max(newestEvent, event.id);
  else return;
  refreshIn(DEBOUNCE_MS);
}

// EventSource does not say why it failed. Retrying cannot fix an expired session, so check for that.
async function leaveIfSignedOut() {
  const response = await fetch("/api/v1/me").catch(() => null);
  if (response?.status === 401 && !stayForDrafts()) location.reload();
}

export function goLive() {
  const listener = { event: onEvent, connected: (ok) => report("stream", ok), failed: leaveIfSignedOut };
  const stream = new Stream(page().cursor, listener);
  const followVisibility = () => (document.hidden ? stream.stop() : stream.start());
  document.addEventListener("visibilitychange", followVisibility);
  addEventListener("pageshow", followVisibility);
  addEventListener("pagehide", () => stream.stop());
  addEventListener("offline", () => stream.renew());
  addEventListener("online", () => stream.renew());
  followVisibility();
}
