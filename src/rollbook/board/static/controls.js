// Inputs that each stand for one field of the view. Each is `{element, update}`.

import { emptyState, h, icon, refill } from "./dom.js";
import { change, view } from "./view.js";

export function segmented(field, label, choices) {
  const inputs = Object.keys(choices).map((value) =>
    h("input", { type: "radio", name: field, value, onchange: () => change({ [field]: value }) }),
  );
  const faces = inputs.map((input) => h("label", {}, input, h("span", {}, choices[input.value])));
  return {
    element: h(".segmented", { role: "radiogroup", "aria-label": label }, faces),
    update: () => inputs.forEach((input) => (input.checked = input.value === view[field])),
  };
}

export function checkbox(field, label, onchange = (checked) => change({ [field]: checked })) {
  const input = h("input", { type: "checkbox", onchange: () => onchange(input.checked) });
  return { element: h("label.check", {}, input, label), input, update: () => (input.checked = view[field]) };
}

/** `update(pairs, current)` can give the values and their names anew. */
export function dropdown(field, label, fixed = {}) {
  const select = h("select", { "aria-label": label, onchange: () => change({ [field]: select.value }) });
  const update = (pairs = Object.entries(fixed), current = view[field]) => {
    refill(select, pairs, () => pairs.map(([value, name]) => h("option", { value }, name)));
    if (select.value !== current) select.value = current;
  };
  return { element: h("label.field", {}, h("span", {}, label), select), update };
}

export function search(field, label) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: false,
    oninput: () => change({ [field]: input.value }),
  });
  return {
    element: h("label.search", {}, icon("search"), input, h("kbd", {}, "/")),
    update: () => input.value !== view[field] && (input.value = view[field]),
  };
}

export const selectAll = () => change({ where: {}, hide: [], only: null, off: [] });

export function nothingSelected() {
  const button = h("button.plain", { onclick: selectAll }, "Show all runs");
  return emptyState(
    "No runs are selected",
    h("p", {}, "The filters and the ticks under Runs leave none."),
    button,
  );
}
