// Tracks unsaved input (drafts), so that a live refresh never overwrites it, removes it or navigates away from it.

import { byId, labelOf } from "./page.js";

const TEXT_FIELDS = "textarea, input:not([type=hidden], [type=checkbox], [type=radio], [type=file])";
const textFields = (root) => [...root.querySelectorAll(TEXT_FIELDS)];
const differs = (field) => field.value !== field.defaultValue;

// Typing can begin before this script has loaded.
const edited = new WeakSet(textFields(document).filter(differs));
document.addEventListener("input", (event) => edited.add(event.target), true);

// A text field that was changed and then restored to its original value does not count as edited.
export const isEdited = (field) => edited.has(field) && (!field.matches(TEXT_FIELDS) || differs(field));

export function forgetEdits(fields) {
  for (const field of fields) edited.delete(field);
}

export const drafts = (root = document) => textFields(root).filter(isEdited);

// The drafts that contain more than whitespace. Only these are worth warning the user about.
export const writtenDrafts = () => drafts().filter((field) => field.value.trim());

// A refresh matches old and new elements by id. Without ids, it could move a draft into a neighbouring field.
export function identifyTextFields(root) {
  for (const field of textFields(root)) {
    if (field.form && field.name) field.id ||= `${field.form.getAttribute("id")}:${field.name}`;
  }
}

// Runs `refresh`, and moves each draft that it takes off the page to the panel of unsaved text.
export function keepingDrafts(refresh) {
  const focused = document.activeElement;
  const before = writtenDrafts().map((field) => ({ field, label: labelOf(field) }));
  refresh();
  for (const { field, label } of before.filter(({ field }) => !field.isConnected)) {
    const row = byId("unsaved-field").content.firstElementChild.cloneNode(true);
    row.querySelector("span").textContent = label;
    row.append(field);
    delete field.dataset.mentions;
    byId("unsaved-fields").append(row);
    byId("unsaved").hidden = false;
    if (field === focused) field.focus();
  }
}

byId("unsaved-discard")?.addEventListener("click", () => {
  byId("unsaved-fields").replaceChildren();
  byId("unsaved").hidden = true;
});
