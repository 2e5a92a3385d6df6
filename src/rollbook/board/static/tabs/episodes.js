// How returns are distributed along training: for each env and group, a heat map with the median and deciles.

import { Feed } from "../api.js";
import { dropdown, nothingSelected } from "../controls.js";
import { Parts, emptyState, h, refill, warningsMenu, whileNear } from "../dom.js";
import { axisName, compact, counted, duration, number, whole } from "../format.js";
import {
  CONFIG,
  colour,
  explainOnHover,
  layout,
  plotly,
  swatch,
  token,
  whenResized,
  xAxis,
  yAxis,
} from "../plot.js";
import { freshness, isReturn, metricsOf, selected, selection } from "../runs.js";
import { theme, view } from "../view.js";

const ends = (edges) => [edges[0], edges.at(-1)];
const cellAt = (edges, place) =>
  Math.min(
    Math.max(
      edges.findLastIndex((edge) => edge <= place),
      0,
    ),
    edges.length - 2,
  );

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
  const row = (name, value) => h("tr", {}, h("td", {}, name), h("td.value", {}, value));
  return [
    h(
      "strong",
      {},
      `${axisName(axis, clock)} ${between(group.x_edges, column, axis === "time" ? duration : whole)}`,
    ),
    h("table", {}, [
      ["90th percentile", "median", "10th percentile"].map((name, index) =>
        row(name, number(group.quantiles[2 - index][column])),
      ),
      row(
        `share from ${between(group.value_edges, level, number)}`,
        `${number(100 * group.shares[level][column], 3)}%`,
      ),
      row("values", whole(group.counts[column])),
    ]),
  ];
}

function heatMap() {
  const [plot, heading, caption] = [h(".plot", { role: "img" }), h("h3"), h("footer")];
  let item;
  let drawn = {};
  async function draw() {
    const Plotly = await plotly;
    const settings = `${theme()} ${plot.clientWidth}`;
    if (!plot.isConnected || (drawn.group === item.group && drawn.settings === settings)) return;
    drawn = { group: item.group, settings };
    const axes = {
      xaxis: { ...xAxis(item.x, item.range), fixedrange: true },
      yaxis: { ...yAxis(ends(item.group.value_edges)), fixedrange: true },
    };
    await Plotly.react(plot, traces(item.group), layout(plot, axes), CONFIG);
  }
  explainOnHover(plot, (x, y) => describe(item, x, y));
  const endResizing = whenResized(plot, draw);
  const update = (next) => {
    const { group } = (item = next);
    refill(heading, [group.colour, group.dash, theme()], () => [swatch(group), h("span", {}, group.label)]);
    plot.setAttribute("aria-label", `The distribution of ${group.label} along training`);
    const count = group.counts.reduce((sum, own) => sum + own, 0);
    caption.textContent = `${axisName(item.x, item.clock)} · ${compact(count)} values from ${counted(group.seeds, "seed")}`;
    draw();
  };
  const dispose = () => {
    endResizing();
    window.Plotly?.purge(plot);
  };
  return {
    element: h("article.card.panel", {}, h("header", {}, heading), h(".stage", {}, plot), caption),
    update,
    dispose,
  };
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
  let [item, answer, isNear] = [null, { groups: [] }, false];
  const show = () => {
    const groups = answer.groups ?? [];
    const range = [
      Math.min(...groups.map((group) => group.x_edges[0])),
      Math.max(...groups.map((group) => group.x_edges.at(-1))),
    ];
    maps.show(groups.map((group) => ({ key: group.label, group, range, x: answer.x, clock: answer.clock })));
  };
  const feed = new Feed(element, (received) => {
    answer = { ...received, x: view.x };
    message.textContent = answer.error ?? (answer.groups.length ? "" : "No values to show.");
    warnings.update(answer.warnings ?? []);
    show();
  });
  const update = (next) => {
    item = next;
    if (!isNear) return;
    feed.want(
      "episodes",
      { metric: item.name, clock: item.clock, env, x: view.x, ...selection() },
      freshness(item.rows),
    );
    show();
  };
  const endWatching = whileNear(element, (near) => update(item, (isNear = near)));
  return { element, update, dispose: () => [endWatching(), feed.stop(), maps.dispose()] };
}

export function episodesTab() {
  const picker = dropdown("returns", "Distribution of");
  const sections = new Parts(h("div"), envSection);
  const notice = h("div");
  const key = h(
    "span.muted.last",
    {},
    "Shade: share of episodes, each seed weighing the same. Lines: median, 10th and 90th percentile.",
  );
  const toolbar = h(".toolbar", {}, picker.element, key);
  const update = () => {
    const rows = selected();
    const all = metricsOf(rows);
    // Other tools log each episode as a scalar, so those are offered too.
    const metrics = [
      ...all.filter((metric) => metric.ofEpisodes),
      ...all.filter((metric) => !metric.ofEpisodes),
    ];
    const chosen =
      metrics.find(({ name }) => name === view.returns) ??
      metrics.find(({ name }) => name === "train/return") ??
      metrics.find(isReturn) ??
      metrics[0];
    toolbar.hidden = !chosen;
    picker.update(
      [...new Set(metrics.map(({ name }) => name))].map((name) => [name, name]),
      chosen?.name,
    );
    sections.show(
      [...(chosen?.envs ?? [])].map(([env, own]) => ({
        key: env,
        env,
        rows: own,
        name: chosen.name,
        clock: chosen.clock,
      })),
    );
    const advice = h(
      "p",
      {},
      "Record them with ",
      h("code", {}, "run.log_episodes(returns, lengths, step)"),
      ".",
    );
    refill(
      notice,
      [rows.length > 0, !chosen],
      () => !chosen && (rows.length ? emptyState("No episodes yet", advice) : nothingSelected()),
    );
  };
  return {
    element: h("div", {}, toolbar, sections.parent, notice),
    update,
    dispose: () => sections.dispose(),
  };
}
