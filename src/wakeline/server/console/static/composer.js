// The box for a message or a comment. Its text stays until the server has it, and what is sent meanwhile queues up.

import { forgetEdits } from "./drafts.js";
import { chosenFiles, removeFiles } from "./files.js";
import { on } from "./page.js";

// By form: the box's text at each Send that has not been answered. The first is on its way.
const sends = new WeakMap();
const sentFiles = new WeakMap();

const boxOf = (form) => form.querySelector("textarea");
const after = (sent, text) => (text.startsWith(sent) ? text.slice(sent.length) : text);

on("submit", (event) => {
  const form = event.target;
  if (!form.matches(".composer.htmx-request")) return;
  event.preventDefault();
  event.stopPropagation();
  const waiting = sends.get(form);
  if (after(waiting.at(-1), boxOf(form).value).trim()) waiting.push(boxOf(form).value);
}, true);

on("htmx:configRequest", ({ target: form, detail }) => {
  if (!form.matches(".composer")) return;
  if (!sends.get(form)?.length) sends.set(form, [boxOf(form).value]);
  detail.parameters[boxOf(form).name] = sends.get(form)[0];
  sentFiles.set(form, chosenFiles(form));
}, true);

on("done", ({ target: form }) => {
  if (!form.matches(".composer")) return;
  const box = boxOf(form);
  const [sent, ...waiting] = sends.get(form);
  sends.set(form, waiting.map((text) => after(sent, text)));
  if (box.value.startsWith(sent)) box.setRangeText("", 0, sent.length);
  if (!box.value) forgetEdits([box]);
  removeFiles(form, sentFiles.get(form));
  document.querySelector(".transcript")?.scrollTo({ top: 0 });
  // htmx takes no further request until it has finished with this one.
  if (waiting.length) queueMicrotask(() => form.requestSubmit());
  // The new message is on the newest page.
  else if (new URLSearchParams(location.search).has("cursor")) history.replaceState(null, "", location.pathname);
});

// Nothing more is sent after a failure. The box keeps each unsent message on a line of its own.
function giveBack(form) {
  const texts = [...sends.get(form), boxOf(form).value];
  sends.delete(form);
  if (texts.length > 2) boxOf(form).value = texts.map((text, i) => after(texts[i - 1] ?? "", text)).filter(Boolean).join("\n");
}

on("withheld", ({ target }) => giveBack(target));
on("htmx:afterRequest", ({ target: form, detail }) => {
  if (form.matches(".composer") && detail.xhr.getResponseHeader("HX-Trigger") !== "done") giveBack(form);
});
