// Updates the page in place, skipping edited fields, open dialogs and forms that are being submitted.

import { drafts, identifyTextFields, isEdited, keepingDrafts } from "./drafts.js";
import { showTimes } from "./times.js";

// A form with a draft is not updated at all, because its hidden fields must keep the version that was edited.
const holdsEdit = (node) => node.matches("form:has([data-basis])") && drafts(node).length > 0;

const inUse = (node) =>
  node instanceof Element &&
  (isEdited(node) || node.matches("[data-keep], dialog[open], form.htmx-request") || holdsEdit(node));

const newestOf = new WeakMap(); // By dialog, as the server last sent it.

const callbacks = {
  beforeNodeMorphed(node, fresh) {
    if (node instanceof HTMLDialogElement) newestOf.set(node, fresh.cloneNode(true));
    return !inUse(node);
  },
  beforeAttributeUpdated: (name) => name !== "open",
};

// Gives a dialog that has just closed the updates that it missed.
export function catchUp(dialog) {
  if (!newestOf.has(dialog)) return;
  Idiomorph.morph(dialog, newestOf.get(dialog), { callbacks });
  htmx.process(dialog);
}

export function morphTo(page) {
  const [shown, fresh] = [document, page].map((root) => root.getElementById("app"));
  showTimes(page);
  document.title = page.title;
  [shown, fresh].forEach(identifyTextFields);
  keepingDrafts(() => Idiomorph.morph(shown, fresh, { callbacks }));
  htmx.process(document.getElementById("app"));
}
