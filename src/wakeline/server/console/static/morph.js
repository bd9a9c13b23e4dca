// Updates the page in place, skipping edited fields, open dialogs and forms that are being submitted.

import { drafts, identifyTextFields, isEdited, keepingDrafts } from "./drafts.js";
import { showTimes } from "./times.js";

// A form with a draft is not updated at all, because its hidden fields must keep the version that was edited.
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
