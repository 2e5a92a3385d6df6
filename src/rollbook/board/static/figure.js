// Turns the server's answer for a panel of curves into plotly's traces and axes.

import { DASHES, asLabel, colour, token, xAxis, yAxis } from "./plot.js";

const DOTS_UP_TO = 30;
// With two or three seeds an interval can dwarf the curves, so it widens the axis by only this share.
const BAND_SHARE = 0.75;
// Values that are closer than this share of their size differ only by rounding.
const ROUNDING = 1e-12;
// Beside a metric that is this many times larger, another would lie flat.
const SIZE_RATIO = 10;

const differ = (low, high) => high - low > ROUNDING * Math.max(Math.abs(low), Math.abs(high));

function extent(lists, keep = (_value) => true) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (value !== null && keep(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  return [low, high];
}

/** @param {number[]} range */
function padded([low, high], share, least) {
  if (low > high) return [0, 1];
  const margin = differ(low, high) ? high * share - low * share : least;
  return [low - margin, high + margin];
}

const everything = (answer) => [...answer.means, ...answer.lines, ...answer.spikes, ...answer.superseded];

/** A line's values within the range, and those with which it crosses the range's ends. */
function within(x, values, range) {
  const [from, to] = range;
  const crossing = (edge) => {
    const after = x.findIndex((own) => own > edge);
    if (after < 1 || values[after - 1] === null || values[after] === null) return null;
    const share = (edge - x[after - 1]) / (x[after] - x[after - 1]);
    return values[after - 1] * (1 - share) + values[after] * share;
  };
  const inside = values.filter((_, index) => x[index] >= from && x[index] <= to);
  return [...inside, crossing(from), crossing(to)].filter((value) => value !== null);
}

/**
 * The values of all the lines that are drawn in a range of x.
 * @param {Api.Curves} answer
 */
export const valuesIn = (answer, range = [-Infinity, Infinity]) =>
  everything(answer).flatMap((line) => within(line.x, line.value, range));

/** @param {Api.Curves} answer */
function valueRange(answer, xRange, log) {
  const inside = (line, name) => (line[name] ? within(line.x, line[name], xRange) : []);
  const scaled = (lists) =>
    log
      ? extent(lists, (value) => value > 0).map((end) => (Number.isFinite(end) ? Math.log10(end) : end))
      : extent(lists);
  let [low, high] = scaled(
    everything(answer).flatMap((line) => [inside(line, "value"), inside(line, "raw")]),
  );
  if (low > high) [low, high] = scaled(everything(answer).map((line) => line.value));
  const [bandLow, bandHigh] = scaled(
    answer.means.flatMap((mean) => [inside(mean, "low"), inside(mean, "high")]),
  );
  const reach = differ(low, high) ? (high - low) * BAND_SHARE : Infinity;
  const range = [
    Math.max(Math.min(low, bandLow), low - reach),
    Math.min(Math.max(high, bandHigh), high + reach),
  ];
  return padded(range, 0.06, log ? 0.5 : Math.abs(low) * 0.1 || 1);
}

/** A closed outline for each stretch that has an interval. */
function band(mean, floor) {
  const [x, y] = [[], []];
  let stretch = [];
  for (let index = 0; index <= mean.x.length; index++) {
    if (mean.low[index] != null && mean.high[index] != null) stretch.push(index);
    else if (stretch.length) {
      const back = [...stretch].reverse();
      x.push(...stretch.map((at) => mean.x[at]), ...back.map((at) => mean.x[at]), null);
      y.push(
        ...stretch.map((at) => Math.max(mean.high[at], floor)),
        ...back.map((at) => Math.max(mean.low[at], floor)),
        null,
      );
      stretch = [];
    }
  }
  return { meta: "band", x, y, mode: "none", fill: "toself", fillcolor: colour(mean.colour, 0.16) };
}

/** Bars for the intervals that have no neighbour to make a band with, as that of a single evaluation. */
function loneIntervals(mean, floor) {
  const has = (index) => mean.low[index] != null && mean.high[index] != null;
  const lone = [...mean.x.keys()].filter((index) => has(index) && !has(index - 1) && !has(index + 1));
  const each = (read) => lone.map(read);
  const error_y = {
    array: each((at) => mean.high[at] - mean.value[at]),
    arrayminus: each((at) => mean.value[at] - Math.max(mean.low[at], floor)),
    color: colour(mean.colour, 0.7),
    thickness: 1.5,
    width: 5,
  };
  const [x, y] = [each((at) => mean.x[at]), each((at) => mean.value[at])];
  return lone.length ? [{ meta: "interval", x, y, error_y, mode: "markers", marker: { size: 0.1 } }] : [];
}

function stroke(meta, group, { x, value, measured = null }, width, opacity, dash = DASHES[group.dash]) {
  // A point between two gaps would be invisible as part of a line.
  const isAlone = (index) => value[index] !== null && value[index - 1] == null && value[index + 1] == null;
  const sizes =
    x.length <= DOTS_UP_TO
      ? x.map((_, index) => (measured?.[index] === 0 ? 0 : width + 2.5)) // Where a zoom cuts a line is no point.
      : value.some((_, index) => isAlone(index)) && value.map((_, index) => (isAlone(index) ? 4 : 0));
  const color = colour(group.colour, opacity);
  return {
    meta,
    name: asLabel(
      group.run ? `${group.run}${group.seed === null ? "" : `, seed ${group.seed}`}` : group.label,
    ),
    x,
    y: value,
    mode: sizes ? "lines+markers" : "lines",
    line: { color, width, dash, simplify: true },
    marker: { color, size: sizes || 0, opacity: 1, line: { width: 0 } },
  };
}

function seedTraces(line, isBehindMean) {
  if (isBehindMean && !line.smooth) return [stroke("seed", line, line, 1, 0.3, "solid")];
  if (!line.smooth) return [stroke("seed", line, line, 1.2, 0.8)];
  const raw = stroke("raw", line, line, 1, isBehindMean ? 0.08 : 0.16, "solid");
  return [raw, stroke("seed", line, line.smooth, isBehindMean ? 1 : 1.5, isBehindMean ? 0.45 : 0.95)];
}

function nonfiniteMarks(places, [from, to]) {
  // A long stretch of them would merge into a blot.
  const x = [];
  for (const place of places) if (!x.length || place - x.at(-1) > (to - from) / 45) x.push(place);
  const marker = { symbol: "x-thin", size: 7, line: { width: 2, color: token("danger") } };
  return {
    meta: "nan",
    name: "NaN or infinite",
    x,
    y: x.map(() => 0.965),
    yaxis: "y2",
    mode: "markers",
    marker,
  };
}

function spikeMarks(line) {
  const marker = { symbol: "diamond-open", size: 5, color: colour(line.colour, 0.9) };
  return { meta: "spike", x: line.x, y: line.value, mode: "markers", marker };
}

/**
 * An answer for each metric if their sizes differ so that each needs an axis, and otherwise the whole.
 * @param {Api.Curves} answer
 */
function byAxis(answer) {
  const parts = answer.metrics.map(([name, dash]) => {
    const own = (kind) => [kind, answer[kind].filter((line) => line.dash === dash)];
    return { ...answer, name, ...Object.fromEntries(["means", "lines", "spikes", "superseded"].map(own)) };
  });
  const sizeOf = (part) => Math.max(...extent(everything(part).map((line) => line.value)).map(Math.abs));
  const [least, most] = extent([parts.map(sizeOf)], (size) => size > 0 && size < Infinity);
  return most > SIZE_RATIO * least ? parts : [answer];
}

/** @param {Api.Curves} answer */
function traces(answer, floor) {
  const seeds = answer.lines.flatMap((line) => seedTraces(line, answer.means.length > 0));
  return [
    ...answer.means.flatMap((mean) => [band(mean, floor), ...loneIntervals(mean, floor)]),
    ...answer.superseded.map((line) => stroke("superseded", line, line, 1.3, 0.7, "2px,3px")),
    ...seeds.filter((trace) => trace.meta === "raw"),
    ...answer.means
      .filter((mean) => mean.raw)
      .map((mean) => stroke("raw", mean, { x: mean.x, value: mean.raw }, 1, 0.35, "solid")),
    ...seeds.filter((trace) => trace.meta === "seed"),
    ...answer.means.map((mean) => stroke("mean", mean, mean, 2, 1)),
    ...answer.spikes.map(spikeMarks),
  ];
}

/** @param {Api.Curves} answer */
export function figure(answer, { x, log, zoom }) {
  const xRange = zoom?.x ?? padded(extent(everything(answer).map((line) => line.x)), 0.015, 1);
  const places = answer.nonfinite.flatMap((line) => line.x).sort((a, b) => a - b);
  const axes = {
    xaxis: xAxis(x, xRange),
    yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
  };
  const data = (log ? [answer] : byAxis(answer)).flatMap((part, index) => {
    const [range, id] = [(!index && zoom?.y) || valueRange(part, xRange, log), index ? index + 2 : ""];
    const beside = { overlaying: "y", side: "right", anchor: "free", position: 1, autoshift: true };
    axes[`yaxis${id}`] = {
      ...yAxis(range, log),
      ...(part.name && { title: { text: asLabel(part.name), standoff: 4 } }),
      ...(index && { ...beside, tickmode: "auto", showgrid: false, fixedrange: true }),
    };
    return traces(part, log ? 10 ** (range[0] - 1) : -Infinity).map((trace) => ({
      ...trace,
      yaxis: `y${id}`,
    }));
  });
  const marks = places.length ? [nonfiniteMarks(places, xRange)] : [];
  return {
    data: [...data, ...marks].map((trace) => ({
      type: "scatter",
      showlegend: trace.meta === "nan",
      ...trace,
    })),
    axes,
  };
}
