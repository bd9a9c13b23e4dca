// Moving a task between columns: by dragging, or with Shift and an arrow key.

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
let dragged = null;

function move(card, column) {
  if (!column || column.contains(card)) return;
  const values = { status: column.dataset.status };
  htmx.ajax("POST", card.pathname, { source: document.querySelector(".kanban"), target: "#toast", values });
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
  move(dragged, event.target.closest(".column"));
});

document.addEventListener("keydown", (event) => {
  const card = event.target.closest(".task");
  if (!card || !event.shiftKey || !(event.key in STEPS)) return;
  event.preventDefault();
  // Only a task with an assignee can be `assigned`.
  const reachable = card.querySelector(".avatar") ? ".column" : ".column:not([data-status=assigned])";
  const columns = [...document.querySelectorAll(reachable)];
  move(card, columns[columns.indexOf(card.closest(".column")) + STEPS[event.key]]);
});
