// Turns the server's answer for a panel of curves into plotly's traces and axes.

import { DASHES, asLabel, colour, token, xAxis, yAxis } from "./plot.js";

const DOTS_UP_TO = 30;
// With two or three seeds an interval can dwarf the curves, so it widens the axis by only this share.
const BAND_SHARE = 0.75;

function extent(lists, keep = () => true) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (value !== null && keep(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  return [low, high];
}

function padded([low, high], share, least) {
  if (low > high) return [0, 1];
  const margin = high > low ? high * share - low * share : least;
  return [low - margin, high + margin];
}

const everything = (answer) => [...answer.means, ...answer.lines, ...answer.spikes, ...answer.superseded];

function valueRange(answer, [from, to], log) {
  const inside = (line, name) =>
    line[name]?.filter((_, index) => line.x[index] >= from && line.x[index] <= to) ?? [];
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
  const reach = high > low ? (high - low) * BAND_SHARE : Infinity;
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

function stroke(meta, group, { x, value }, width, opacity, dash = DASHES[group.dash]) {
  // A point between two gaps would be invisible as part of a line.
  const isAlone = (index) => value[index] !== null && value[index - 1] == null && value[index + 1] == null;
  const sizes =
    x.length <= DOTS_UP_TO
      ? width + 2.5
      : value.some((_, index) => isAlone(index)) && value.map((_, index) => isAlone(index) * 4);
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

/** The x of every NaN or infinity. */
export function nonfinitePlaces(answer) {
  const places = answer.means.length
    ? answer.means.flatMap((mean) => mean.x.filter((_, index) => mean.nonfinite[index] > 0))
    : answer.lines.flatMap((line) => line.x.filter((_, index) => line.value[index] === null));
  return places.sort((a, b) => a - b);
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

export function hasNonPositive(answer) {
  return everything(answer).some((line) => line.value.some((value) => value !== null && value <= 0));
}

export function figure(answer, { x, log, zoom }) {
  const xRange = zoom?.x ?? padded(extent(everything(answer).map((line) => line.x)), 0.015, 1);
  const yRange = zoom?.y ?? valueRange(answer, xRange, log);
  const seeds = answer.lines.flatMap((line) => seedTraces(line, answer.means.length > 0));
  const places = nonfinitePlaces(answer);
  const data = [
    ...answer.means.map((mean) => band(mean, log ? 10 ** (yRange[0] - 1) : -Infinity)),
    ...answer.superseded.map((line) => stroke("superseded", line, line, 1.3, 0.7, "2px,3px")),
    ...seeds.filter((trace) => trace.meta === "raw"),
    ...answer.means
      .filter((mean) => mean.raw)
      .map((mean) => stroke("raw", mean, { x: mean.x, value: mean.raw }, 1, 0.35, "solid")),
    ...seeds.filter((trace) => trace.meta === "seed"),
    ...answer.means.map((mean) => stroke("mean", mean, mean, 2, 1)),
    ...answer.spikes.map(spikeMarks),
    ...(places.length ? [nonfiniteMarks(places, xRange)] : []),
  ];
  const axes = {
    xaxis: xAxis(x, xRange),
    yaxis: yAxis(yRange, log),
    yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
  };
  return {
    data: data.map((trace) => ({ type: "scatter", showlegend: trace.meta === "nan", ...trace })),
    axes,
  };
}

/** For a figure that leaves the page, and with it the sidebar's legend. */
export function legendTraces(answer) {
  const groups = new Map([...answer.lines, ...answer.means].map((group) => [group.label, group]));
  return [...groups.values()].map((group) => ({
    name: asLabel(group.label),
    x: [null],
    y: [null],
    mode: "lines",
    line: { color: colour(group.colour), width: 2, dash: DASHES[group.dash] },
  }));
}
