// A composer's attachments: chosen, pasted or dropped, and removed one by one.

import { fromTemplate, on } from "./page.js";

const chosen = new WeakMap(); // By form.
const picker = () => document.querySelector(".composer [type=file]");

export const chosenFiles = (form) => chosen.get(form) ?? [];

export function removeFiles(form, files) {
  if (files.length) setFiles(form, chosenFiles(form).filter((file) => !files.includes(file)));
}

function setFiles(form, files) {
  chosen.set(form, files);
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  form.elements.files.files = transfer.files;
  form.querySelector(".chosen-files").replaceChildren(...files.map((file) => chip(form, file)));
}

function chip(form, file) {
  const element = fromTemplate("chosen-file");
  const button = element.querySelector("button");
  element.querySelector("bdi").textContent = file.name;
  button.ariaLabel = button.ariaLabel.replace("{name}", () => file.name);
  button.addEventListener("click", () => {
    removeFiles(form, [file]);
    form.querySelector(".result").replaceChildren();
    form.querySelector("textarea").focus();
  });
  return element;
}

const addFiles = (form, files) => setFiles(form, [...chosenFiles(form), ...files]);

function takeFiles(event, transfer) {
  if (!picker() || !transfer?.files.length) return;
  event.preventDefault();
  addFiles(picker().form, transfer.files);
}

on("change", ({ target }) => target === picker() && addFiles(target.form, target.files));
// Cells copied from a spreadsheet come as text and as a picture of it, and the text is meant.
on("paste", (event) => event.clipboardData?.types.includes("text/rtf") || takeFiles(event, event.clipboardData));
on("drop", (event) => takeFiles(event, event.dataTransfer));
on("dragover", (event) => picker() && event.dataTransfer?.types.includes("Files") && event.preventDefault());

// The server hangs up on an upload that is too large, which a browser reports as a lost connection.
on("htmx:beforeRequest", (event) => {
  const form = event.target;
  if (form !== picker()?.form) return;
  const files = chosenFiles(form);
  const { mostFiles, mostBytes } = picker().dataset;
  const size = files.reduce((sum, file) => sum + file.size, 0);
  const refusal = (files.length > mostFiles && "too-many-files") || (size > mostBytes && "files-too-large");
  if (!refusal) return;
  event.preventDefault();
  form.querySelector(".result").replaceChildren(fromTemplate(refusal));
  form.dispatchEvent(new Event("withheld", { bubbles: true }));
});
