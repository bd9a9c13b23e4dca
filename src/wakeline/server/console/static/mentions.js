// The mention picker. The text shows `@Name`; the full mention is written in when the form is sent.

import { isComposing } from "./page.js";

const TYPING = /(?:^|[^\w@＠])[@＠]((?:[^\s@＠[\]][^\n@＠[\]]{0,60})?)$/;
const picked = new WeakMap();

const listOf = (text) => text.form.querySelector(".mentions");
const typing = (text) => TYPING.exec(text.value.slice(0, text.selectionStart))?.[1];

function highlight(text, option) {
  for (const other of listOf(text).querySelectorAll("[role=option]")) other.ariaSelected = other === option;
  if (option) text.setAttribute("aria-activedescendant", option.id);
  else text.removeAttribute("aria-activedescendant");
}

const folded = (name) => name.normalize("NFKC").toLowerCase();

function keepMatches(text, search) {
  for (const option of listOf(text).querySelectorAll("[role=option]")) {
    if (!folded(option.dataset.name).includes(folded(search))) option.remove();
  }
  const first = listOf(text).querySelector("[role=option]");
  if (first) highlight(text, first);
  else close(text);
}

function close(text) {
  listOf(text).replaceChildren();
  highlight(text, null);
}

function pick(text, option) {
  const shown = `@${option.dataset.name}`;
  picked.set(text, (picked.get(text) ?? new Map()).set(shown, option.dataset.mention));
  text.setRangeText(`${shown} `, text.selectionStart - (typing(text) ?? "").length - 1, text.selectionStart, "end");
  close(text);
}

document.addEventListener("input", async ({ target: text }) => {
  if (!text.matches("[data-mentions]")) return;
  const search = typing(text);
  if (search === undefined) return close(text);
  // Until the server answers, Enter must not pick a suggestion that matched only the earlier, shorter query.
  keepMatches(text, search);
  const response = await fetch(`/mentions?${new URLSearchParams({ search })}`).catch(() => null);
  const options = response?.ok && !response.redirected ? await response.text() : "";
  if (typing(text) !== search || document.activeElement !== text) return;
  listOf(text).innerHTML = options;
  keepMatches(text, search);
});

document.addEventListener("keydown", (event) => {
  const text = event.target;
  const current = text.matches("[data-mentions]") && listOf(text).querySelector("[aria-selected=true]");
  if (!current || isComposing(event)) return;
  if (event.ctrlKey || event.metaKey) return void (event.key === "Enter" && close(text));
  const options = current.parentNode;
  if (event.key === "ArrowDown") highlight(text, current.nextElementSibling ?? options.firstElementChild);
  else if (event.key === "ArrowUp") highlight(text, current.previousElementSibling ?? options.lastElementChild);
  else if (event.key === "Enter" || event.key === "Tab") pick(text, current);
  else if (event.key === "Escape") close(text);
  else return;
  event.preventDefault();
}, true);

document.addEventListener("mousedown", (event) => {
  const option = event.target.closest(".mentions [role=option]");
  if (!option) return;
  event.preventDefault();
  pick(option.closest("form").querySelector("[data-mentions]"), option);
});

document.addEventListener("focusout", ({ target }) => target.matches("[data-mentions]") && close(target));

document.addEventListener("htmx:configRequest", ({ target, detail }) => {
  const text = target.querySelector("[data-mentions]");
  const mentions = picked.get(text);
  if (!mentions) return;
  const longestFirst = [...mentions.keys()].sort((a, b) => b.length - a.length);
  const names = longestFirst.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  detail.parameters[text.name] = detail.parameters[text.name].replace(new RegExp(`(?:${names})(?!\\w)`, "g"), (name) => mentions.get(name));
});
