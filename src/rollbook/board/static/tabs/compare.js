// The selected groups side by side: aggregates, the probability of improvement, and each env's score.

import { Feed } from "../api.js";
import { dropdown, nothingSelected } from "../controls.js";
import { emptyState, h, refill } from "../dom.js";
import { counted, interval, naturally, number } from "../format.js";
import { colour, swatch } from "../plot.js";
import { freshness, metricsOf, selected, selection } from "../runs.js";
import { theme, view } from "../view.js";

const STATISTICS = {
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
const SCALE_WORDS = {
  minmax: "scaled from the worst to the best seed in each env",
  "atari-human": "human-normalised",
  none: "not normalised",
};

/** A bar from low to high with a tick at the value, and the same in figures. */
function estimate(group, { value, low, high }, [from, to], reference) {
  const at = (place) => (to > from ? (100 * (Math.min(Math.max(place, from), to) - from)) / (to - from) : 50);
  const track = h(".track", { "aria-hidden": "true" }, [
    reference !== undefined && h("span.reference", { style: { left: `${at(reference)}%` } }),
    low !== null &&
      h("span.reach", {
        style: {
          left: `${at(low)}%`,
          width: `${at(high) - at(low)}%`,
          background: colour(group.colour, 0.5),
        },
      }),
    h("span.point", { style: { left: `${at(value)}%` } }),
  ]);
  return h(
    "td.estimate",
    {},
    track,
    h("b", {}, number(value, 3)),
    h("span.muted", {}, interval(low, high, 3) || "no interval"),
  );
}

const groupCell = (group) => h("th", { scope: "row", title: group.label }, swatch(group), group.label);

function card(title, remark, names, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      names.map((name) => h("th", {}, name)),
    ),
  );
  const table = h(
    "table.list.estimates",
    {},
    head,
    h(
      "tbody",
      {},
      rows.map((cells) => h("tr", {}, cells)),
    ),
  );
  return h(
    "section.card",
    { "aria-label": title },
    h("header", {}, h("h3", {}, title)),
    h(".body", {}, h("p.muted", {}, remark), table),
  );
}

function reachOf(rows) {
  const places = rows.flatMap(({ value, low, high }) => [value, low, high]).filter((place) => place !== null);
  return [Math.min(...places), Math.max(...places)];
}

function aggregates(answer) {
  // On one env the median of the envs is the mean, and a raw score has no optimum at 1.
  const isTelling = (name) =>
    !(name === "median" && answer.envs.length === 1) &&
    !(name === "optimality_gap" && answer.scale === "none");
  const names = Object.keys(STATISTICS).filter(isTelling);
  const of = (name) => answer.aggregates.filter((row) => row.statistic === name);
  const cell = (group, name) =>
    estimate(
      group,
      of(name).find((row) => row.algo === group.label),
      reachOf(of(name)),
    );
  const seeds = (group) =>
    h("td.muted", {}, String(of("mean").find((row) => row.algo === group.label).seeds));
  const remark = `The ${answer.definition}, ${SCALE_WORDS[answer.scale]}, over ${counted(answer.envs.length, "env")}. Bars are 95% calibrated bootstrap intervals over seeds.`;
  const rows = answer.groups.map((group) => [
    groupCell(group),
    names.map((name) => cell(group, name)),
    seeds(group),
  ]);
  return card("Aggregates", remark, ["Group", ...names.map((name) => STATISTICS[name]), "Seeds"], rows);
}

function improvements(answer) {
  const verdict = ({ low, high }) =>
    low === null ? "" : low > 0.5 ? "scores higher" : high < 0.5 ? "scores lower" : "not distinguishable";
  const rows = answer.improvements.map((one) => {
    const group = answer.groups.find(({ label }) => label === one.a);
    return [groupCell(group), estimate(group, one, [0, 1], 0.5), h("td", {}, verdict(one))];
  });
  const remark = `The chance that one of the group's seeds scores above one of ${answer.baseline} on an env picked at random; the line marks 0.5. Each interval stands alone, with no correction for the number of groups.`;
  return (
    rows.length > 0 &&
    card(`Improvement over ${answer.baseline}`, remark, ["Group", "Probability", "At 95%"], rows)
  );
}

function scores(answer) {
  const envs = [...new Set(answer.scores.map((row) => row.env))].sort(naturally);
  const cell = (group, env) => {
    const row = answer.scores.find((own) => own.env === env && own.algo === group.label);
    return h(
      "td.score",
      {},
      row && [
        h("b", {}, number(row.score)),
        h("span.muted", {}, `${interval(row.low, row.high, 3) || "no interval"} · n=${row.n}`),
      ],
    );
  };
  const rows = envs.map((env) => [
    h("th", { scope: "row" }, env),
    answer.groups.map((group) => cell(group, env)),
  ]);
  return card(
    "Scores by env",
    "Raw means with 95% Student t intervals.",
    ["Env", ...answer.groups.map((group) => [swatch(group), group.label])],
    rows,
  );
}

function results(answer) {
  if (answer.error) return emptyState("These runs cannot be compared", h("p", {}, answer.error));
  const count = counted(answer.warnings.length, "warning");
  const warnings = h(
    "details.notice",
    { open: answer.warnings.length <= 2 },
    h("summary", {}, count),
    h(
      "ul",
      {},
      answer.warnings.map((text) => h("li", {}, text)),
    ),
  );
  return [answer.warnings.length > 0 && warnings, aggregates(answer), improvements(answer), scores(answer)];
}

export function compareTab() {
  const metric = dropdown("score", "Metric");
  const baseline = dropdown("baseline", "Baseline");
  const fixed = [
    dropdown("how", "Score", {
      final: "Final 10%",
      last: "Last step",
      best: "Best step",
      auc: "Area under curve",
    }),
    dropdown("scale", "Scale", SCALES),
  ];
  const toolbar = h(
    ".toolbar",
    {},
    [metric, ...fixed, baseline].map((control) => control.element),
  );
  const body = h(".stack");
  let answer = null;
  const feed = new Feed(body, (received) => update((answer = received)));

  function update() {
    const rows = selected();
    const names = [...new Set(metricsOf(rows).map(({ name }) => name))];
    const name = names.includes(view.score) ? view.score : names[0];
    const labels = answer?.groups?.map(({ label }) => [label, label]) ?? [];
    toolbar.hidden = !names.length;
    baseline.element.hidden = labels.length < 2;
    metric.update(
      names.map((own) => [own, own]),
      name,
    );
    baseline.update(
      labels,
      labels.some(([label]) => label === view.baseline) ? view.baseline : answer?.baseline,
    );
    fixed.forEach((control) => control.update());
    if (!names.length)
      return refill(body, rows.length > 0, () =>
        rows.length ? emptyState("Nothing has been logged yet") : nothingSelected(),
      );
    feed.want(
      "compare",
      { metric: name, how: view.how, scale: view.scale, baseline: view.baseline || null, ...selection() },
      freshness(rows),
    );
    refill(body, [answer, theme()], () =>
      answer ? results(answer) : h("p.muted", {}, "Resampling the seeds…"),
    );
  }
  return { element: h("div", {}, toolbar, body), update, dispose: () => feed.stop() };
}
