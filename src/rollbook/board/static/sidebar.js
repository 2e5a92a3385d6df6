// Which runs are shown and how they are grouped, on every tab; and how curves are drawn.

import { Feed } from "./api.js";
import { adder, checkbox, dropdown, removableChip, segmented, selectAll } from "./controls.js";
import { Parts, h, iconButton, refill, wrappable } from "./dom.js";
import { counted, naturally, number, whole } from "./format.js";
import { swatch } from "./plot.js";
import { board, freshness, groupKeys, selected, selection, solo } from "./runs.js";
import { change, changeEntry, entry, theme, toggled, view } from "./view.js";

const WEIGHTS = [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 0.9999];
const MOST_LISTED = 300;

const block = (title, ...content) => h("section.block", {}, h("h2", {}, title), content);

/** Offers the labels, then the config keys that differ, then the rest. */
function keyPicker(label, pick, withFacts = false) {
  const { element, update } = adder(label, "+ Add", pick);
  const free = (keys, taken) => keys.filter((key) => !taken.includes(key));
  const sets = (taken) => ({
    "Labels and keys that differ": free(board.overview.keys, taken),
    "Facts of a run": free(withFacts ? board.overview.facts : [], taken),
    "The same in all runs": free(Object.keys(board.overview.constants), taken),
  });
  return { element, update: (taken) => update(sets(taken)) };
}

function grouping() {
  // Any grouping that is asked for pools the settings that it does not name, unlike the study's own.
  const isUsual = (by) => String([...by, "env"]) === String(board.overview.study.by);
  const regroup = (by) => change({ by: isUsual(by) ? null : by, off: [], baseline: "" });
  const chips = new Parts(h(".chips"), (key) => ({
    element: removableChip(key, `Stop grouping by ${key}`, () => regroup(toggled(groupKeys(), key))),
  }));
  const picker = keyPicker("Group by", (key) => regroup([...groupKeys(), key]), true);
  const advice = h("p.advice");
  const update = () => {
    chips.show(groupKeys(), String);
    picker.update([...groupKeys(), "env", "tag"]);
  };
  const advise = (pooled) => {
    const offer = (key) =>
      h("button.link", { title: `Group by ${key}`, onclick: () => regroup([...groupKeys(), key]) }, key);
    refill(
      advice,
      pooled,
      () =>
        pooled.length > 0 && [
          "Runs in one group differ in ",
          pooled.map((key, index) => [index > 0 && ", ", offer(key)]),
        ],
    );
  };
  return {
    element: block("Group by", h(".chips", {}, chips.parent, picker.element), advice),
    update,
    advise,
  };
}

function filter(key) {
  const chips = new Parts(h(".chips.values"), (text) => {
    const onclick = () => changeEntry("where", key, toggled(entry("where", key), text));
    const element = h("button.chip", { title: text, onclick }, h("span", {}, wrappable(text)));
    const update = () => {
      element.setAttribute("aria-pressed", entry("where", key).includes(text));
      element.classList.toggle("on", entry("where", key).includes(text));
    };
    return { element, update };
  });
  const remove = iconButton("close", `Remove the filter on ${key}`, () =>
    changeEntry("where", key, undefined),
  );
  const update = () => {
    const texts = [...new Set([...board.rows.values()].flatMap((row) => row.values.get(key) ?? []))].sort(
      naturally,
    );
    chips.show([...new Set([...texts.slice(0, MOST_LISTED), ...entry("where", key)])], String);
  };
  return {
    element: h(
      ".filter",
      { role: "group", "aria-label": key },
      h("header", {}, h("span", {}, wrappable(key)), remove),
      chips.parent,
    ),
    update,
  };
}

function filtering() {
  const filters = new Parts(h("div"), filter);
  const picker = keyPicker("Filter by", (key) => changeEntry("where", key, []));
  const element = block("Filter", filters.parent, picker.element);
  const update = () => {
    filters.show(Object.keys(view.where), String);
    picker.update(Object.keys(view.where));
    element.hidden = Boolean(solo());
  };
  return { element, update };
}

function legendItem({ label }) {
  const element = h("button.group", {
    title: label,
    onclick: () => change({ off: toggled(view.off, label) }),
  });
  const update = (group) => {
    element.disabled = Boolean(solo());
    element.setAttribute("aria-pressed", element.disabled || !view.off.includes(label));
    refill(element, [group, theme()], () => [
      swatch(group),
      h("span.name", {}, wrappable(label)),
      h("span.muted", { title: `At most ${counted(group.seeds, "seed")} on an env` }, whole(group.seeds)),
    ]);
  };
  return { element, update };
}

/** `advise` gets the keys in which the runs of a group differ. */
function legend(advise) {
  const items = new Parts(h(".legend"), legendItem);
  const summary = h("p.advice");
  let groups = [];
  const show = () => items.show(groups.slice(0, MOST_LISTED), (group) => group.label);
  const feed = new Feed("legend", items.parent, (answer) => {
    groups = answer.groups ?? [];
    advise(answer.pooled?.slice(0, 4) ?? []);
    show();
  });
  const update = () => {
    const rows = selected();
    feed.want(selection(), freshness(rows));
    show();
    const isAll = rows.length === board.rows.size && !view.off.length;
    refill(summary, [rows.length, board.rows.size, isAll, solo()?.run], () => {
      const offer = (words, onclick) => [" · ", h("button.link", { onclick }, words)];
      if (solo()) return [`Only ${solo().run}`, offer("Back to the selection", () => change({ solo: "" }))];
      if (isAll) return `All ${counted(rows.length, "run")}`;
      return [`${whole(rows.length)} of ${counted(board.rows.size, "run")}`, offer("Show all", selectAll)];
    });
  };
  const element = block([h("span", {}, "Groups"), h("span", {}, "Seeds")], items.parent, summary);
  element.classList.add("groups");
  return { element, update };
}

function smoothing() {
  const output = h("output");
  const slider = h("input", {
    type: "range",
    min: 0,
    max: WEIGHTS.length - 1,
    "aria-label": "Smoothing",
    oninput: () => change({ smooth: WEIGHTS[slider.value] }, true),
  });
  const update = () => {
    slider.value = WEIGHTS.findLastIndex((weight) => weight <= view.smooth);
    output.textContent = view.smooth || "off";
    slider.setAttribute("aria-valuetext", output.textContent);
  };
  return { element: h(".field", {}, h("span", {}, "Smoothing"), slider, output), update };
}

function band() {
  const { element, update } = dropdown("band", "Band");
  const others = {
    std: "± std. deviation",
    sem: "± std. error",
    minmax: "Min to max",
    quartiles: "Quartiles",
    none: "None",
  };
  const interval = () => `${number(100 * board.overview.study.level)}% interval`;
  return { element, update: () => update(Object.entries({ ci: interval(), ...others })) };
}

export function sidebar() {
  const x = segmented("x", "X axis", { step: "Step", time: "Wall time", episode: "Episode" });
  const superseded = checkbox("superseded", "Superseded stretches");
  const onTabs = new Map([
    [segmented("show", "Lines", { mean: "Mean", both: "Both", seeds: "Seeds" }), ["curves"]],
    [x, ["curves", "episodes"]],
    [band(), ["curves"]],
    [smoothing(), ["curves"]],
    [checkbox("wholeRange", "Far values too"), ["episodes"]],
    [checkbox("spikes", "Mark spikes"), ["curves"]],
    [superseded, ["curves", "media"]],
  ]);
  const display = block(
    "Display",
    [...onTabs.keys()].map((control) => control.element),
  );
  const groups = grouping();
  const parts = [groups, filtering(), legend(groups.advise)];
  const update = () => {
    for (const part of [...parts, ...onTabs.keys()]) part.update();
    for (const [control, tabs] of onTabs) control.element.hidden = !tabs.includes(view.tab);
    display.hidden = [...onTabs.keys()].every((control) => control.element.hidden);
    superseded.input.disabled = view.tab === "curves" && view.x === "episode";
    superseded.element.title = superseded.input.disabled
      ? "Superseded episodes have no number; choose step or wall time"
      : "What a restore or rewind went back over";
  };
  // On a narrow screen only the legend shows, until this is pressed.
  const onclick = () => opener.setAttribute("aria-expanded", opener.getAttribute("aria-expanded") !== "true");
  const opener = h("button.link.opener", { "aria-expanded": false, onclick }, "Group, filter and display");
  const blocks = [...parts.map((part) => part.element), display];
  return {
    element: h("aside", { "aria-label": "Selection and display", tabIndex: -1 }, opener, blocks),
    update,
  };
}
