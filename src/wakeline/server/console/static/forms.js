// Forms and dialogs. htmx posts a form; the server answers `done`, a redirect, or something to show.

import "./composer.js";
import { forgetEdits } from "./drafts.js";
import { clearResult, confirmSaved } from "./feedback.js";
import { refresh } from "./live.js";
import { catchUp } from "./morph.js";
import { renewKey } from "./once.js";
import { byId, isComposing, on } from "./page.js";

const sentFields = new WeakMap(); // By form: each field's name and value as it was sent.
const sendAgain = new WeakSet();

const stateOf = ({ name, value, checked }) => ({ name, value, checked });
const isAsSent = ([field, { value, checked }]) => field.value === value && field.checked === checked;

export function discard(form) {
  forgetEdits(form.elements);
  clearResult(form);
  form.reset();
}

on("htmx:beforeRequest", ({ target: form }) => {
  sendAgain.delete(form);
  sentFields.set(form, new Map([...(form.elements ?? [])].map((field) => [field, stateOf(field)])));
});

// htmx drops a Save while another is on its way, which is right only if nothing was changed in between.
on("submit", ({ target: form }) => {
  if (form.matches("form.fields.htmx-request:not(dialog *)") && ![...sentFields.get(form)].every(isAsSent)) sendAgain.add(form);
}, true);

on("done", ({ target: form }) => {
  const sent = sentFields.get(form);
  const dialog = form.closest("dialog");
  // Text typed while the request was in flight is still unsaved, so it stays a draft.
  forgetEdits([...sent].filter(isAsSent).map(([field]) => field));
  if (dialog) closeDialog(dialog);
  if (form.matches(".composer") || sendAgain.has(form)) renewKey(form);
  const refreshed = refresh().then(() => renewKey(form));
  // The answer is on the page, and the request is over, only after this event.
  queueMicrotask(() => (sendAgain.has(form) ? form.requestSubmit() : confirmSaved(form, dialog ? [] : sent, refreshed)));
});

function closeDialog(dialog) {
  dialog.close();
  dialog.querySelectorAll("form").forEach(discard);
  catchUp(dialog);
}

// Esc is easily pressed by mistake, so unlike Cancel it keeps what was typed.
on("close", ({ target }) => catchUp(target), true);

on("click", ({ target }) => {
  const button = target.closest("[data-open], [data-close], [data-copy]");
  if (!button) return;
  if ("open" in button.dataset) byId(button.dataset.open).showModal();
  else if ("close" in button.dataset) {
    closeDialog(button.closest("dialog"));
    refresh();
  } else {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    navigator.clipboard?.writeText(text.textContent);
  }
});

on("htmx:afterSwap", ({ target }) => target.id === "secret-content" && byId("secret").showModal());
byId("secret")?.addEventListener("close", () => byId("secret-content").replaceChildren());

on("keydown", (event) => {
  const { target, key } = event;
  if (key !== "Enter" || isComposing(event) || event.defaultPrevented || !target.matches("form textarea")) return;
  // A phone's keyboard has no Shift+Enter, so its Enter starts a new line.
  const enterSends = target.matches("[data-enter-sends]") && !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
  if (!(event.ctrlKey || event.metaKey || enterSends)) return;
  event.preventDefault();
  // Where the buttons are decisions, the key must not make one.
  const decision = target.form.querySelector("button[name]");
  if (decision) decision.focus();
  else target.form.requestSubmit();
});
