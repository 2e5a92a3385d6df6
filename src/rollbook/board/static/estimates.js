// Tables of values with intervals, in the digits that the analysis gave them.

import { Feed } from "./api.js";
import { dropdown, explainEmpty, metricPicker } from "./controls.js";
import { emptyState, h, table, wrappable } from "./dom.js";
import { counted } from "./format.js";
import { colour, swatch } from "./plot.js";
import { board, freshness, metricsOf, selected, selection } from "./runs.js";
import { view } from "./view.js";

export const STATISTICS = {
  iqm: "Interquartile mean",
  mean: "Mean",
  median: "Median",
  optimality_gap: "Optimality gap (lower is better)",
};
const SCALES = {
  "": "Automatic",
  minmax: "Min–max in each env",
  "atari-human": "Atari human",
  none: "Raw scores",
};

/** The choice of a score. `update` shows what the server says is in force. */
function scoreControls() {
  // A direction belongs to its metric.
  const metric = metricPicker("score", "Metric", { better: "" });
  const [how, scale] = [dropdown("how", "Score"), dropdown("scale", "Scale", SCALES)];
  const better = dropdown("better", "Better is", { higher: "Higher", lower: "Lower" });
  /** @param {Partial<Api.Scoring>} answer */
  const update = (metrics, answer) => {
    metric.update(metrics, answer?.metric);
    const asked = view.how || answer?.how || board.overview.hows[0][0];
    const { hows } = board.overview;
    how.update(hows.some(([name]) => name === asked) ? hows : [...hows, asked], asked);
    better.update(undefined, answer?.better ?? (view.better || "higher"));
    scale.update(undefined, view.scale || (answer?.normalize in SCALES ? answer.normalize : ""));
  };
  return { controls: [metric, how, better, scale], update };
}

/**
 * A tab with one answer about the chosen score. `draw` gets that, or null until it has come.
 * @template {"compare" | "sweep"} Route
 * @param {Route} route
 * @param {(answer: Answer<Route>) => void} draw
 */
export function scoredTab(route, controls, body, draw, question = () => ({})) {
  const [score, notice] = [scoreControls(), h("div")];
  const toolbar = h(
    ".toolbar",
    {},
    [...score.controls, ...controls].map(({ element }) => element),
  );
  let answer = null;
  const feed = new Feed(route, body, (received) => {
    answer = received;
    update();
  });
  function update() {
    const rows = selected();
    const metrics = metricsOf(rows);
    toolbar.hidden = body.hidden = !metrics.length;
    explainEmpty(notice, rows, body.hidden, () => body.hidden && emptyState("Nothing has been logged yet"));
    if (body.hidden) return;
    score.update(metrics, answer);
    feed.want({ ...question(), ...selection() }, freshness(rows));
    draw(answer);
  }
  return { element: h("div", {}, toolbar, body, notice), update, dispose: () => feed.stop() };
}

export const span = ({ texts }) => texts.slice(1).join(" to ") || "no interval";

/**
 * A bar from low to high with a tick at the value, and the same in figures.
 * @param {Api.Estimate} one
 */
export function estimate(group, one, range, reference = null) {
  const [from, to] = range;
  const at = (place) => (to > from ? (100 * (Math.min(Math.max(place, from), to) - from)) / (to - from) : 50);
  const [left, width] = [at(one.low), at(one.high) - at(one.low)].map((share) => `${share}%`);
  const track = h(".track", { "aria-hidden": "true" }, [
    reference !== null && h("span.reference", { style: { left: `${at(reference)}%` } }),
    one.low !== null && h("span.reach", { style: { left, width, background: colour(group.colour, 0.5) } }),
    one.value !== null && h("span.point", { style: { left: `${at(one.value)}%` } }),
  ]);
  return h("td.estimate", {}, track, h("b", {}, one.texts[0]), h("span.muted", {}, span(one)));
}

export function reachOf(rows) {
  const places = rows.flatMap(({ value, low, high }) => [value, low, high]).filter((place) => place != null);
  return [Math.min(...places), Math.max(...places)];
}

export const groupCell = (group) => h("th", { scope: "row" }, swatch(group), wrappable(group.label));

export function card(title, remark, names, rows) {
  return h(
    "section.card",
    { "aria-label": title },
    h("header", {}, h("h3", { "aria-level": 2 }, h("span", {}, wrappable(title)))),
    h(".body", { tabIndex: 0 }, h("p.muted", {}, remark), table("table.list.estimates", names, rows)),
  );
}

/** @param {Api.Notices} answer */
export function findingsNotice({ findings }) {
  const items = findings.map(({ code, message }) => h("li", { "data-code": code }, message));
  const summary = h("summary", {}, counted(items.length, "finding"));
  return items.length > 0 && h("details.notice", { open: items.length <= 2 }, summary, h("ul", {}, items));
}
