// When the session expires, a page with unsaved text stays open and shows a banner until the user signs in again.

import { writtenDrafts } from "./drafts.js";

const banner = () => document.getElementById("signed-out");

// Returns false if there is nothing to keep, and the caller should go on to the sign-in page.
export function stayForDrafts() {
  if (!writtenDrafts().length) return false;
  banner().hidden = false;
  // An open dialog covers the banner, so the dialog gets a copy of it.
  const dialog = document.querySelector("dialog[open]");
  if (dialog && !dialog.querySelector(".signed-out")) dialog.prepend(banner().firstElementChild.cloneNode(true));
  return true;
}

export function signedIn() {
  banner().hidden = true;
  for (const notice of document.querySelectorAll("dialog .signed-out")) notice.remove();
}

document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (event.detail.xhr.getResponseHeader("Wakeline-Signed-Out") && stayForDrafts()) event.preventDefault();
});
