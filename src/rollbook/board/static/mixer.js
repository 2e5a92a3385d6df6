// The menu of a panel in which further metrics are added to it, or one becomes its x axis.

import { labelled, removableChip, selectBox } from "./controls.js";
import { h, icon, menu, refill } from "./dom.js";
import { changeEntry, entry, toggled } from "./view.js";

// There are no more kinds of line.
const MOST_METRICS = 4;

/** The choices hold for the metric under `key` on every env. `offered()` gives the others there are. */
export function mixer(key, offered) {
  const body = h(".popup.mixer");
  const element = menu("Metrics and x axis", icon("plus"), body);
  const toggle = (name) => {
    const names = toggled(entry("also", key) ?? [], name);
    changeEntry("also", key, names.length ? names : undefined);
  };
  const picker = (label, none, names, value, pick) => {
    const box = selectBox(label, pick, value === null);
    box.update([["", none], ...names], value ?? "");
    return labelled(label, box.element);
  };
  // Only while it is open, as a hundred panels with a hundred metrics each would slow the page.
  const update = () => {
    if (!element.open) return;
    const [names, also, against] = [offered(), entry("also", key) ?? [], entry("against", key)];
    const chip = (name) => removableChip(name, `Remove ${name}`, () => toggle(name));
    const free = names.filter((name) => !also.includes(name));
    refill(body, [names, also, against], () => [
      also.length > 0 && h(".chips", {}, also.map(chip)),
      also.length < MOST_METRICS - 1 && picker("Add a metric", "Choose…", free, null, toggle),
      picker("Metric as x", "None", [...new Set([...names, against])].filter(Boolean), against, (name) =>
        changeEntry("against", key, name || undefined),
      ),
    ]);
  };
  element.addEventListener("toggle", update);
  return { element, update };
}
