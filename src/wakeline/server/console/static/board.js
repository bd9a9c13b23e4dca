// Moving a task between columns: by dragging, or with Shift and an arrow key.

import { refresh } from "./live.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const heading = new Map(); // By card: where its moves lead, until the page shows that.
let moves = Promise.resolve();
let dragged = null;

const placeOf = (card) =>
  heading.get(card.id) ?? { status: card.closest(".column").dataset.status, assigned: card.querySelector(".avatar") !== null };

async function move(card, status) {
  const from = placeOf(card);
  if (!status || status === from.status) return;
  // Starting a task takes it, and reopening one that is under way gives it up.
  const givenUp = status === "open" && ["assigned", "in_progress"].includes(from.status);
  const place = { status, assigned: status === "in_progress" || (from.assigned && !givenUp) };
  const { id, pathname } = card;
  heading.set(id, place);
  const options = { source: document.querySelector(".kanban"), target: "#toast", values: { status } };
  // feedback.js reports a failure.
  await (moves = moves.then(() => htmx.ajax("POST", pathname, options)).catch(() => {}));
  if (heading.get(id) === place) await refresh();
  if (heading.get(id) === place) heading.delete(id);
}

function markDropTarget(target) {
  for (const column of document.querySelectorAll(".column")) column.classList.toggle("drop", column === target);
}

document.addEventListener("dragstart", ({ target }) => (dragged = target.closest?.(".task")));
document.addEventListener("dragend", () => {
  dragged = null;
  markDropTarget(null);
});
document.addEventListener("dragover", (event) => {
  if (!dragged) return;
  event.preventDefault();
  markDropTarget(event.target.closest(".column"));
});
document.addEventListener("drop", (event) => {
  if (!dragged) return;
  event.preventDefault();
  move(dragged, event.target.closest(".column")?.dataset.status);
});

document.addEventListener("keydown", (event) => {
  const card = event.target.closest(".task");
  if (!card || !event.shiftKey || !(event.key in STEPS)) return;
  event.preventDefault();
  // Only a task with an assignee can be `assigned`.
  const { status, assigned } = placeOf(card);
  const statuses = [...document.querySelectorAll(".column")].map((column) => column.dataset.status);
  const reachable = statuses.filter((it) => assigned || it !== "assigned");
  move(card, reachable[reachable.indexOf(status) + STEPS[event.key]]);
});
