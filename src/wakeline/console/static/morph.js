// Brings the page up to date in place, and leaves alone whatever the person is in the middle of.

import { showTimes } from "./times.js";

const edited = new WeakSet();
document.addEventListener("input", (event) => edited.add(event.target), true);

export function forgetEdits(form) {
  for (const field of form.elements) edited.delete(field);
}

const inUse = (node) => edited.has(node) || node.matches?.("[data-keep], dialog[open], form.htmx-request");

export function morphTo(page) {
  showTimes(page);
  document.title = page.title;
  Idiomorph.morph(document.getElementById("app"), page.getElementById("app"), {
    callbacks: {
      beforeNodeMorphed: (node) => !inUse(node),
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
  htmx.process(document.getElementById("app"));
}
