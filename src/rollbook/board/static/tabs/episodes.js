// How returns are distributed along training: for each env and group, a heat map with the median and deciles.

import { Feed } from "../api.js";
import { chartCard } from "../chart.js";
import { explainEmpty, metricPicker } from "../controls.js";
import { Parts, emptyState, h, messagesOf, refill, warningsMenu, whileNear, wrappable } from "../dom.js";
import { axisName, compact, counted, digitsFor, duration, interval, number, whole } from "../format.js";
import { colour, explainOnHover, swatch, token, xAxis, yAxis } from "../plot.js";
import { freshness, isReturn, metricsOf, selected, selection } from "../runs.js";
import { theme, view } from "../view.js";

const NO_EPISODES =
  "are logged values, not recorded episodes. If each is a mean over episodes, their spread and any second peak are hidden.";

const nounOf = (group) => (group.of_episodes ? "episodes" : "logged values");
const ends = (edges) => [edges[0], edges.at(-1)];
const cellAt = (edges, place) => edges.slice(1, -1).filter((edge) => edge <= place).length;

/** @param {Api.HeatMap} group */
function traces(group) {
  const x = group.x_edges.slice(1).map((edge, index) => (edge + group.x_edges[index]) / 2);
  // The root keeps a rare outcome visible beside a common one.
  const z = group.shares.map((level) => level.map((share) => (share ? Math.sqrt(share) : null)));
  const colorscale = [
    [0, colour(group.colour, 0.04)],
    [1, colour(group.colour, 1)],
  ];
  const quantile = (y, index) => ({
    x,
    y,
    mode: x.length > 1 ? "lines" : "markers",
    connectgaps: true,
    marker: { color: token("text") },
    line: { color: token("text"), width: index === 1 ? 1.8 : 1, dash: index === 1 ? "solid" : "2px,3px" },
  });
  return [
    {
      type: "heatmap",
      x: group.x_edges,
      y: group.value_edges,
      z,
      zmin: 0,
      zmax: 0.8,
      colorscale,
      showscale: false,
    },
    ...group.quantiles.map(quantile),
  ];
}

function describe({ group, x: axis, clock }, x, y) {
  const [column, level] = [cellAt(group.x_edges, x), cellAt(group.value_edges, y)];
  if (!group.counts[column]) return null;
  const between = (edges, index, format) => `${format(edges[index])} to ${format(edges[index + 1])}`;
  const levels = /** @type {const} */ ([group.value_edges[level], group.value_edges[level + 1]]);
  const row = (name, value) => h("tr", {}, h("td", {}, name), h("td.value", {}, value));
  return [
    h(
      "strong",
      {},
      `${axisName(axis, clock)} ${between(group.x_edges, column, axis === "time" ? duration : whole)}`,
    ),
    h("table", {}, [
      ["90th percentile", "median", "10th percentile"].map((name, index) =>
        row(name, number(group.quantiles[2 - index][column], digitsFor(...levels))),
      ),
      row(`share from ${interval(...levels)}`, `${number(100 * group.shares[level][column], 3)}%`),
      row(nounOf(group), whole(group.counts[column])),
    ]),
  ];
}

function heatMap() {
  const { element, plot, heading, caption, show, dispose } = chartCard();
  let item;
  explainOnHover(plot, (x, y) => describe(item, x, y));
  const update = (next) => {
    const { group } = (item = next);
    refill(heading, [group.colour, group.dash, theme()], () => [
      swatch(group),
      h("span", {}, wrappable(group.label)),
    ]);
    plot.setAttribute("aria-label", `The distribution of ${group.label} along training`);
    const count = group.counts.reduce((sum, own) => sum + own, 0);
    caption.textContent = `${axisName(item.x, item.clock)} · ${compact(count)} ${nounOf(group)} from ${counted(group.seeds, "seed")}`;
    if (group.beyond) caption.textContent += ` · ${whole(group.beyond)} off the axis`;
    const axes = () => ({ xaxis: xAxis(item.x, item.range), yaxis: yAxis(ends(group.value_edges)) });
    show(group, () => ({ data: traces(group), axes: axes() }));
  };
  return { element, update, dispose };
}

function envSection({ env }) {
  const [maps, warnings, message] = [
    new Parts(h(".grid.small.reserved"), heatMap),
    warningsMenu(),
    h("p.muted"),
  ];
  const element = h(
    "section.metrics",
    { "data-env": env },
    h("h2.titled", {}, h("span", {}, env), warnings.element),
    message,
    maps.parent,
  );
  /** @type {Partial<Answer<"episodes">> & {x?: string}} */
  let answer = {};
  const show = () => {
    const groups = answer.groups ?? [];
    const range = [
      Math.min(...groups.map((group) => group.x_edges[0])),
      Math.max(...groups.map((group) => group.x_edges.at(-1))),
    ];
    maps.show(groups.map((group) => ({ key: group.label, group, range, x: answer.x, clock: answer.clock })));
  };
  const feed = new Feed("episodes", element, (received) => {
    answer = { ...received, x: view.x };
    const logged = answer.groups?.filter((group) => !group.of_episodes) ?? [];
    const caveat = logged.length
      ? `${logged.length < answer.groups.length ? "Some of these" : "These"} ${NO_EPISODES}`
      : "";
    message.textContent = answer.error ?? (answer.groups.length ? caveat : "No values to show.");
    warnings.update(messagesOf(answer));
    show();
  });
  const { update, dispose } = whileNear(element, ({ name }) => {
    const question = { metric: name, env, x: view.x, whole_range: view.wholeRange, ...selection() };
    feed.want(question, freshness(selected().filter((row) => row.env === env)));
    show();
  });
  return { element, update, dispose: () => [dispose(), feed.stop(), maps.dispose()] };
}

export function episodesTab() {
  const picker = metricPicker("returns", "Distribution of");
  const sections = new Parts(h("div"), envSection);
  const notice = h("div");
  const key = h(
    "span.muted.last",
    {},
    "Shade: share at each level, each seed weighing the same. Lines: median, 10th and 90th percentile.",
  );
  const toolbar = h(".toolbar", {}, picker.element, key);
  const update = () => {
    const rows = selected();
    const metrics = metricsOf(rows);
    // A mean over episodes hides how they are spread, so a return with raw episodes goes first.
    const isRaw = (metric) =>
      isReturn(metric) &&
      rows.some((row) => row.metrics.some(([name, , raw]) => raw && name === metric.name));
    const usual = metrics[0]?.name === "" ? "" : metrics.find(isRaw)?.name;
    const name = picker.update(
      metrics,
      metrics.some((one) => one.name && one.name === view.returns) ? view.returns : usual,
    );
    const isEmpty = (toolbar.hidden = !metrics.length);
    const envs = metrics.flatMap((metric) => (metric.name === name ? [...metric.envs.keys()] : []));
    sections.show(envs.map((env) => ({ key: env, env, name })));
    const advice = h(
      "p",
      {},
      "Record them with ",
      h("code", {}, "run.log_episodes(returns, lengths, step)"),
      ".",
    );
    explainEmpty(notice, rows, isEmpty, () => isEmpty && emptyState("No episodes yet", advice));
  };
  return {
    element: h("div", {}, toolbar, sections.parent, notice),
    update,
    dispose: () => sections.dispose(),
  };
}
