// Forms that save a choice as soon as it is made.

import { discard } from "./forms.js";
import { fromTemplate, on } from "./page.js";

// A closed select changes with each arrow key or letter. That is only browsing, until Enter or leaving the field.
let browsingKeyDown = false;
const hintOf = (form) => form?.querySelector(".unconfirmed");

function confirmChoice(form) {
  hintOf(form)?.remove();
  form.requestSubmit();
}

on("keydown", (event) => {
  const { key, target: { form } } = event;
  browsingKeyDown = !["Enter", "Tab", " "].includes(key) && !event.altKey;
  if (!hintOf(form) || !["Enter", "Escape"].includes(key)) return;
  event.preventDefault();
  if (key === "Enter") return confirmChoice(form);
  hintOf(form).remove();
  discard(form);
});
for (const type of ["keyup", "pointerdown"]) on(type, () => (browsingKeyDown = false));

on("change", ({ target }) => {
  if (!target.form?.matches("[data-instant]")) return;
  if (!(browsingKeyDown && target.matches("select:focus"))) confirmChoice(target.form);
  else if (!hintOf(target.form)) target.form.append(fromTemplate("unconfirmed"));
});
on("focusout", ({ target }) => hintOf(target.form) && confirmChoice(target.form));

on("htmx:afterRequest", ({ target: form, detail }) => {
  // A refused choice goes back to the saved value.
  if (form.matches("[data-instant]") && ![200, 204].includes(detail.xhr.status)) discard(form);
});
