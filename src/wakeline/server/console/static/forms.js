// Forms and dialogs. htmx posts a form; the server answers `done`, a redirect, or something to show.

import { forgetEdits } from "./drafts.js";
import { refresh } from "./live.js";

const TOAST_MS = 6000;
const byId = (id) => document.getElementById(id);
const on = (type, listener) => document.addEventListener(type, listener);
const sentValues = new WeakMap();
let toastTimer;

function fadeToast() {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

function showFailure({ detail }) {
  detail.target.replaceChildren(byId("failure").content.cloneNode(true));
  fadeToast();
}

function discard(form) {
  forgetEdits(form.elements);
  form.reset();
}

function showChosenFiles(form) {
  const names = form.querySelector(".chosen-files");
  if (names) names.textContent = [...form.elements.files.files].map((file) => file.name).join(", ");
}

on("htmx:beforeRequest", ({ target }) => {
  target.querySelector(".result")?.replaceChildren();
  for (const field of target.elements ?? []) sentValues.set(field, field.value);
});
on("htmx:sendError", showFailure);
on("htmx:beforeSwap", (event) => {
  // An error response is shown only if it comes from the console, not from a proxy.
  const { xhr } = event.detail;
  if (xhr.status < 400) return;
  event.detail.shouldSwap = xhr.getResponseHeader("Content-Security-Policy") !== null;
  event.detail.isError = false;
  if (!event.detail.shouldSwap) showFailure(event);
});
on("htmx:afterSwap", ({ target }) => {
  if (target.id === "toast") fadeToast();
  if (target.id === "secret-content") byId("secret").showModal();
});
on("htmx:afterRequest", ({ target: form, detail }) => {
  // If a form that saves on every change is refused, reset it to the saved values.
  if (!form.matches("[data-instant]") || [200, 204].includes(detail.xhr.status)) return;
  discard(form);
});

on("done", ({ target: form }) => {
  const dialog = form.closest("dialog");
  // Text typed while the request was in flight is still unsaved, so it stays a draft.
  forgetEdits([...(form.elements ?? [])].filter((field) => field.value === sentValues.get(field)));
  if (dialog) {
    discard(form);
    dialog.close();
  } else if (form.matches(".composer")) {
    const text = form.querySelector("textarea");
    const sent = sentValues.get(text);
    const rest = text.value.startsWith(sent) ? text.value.slice(sent.length) : text.value;
    form.reset();
    text.value = rest;
    text.dispatchEvent(new Event("input"));
    showChosenFiles(form);
    document.querySelector(".transcript")?.scrollTo({ top: 0 });
  }
  refresh();
});

on("click", ({ target }) => {
  const button = target.closest("[data-open], [data-close], [data-discard], [data-copy]");
  if (!button) return;
  if ("open" in button.dataset) byId(button.dataset.open).showModal();
  else if ("close" in button.dataset) button.closest("dialog").close();
  else if ("discard" in button.dataset) {
    discard(button.form);
    button.closest("dialog").close();
    button.closest(".result").replaceChildren();
    refresh();
  } else {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    navigator.clipboard?.writeText(text.textContent);
  }
});
byId("secret")?.addEventListener("close", () => byId("secret-content").replaceChildren());

on("change", ({ target }) => {
  if (target.type === "file") showChosenFiles(target.form);
  if (target.form?.matches("[data-instant]")) target.form.requestSubmit();
});

on("keydown", (event) => {
  const { target, key } = event;
  // An input method's Enter confirms a word. Safari reports it after the composition, with this key code.
  const composing = event.isComposing || event.keyCode === 229;
  if (key !== "Enter" || composing || event.defaultPrevented || !target.matches("form textarea")) return;
  if (!(event.ctrlKey || event.metaKey || (target.matches("[data-enter-sends]") && !event.shiftKey))) return;
  event.preventDefault();
  target.form.requestSubmit();
});
