// Brings the page up to date in place, and leaves alone whatever the person is in the middle of.

import { drafts, identifyTextFields, isEdited, keepingDrafts } from "./drafts.js";
import { showTimes } from "./times.js";

// A draft must be saved with the version that it was made from, so its whole form stays as it is.
const holdsEdit = (node) => node.matches("form:has([data-basis])") && drafts(node).length > 0;

const inUse = (node) =>
  node instanceof Element &&
  (isEdited(node) || node.matches("[data-keep], dialog[open], form.htmx-request") || holdsEdit(node));

export function morphTo(page) {
  const [shown, fresh] = [document, page].map((root) => root.getElementById("app"));
  showTimes(page);
  document.title = page.title;
  [shown, fresh].forEach(identifyTextFields);
  const callbacks = {
    beforeNodeMorphed: (node) => !inUse(node),
    beforeAttributeUpdated: (name) => name !== "open",
  };
  keepingDrafts(() => Idiomorph.morph(shown, fresh, { callbacks }));
  htmx.process(document.getElementById("app"));
}
