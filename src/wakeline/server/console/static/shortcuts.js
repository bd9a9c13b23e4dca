// `/` leads to the search from any page.

import { on } from "./page.js";

on("keydown", (event) => {
  const { key, ctrlKey, metaKey, altKey, target } = event;
  if (key !== "/" || ctrlKey || metaKey || altKey || target.closest("input, textarea, select, dialog")) return;
  const box = document.querySelector("[type=search]");
  const link = document.querySelector("#sidebar [href='/search']");
  if (!box && !link) return;
  event.preventDefault();
  if (box) box.select();
  else link.click();
});
