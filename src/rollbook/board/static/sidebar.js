// Which runs are shown and how they are grouped, on every tab; and how curves are drawn.

import { Feed } from "./api.js";
import { checkbox, dropdown, segmented, selectAll } from "./controls.js";
import { Parts, h, icon, iconButton, refill } from "./dom.js";
import { counted, naturally, whole } from "./format.js";
import { swatch } from "./plot.js";
import { board, freshness, groupKeys, selected, selection } from "./runs.js";
import { change, changeEntry, entry, theme, toggled, view } from "./view.js";

const WEIGHTS = [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 0.9999];
const MOST_LISTED = 300;

const block = (title, ...content) => h("section.block", {}, h("h2", {}, title), content);

/** Offers the labels, then the config keys that differ, then the rest. */
function keyPicker(label, face, pick) {
  const select = h("select.adder", { "aria-label": label, onchange: () => pick(select.value) });
  const update = (taken) => {
    const free = (keys) => keys.filter((key) => !taken.includes(key));
    const sets = {
      "Labels and keys that differ": free(board.overview.keys),
      "The same in all runs": free(Object.keys(board.overview.constants)),
    };
    refill(select, sets, () => [
      h("option", { value: "", hidden: true }, face),
      Object.entries(sets).map(
        ([name, keys]) =>
          keys.length > 0 &&
          h(
            "optgroup",
            { label: name },
            keys.map((key) => h("option", { value: key }, key)),
          ),
      ),
    ]);
  };
  return { element: select, update };
}

function grouping() {
  const regroup = (by) => change({ by, off: [], baseline: "" });
  const chips = new Parts(h(".chips"), (key) => {
    const onclick = () => regroup(toggled(groupKeys(), key));
    return {
      element: h(
        "button.chip.on",
        { "aria-label": `Stop grouping by ${key}`, onclick },
        h("span", {}, key),
        icon("close"),
      ),
    };
  });
  const picker = keyPicker("Group by", "+ Add", (key) => regroup([...groupKeys(), key]));
  const advice = h("p.advice");
  const update = () => {
    chips.show(groupKeys(), String);
    picker.update([...groupKeys(), "env", "tag"]);
    const isSettled = (key) =>
      groupKeys().includes(key) || groupKeys().includes("run") || entry("where", key)?.length === 1;
    const pooled = board.overview.pooled.filter((key) => !isSettled(key)).slice(0, 4);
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
  return { element: block("Group by", h(".chips", {}, chips.parent, picker.element), advice), update };
}

function filter(key) {
  const chips = new Parts(h(".chips.values"), (text) => {
    const onclick = () => changeEntry("where", key, toggled(entry("where", key), text));
    const element = h("button.chip", { title: text, onclick }, h("span", {}, text));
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
      h("header", {}, h("span", {}, key), remove),
      chips.parent,
    ),
    update,
  };
}

function filtering() {
  const filters = new Parts(h("div"), filter);
  const picker = keyPicker("Filter by", "+ Add", (key) => changeEntry("where", key, []));
  const update = () => {
    filters.show(Object.keys(view.where), String);
    picker.update(Object.keys(view.where));
  };
  return { element: block("Filter", filters.parent, picker.element), update };
}

function legendItem({ label }) {
  const element = h("button.group", {
    title: label,
    onclick: () => change({ off: toggled(view.off, label) }),
  });
  const update = (group) => {
    element.setAttribute("aria-pressed", !view.off.includes(label));
    refill(element, [group, theme()], () => [
      swatch(group),
      h("span.name", {}, label),
      h("span.muted", { title: counted(group.seeds, "seed") }, whole(group.seeds)),
    ]);
  };
  return { element, update };
}

function legend() {
  const items = new Parts(h(".legend"), legendItem);
  const summary = h("p.advice");
  let groups = [];
  const show = () => items.show(groups.slice(0, MOST_LISTED), (group) => group.label);
  const feed = new Feed(items.parent, (answer) => {
    groups = answer.groups ?? [];
    show();
  });
  const update = () => {
    const rows = selected();
    const shapes = groupKeys().includes("status") || "status" in view.where ? freshness(rows) : "";
    feed.want("legend", { ...selection(), off: null }, `${board.overviews} ${shapes}`);
    show();
    const isAll = rows.length === board.rows.size && !view.off.length;
    refill(summary, [rows.length, board.rows.size, isAll], () =>
      isAll
        ? `All ${counted(rows.length, "run")}`
        : [
            `${whole(rows.length)} of ${counted(board.rows.size, "run")} · `,
            h("button.link", { onclick: selectAll }, "Show all"),
          ],
    );
  };
  return { element: block([h("span", {}, "Groups"), h("span", {}, "Seeds")], items.parent, summary), update };
}

function smoothing() {
  const output = h("output");
  const slider = h("input", {
    type: "range",
    min: 0,
    max: WEIGHTS.length - 1,
    "aria-label": "Smoothing",
    oninput: () => change({ smooth: WEIGHTS[slider.value] }),
  });
  const update = () => {
    slider.value = WEIGHTS.findLastIndex((weight) => weight <= view.smooth);
    output.textContent = view.smooth || "off";
    slider.setAttribute("aria-valuetext", output.textContent);
  };
  return { element: h(".field", {}, h("span", {}, "Smoothing"), slider, output), update };
}

export function sidebar() {
  const x = segmented("x", "X axis", { step: "Step", time: "Wall time", episode: "Episode" });
  const superseded = checkbox("superseded", "Superseded stretches");
  const onTabs = new Map([
    [segmented("show", "Lines", { mean: "Mean", both: "Both", seeds: "Seeds" }), ["curves"]],
    [x, ["curves", "episodes"]],
    [
      dropdown("band", "Band", {
        ci: "95% interval",
        std: "± std. deviation",
        sem: "± std. error",
        minmax: "Min to max",
      }),
      ["curves"],
    ],
    [smoothing(), ["curves"]],
    [checkbox("log", "Log scale"), ["curves"]],
    [checkbox("spikes", "Mark spikes"), ["curves"]],
    [superseded, ["curves", "media"]],
  ]);
  const display = block(
    "Display",
    [...onTabs.keys()].map((control) => control.element),
  );
  const parts = [grouping(), filtering(), legend()];
  const update = () => {
    for (const part of [...parts, ...onTabs.keys()]) part.update();
    for (const [control, tabs] of onTabs) control.element.hidden = !tabs.includes(view.tab);
    display.hidden = [...onTabs.keys()].every((control) => control.element.hidden);
    superseded.input.disabled = view.tab === "curves" && view.x === "episode";
    superseded.element.title = superseded.input.disabled
      ? "Superseded episodes have no number; choose step or wall time"
      : "What a restore or rewind went back over";
  };
  return {
    element: h(
      "aside",
      { "aria-label": "Selection and display" },
      parts.map((part) => part.element),
      display,
    ),
    update,
  };
}
