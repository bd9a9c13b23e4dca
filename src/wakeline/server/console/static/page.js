// Shorthands that the scripts share.

export const byId = (id) => document.getElementById(id);
export const on = (type, listener, capture = false) => document.addEventListener(type, listener, capture);

// The server translates the scripts' texts, and sends each in a template with `{name}` placeholders.
export function fromTemplate(id, values = {}) {
  const element = byId(id).content.firstElementChild.cloneNode(true);
  if (!element.childElementCount) element.textContent = element.textContent.replace(/\{(\w+)\}/g, (_, name) => values[name]);
  return element;
}

export const labelOf = (field) => field.closest(".field, .check")?.querySelector("span").firstChild?.textContent.trim() ?? field.ariaLabel;

// An input method's Enter confirms a word. Safari reports it after the composition, with this key code.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;
