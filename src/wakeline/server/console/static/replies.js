// Shows an agent's reply in the chat, or under a board item, while it is written.
//
// A draft stays until the page itself shows what became of its turn, so the reply replaces it in a single paint.

const drafts = new Map(); // By turn.
let loadsStarted = 0;
let newestLoad = 0;
let shownHtml = "";

const template = () => document.getElementById("draft-template");

// Returns whether the page should be refreshed now, because an attempt has begun or ended.
export function takeDraft({ turnUuid, channelUuid, html, ended }) {
  const known = drafts.get(turnUuid);
  if (!document.querySelector("#transcript, #comments") || (ended && !known)) return false;
  const changed = known?.ended !== ended;
  const draft = { channelUuid, ended, html: ended ? known.html : html, since: changed ? loadsStarted : known.since };
  drafts.set(turnUuid, draft);
  keepingScroll(show);
  return changed && (template()?.dataset.channel ?? channelUuid) === channelUuid;
}

// After a break in the stream, the drafts that are still being written are sent again.
export function doubtDrafts() {
  for (const draft of drafts.values()) Object.assign(draft, { ended: true, since: loadsStarted });
}

// Call before the page is fetched. Returns a function that runs the page's update, and then updates the draft.
export function beginLoad() {
  const load = ++loadsStarted;
  return (update) => {
    newestLoad = load;
    keepingScroll(() => {
      update();
      show();
    });
  };
}

function isCurrent(turn, { channelUuid, ended, since }) {
  const { channel, running, delivering = "", answered = "" } = template()?.dataset ?? {};
  const pageIsOlder = newestLoad <= since;
  if (channel !== channelUuid) return false;
  if (delivering.includes(turn)) return true;
  return running === turn ? !ended || pageIsOlder : pageIsOlder && !answered.includes(turn);
}

function show() {
  let html = "";
  for (const [turn, draft] of drafts) {
    if (isCurrent(turn, draft)) html ||= draft.html;
    else if (draft.ended) drafts.delete(turn);
  }
  const place = document.getElementById("draft-place");
  if (!html) return place?.replaceChildren();
  if (!place.hasChildNodes()) place.append(document.importNode(template().content, true));
  else if (html === shownHtml) return;
  shownHtml = html;
  // Morphing keeps a selection, and the sideways scroll of code and tables.
  Idiomorph.morph(place.querySelector(".prose"), html, { morphStyle: "innerHTML" });
}

// The transcript is anchored at its end, so growth there would move the text of someone who has scrolled up.
function keepingScroll(change) {
  const transcript = document.getElementById("transcript");
  const scrolledUp = drafts.size && transcript?.scrollTop < -1;
  const anchor = scrolledUp && [...transcript.querySelectorAll("#messages > .message:not(.aside)")].at(-1);
  const top = anchor && anchor.getBoundingClientRect().top;
  change();
  if (anchor && anchor.isConnected) transcript.scrollTop += anchor.getBoundingClientRect().top - top;
}
