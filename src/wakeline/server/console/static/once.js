// One action for one intent: a double click counts once, and a form that is sent again carries the same key.

import { on } from "./page.js";

const keys = new WeakMap(); // By form.
const answered = new WeakSet();

// `randomUUID` is missing on plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// After this, sending the form is a new action even if its fields are the same.
export function renewKey(form) {
  if (answered.delete(form)) keys.delete(form);
}

on("htmx:configRequest", ({ target: form, detail }) => {
  // A choice that saves itself only sets a value, and A, B, A must end as A.
  if (!form.matches("form:not([data-instant])")) return;
  if (!keys.has(form)) keys.set(form, newKey());
  detail.headers["Idempotency-Key"] = keys.get(form);
});
on("done", ({ target }) => answered.add(target), true);
on("input", ({ target }) => renewKey(target.form));

// The first click may have put another control under the pointer, such as Enable in the place of Disable.
let firstClickActed = false;
on("click", (event) => {
  if (event.detail <= 1) {
    if (event.detail) firstClickActed = event.target.closest("button") !== null;
  } else if (firstClickActed) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}, true);

on("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button, input")) event.preventDefault();
}, true);
