// What a form says once it is sent: the toast, a refusal in the form's own labels, and what was really saved.

import { isEdited } from "./drafts.js";
import { byId, fromTemplate, labelOf, on } from "./page.js";

const TOAST_MS = 6000;
const CHECKED_FIELDS = ":is(input, textarea, select):not([type=hidden], [type=password], [type=checkbox], [data-unsaved])";
let toastTimer;

function fadeToast() {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

function showFailure({ detail }) {
  const template = { 413: "too-large", 500: "server-error" }[detail.xhr.status] ?? "failure";
  detail.target.replaceChildren(fromTemplate(template));
  fadeToast();
}

export function clearResult(form) {
  form.querySelector(".result")?.replaceChildren();
  for (const field of form.elements ?? []) field.ariaInvalid = null;
}

const simplified = (name) => name.toLowerCase().replace(/^config\.|_|\.\d+\b.*/g, "");

// A refusal names an API field, such as `deliver_to.binding`. A field with another name lists those in `data-field`.
function fieldNamed(form, apiName) {
  const fields = [...form.elements].filter((field) => field.name && field.type !== "hidden" && labelOf(field));
  const named = (name) => fields.find((field) => [field.name, ...(field.dataset.field?.split(" ") ?? [])].map(simplified).includes(name));
  const path = simplified(apiName).split(".");
  return named(path.join(".")) ?? named(path[0]) ?? named(path.at(-1));
}

function speakOfLabels(form, refusal) {
  const faulty = [];
  for (const code of refusal.querySelectorAll("code")) {
    const field = fieldNamed(form, code.textContent);
    if (!field) continue;
    code.replaceWith(Object.assign(document.createElement("strong"), { textContent: labelOf(field) }));
    field.closest("details")?.setAttribute("open", "");
    field.ariaInvalid = "true";
    faulty.push(field);
  }
  faulty[0]?.focus();
}

// Lists and numbers count as kept if only their layout changed.
function isKept(typed, stored) {
  const bare = (text) => text.replace(/[\s,]/g, "");
  return bare(typed) === bare(stored) || (bare(typed) && bare(stored) && Number(typed) === Number(stored));
}

// Holds "Saved." back until `refreshed`, and replaces it if the fields then differ from what was sent.
export async function confirmSaved(form, sent, refreshed) {
  const saved = byId("toast").querySelector("[data-saved]");
  if (!saved) return;
  await refreshed;
  const changes = [...sent]
    .filter(([field, { name }]) => field.form === form && field.name === name && field.matches(CHECKED_FIELDS) && !isEdited(field))
    .filter(([field, { value }]) => !isKept(value, field.value) && (field.value || !field.placeholder))
    .map(([field]) => {
      const value = field.selectedOptions?.[0]?.text ?? field.value;
      return fromTemplate(field.value ? "saved-as" : "not-kept", { label: labelOf(field), value }).textContent;
    });
  if (!changes.length) return void (saved.hidden = false);
  const notice = fromTemplate("saved-in-part", { changes: changes.join(" ") });
  saved.remove();
  (form.querySelector(":not(dialog *).result") ?? byId("toast")).replaceChildren(notice);
}

on("htmx:configRequest", ({ target }) => clearResult(target));
on("htmx:sendError", showFailure);
on("htmx:beforeSwap", (event) => {
  // An error response is shown only if it comes from the console, not from a proxy.
  const { xhr } = event.detail;
  if (xhr.status < 400) return;
  event.detail.shouldSwap = xhr.getResponseHeader("Content-Security-Policy") !== null;
  event.detail.isError = false;
  if (!event.detail.shouldSwap) showFailure(event);
});
on("htmx:afterSwap", ({ target, detail }) => {
  if (target.id === "toast") fadeToast();
  const form = detail.requestConfig.elt.closest("form");
  const refusal = target.querySelector(".refusal");
  if (form && refusal) speakOfLabels(form, refusal);
});
on("input", ({ target }) => (target.ariaInvalid = null));
