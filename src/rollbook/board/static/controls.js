// Inputs that each stand for one field of the view. Each is `{element, update}`.

import { emptyState, h, icon, refill, wrappable } from "./dom.js";
import { counted, whole } from "./format.js";
import { board } from "./runs.js";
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

/**
 * Keys only move through the choices, and Enter picks. Leaving it picks too, unless `isAction`.
 * `update(pairs, current)` gives the values and their names, or a value that is its own name.
 */
export function selectBox(label, pick, isAction = false) {
  let [isKeyDown, isPending] = [false, false];
  const settle = (isPicked) => {
    const { value } = element;
    isPending = false;
    if (isAction) element.value = "";
    if (isPicked && (value || !isAction)) pick(value);
  };
  const element = h("select", {
    "aria-label": label,
    onkeydown: (event) => {
      isKeyDown = !event.altKey && !["Enter", "Tab", " "].includes(event.key);
      if (event.key !== "Enter" || !isPending) return;
      event.preventDefault();
      settle(true);
    },
    onkeyup: () => (isKeyDown = false),
    onchange: () => (isKeyDown ? (isPending = true) : settle(true)),
    onblur: () => settle(isPending && !isAction),
  });
  const update = (pairs, current) => {
    refill(element, pairs, () =>
      pairs.map((pair) => [pair].flat()).map(([value, name = value]) => h("option", { value }, name)),
    );
    if (!isPending && element.value !== current) element.value = current;
  };
  return { element, update };
}

export const labelled = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** `update(pairs, current)` can give the values and their names anew. */
export function dropdown(field, label, fixed = {}) {
  const box = selectBox(label, (value) => change({ [field]: value }));
  /** @param {(string | string[])[]} pairs */
  const update = (pairs = Object.entries(fixed), current = view[field]) => box.update(pairs, current);
  return { element: labelled(label, box.element), update };
}

/**
 * `update(metrics, used)` gives the name that is chosen, which is empty for the return under all its names.
 * One that is `used` may be no name of the logs, as eval/{env}/success is not.
 */
export function metricPicker(field, label, alongside = {}) {
  const box = selectBox(label, (name) => change({ [field]: name, ...alongside }));
  const update = (metrics, used = view[field]) => {
    const { featured } = board.overview;
    const all = [...new Set(metrics.map(({ name }) => name))];
    const names = all.filter((name) => !all.includes("") || !featured.includes(name));
    if (used && !all.includes(used) && (featured.includes(used) || used === view[field])) names.unshift(used);
    const chosen = names.includes(used) ? used : names[0];
    box.update(
      names.map((name) => [name, name || featured.join(" or ")]),
      chosen,
    );
    return chosen;
  };
  return { element: labelled(label, box.element), update };
}

/** Offers sets of names under their headings, and is ready for the next as soon as one is picked. */
export function adder(label, face, pick) {
  const select = selectBox(label, pick, true).element;
  select.classList.add("adder");
  const options = (names) => names.map((name) => h("option", { value: name }, name));
  const update = (sets) =>
    refill(select, sets, () => [
      h("option", { value: "", hidden: true }, face),
      Object.entries(sets).map(
        ([label, names]) => names.length > 0 && h("optgroup", { label }, options(names)),
      ),
    ]);
  return { element: select, update };
}

export const removableChip = (name, label, onclick) =>
  h("button.chip.on", { "aria-label": label, onclick }, h("span", {}, wrappable(name)), icon("close"));

/** `turn` gets the number of the page that is wanted, or nothing for the first. */
export function pager(turn) {
  let [page, pages] = [0, 1];
  const button = (words, by) =>
    h("button.plain", { onclick: () => turn((page + by + pages) % pages || undefined) }, words);
  const place = h("span.muted");
  const element = h(".pager", { hidden: true }, button("Previous", -1), place, button("Next", 1));
  /** @param {Api.Paged} answer */
  const update = (answer) => {
    ({ page, pages } = answer);
    element.hidden = pages < 2;
    place.textContent = `${whole(page + 1)} of ${whole(pages)}`;
  };
  return { element, update };
}

export function search(field, label) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: false,
    oninput: () => change({ [field]: input.value }, true),
  });
  return {
    element: h("label.search", {}, icon("search"), input, h("kbd", {}, "/")),
    update: () => input.value !== view[field] && (input.value = view[field]),
  };
}

// By the list's name, so that Back finds a list as long as it was left.
const clicks = new Map();

/** `limit(items)` gives the first so many, and each click asks for as many again. */
export function moreButton(name, atOnce, noun, changed) {
  const onclick = () => changed(clicks.set(name, (clicks.get(name) ?? 0) + 1));
  const element = h("button.plain.more", { onclick });
  const limit = (items) => {
    const most = atOnce * (1 + (clicks.get(name) ?? 0));
    element.hidden = items.length <= most;
    element.textContent = `Show more of the ${counted(items.length, noun)}`;
    return items.slice(0, most);
  };
  return { element, limit };
}

export const selectAll = () => change({ where: {}, hide: [], only: null, off: [], solo: "" });

export function nothingSelected() {
  const button = h("button.plain", { onclick: selectAll }, "Show all runs");
  return emptyState(
    "No runs are selected",
    h("p", {}, "The filters and the ticks under Runs leave none."),
    button,
  );
}

/**
 * Keeps in `element` the reason why a tab of results is empty: that of the selection, or else `otherwise()`.
 * @param {Run[]} rows
 */
export function explainEmpty(element, rows, basis, otherwise) {
  const excluded = rows.every((row) => row.excluded) && rows.map((row) => `${row.run}: ${row.excluded}`);
  refill(element, excluded || { basis }, () => {
    if (!rows.length) return nothingSelected();
    if (!excluded) return otherwise();
    return emptyState(
      rows.length === 1 ? "This run is excluded" : `All ${rows.length} selected runs are excluded`,
      excluded.slice(0, 10).map((reason) => h("p", {}, reason)),
      h(
        "p.muted",
        {},
        "Curves and scores leave such a run out, until ",
        h("code", {}, "rollbook include"),
        ".",
      ),
      h("button.plain", { onclick: selectAll }, "Show all runs"),
    );
  });
}
