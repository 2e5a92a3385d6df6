// The tooltip of a panel of curves.

import { h, wrappable } from "./dom.js";
import { axisName, counted, digitsFor, duration, interval, number, whole } from "./format.js";
import { swatch } from "./plot.js";

const MOST_ROWS = 10;
const NEAR_PIXELS = 6;

/** The index of the point closest to `x`, or -1 where the line does not reach that far. */
function closest(line, x, margin) {
  if (!line.x.length || x < line.x[0] - margin || x > line.x.at(-1) + margin) return -1;
  const after = line.x.findIndex((own) => own >= x);
  if (after < 0) return line.x.length - 1;
  return after > 0 && x - line.x[after - 1] < line.x[after] - x ? after - 1 : after;
}

const seedName = (line) => (line.seed === null ? line.run : `${line.label}, seed ${line.seed}`);

/** @param {Api.Curves} answer */
export function readout(answer, settings, x, y, xPerPixel) {
  const margin = NEAR_PIXELS * xPerPixel;
  const rows = [];
  // Enough to tell a hundredth of the axis, and each interval's ends.
  let digits = settings.log ? 4 : digitsFor(settings.range[0], settings.range[1], 3) + 1;
  const add = (group, line, name, remark, isWanted = (_x) => true) => {
    const index = closest(line, x, 4 * margin);
    if (index >= 0 && isWanted(line.x[index]))
      rows.push({ group, name, x: line.x[index], value: line.value[index], remark: remark(index) });
  };
  for (const mean of answer.means) {
    add(mean, mean, mean.label, (index) => {
      const [low, high] = [mean.low[index], mean.high[index]];
      digits = digitsFor(low, high, digits);
      return [interval(low, high), counted(mean.n[index], "seed")].filter(Boolean).join(" · ");
    });
  }
  if (settings.show !== "mean")
    for (const line of answer.lines) add(line, line.smooth ?? line, seedName(line), () => "");
  for (const line of answer.superseded) add(line, line, seedName(line), () => "superseded");
  for (const line of answer.spikes)
    add(
      line,
      line,
      seedName(line),
      () => "spike",
      (own) => Math.abs(own - x) <= margin,
    );
  if (!rows.length) return null;

  const distance = ({ value }) =>
    value === null ? Number.MAX_VALUE : Math.abs((settings.log ? Math.log10(value) : value) - y) || 0;
  rows.sort((a, b) => distance(a) - distance(b));
  const [nearest] = rows;
  const shown = rows.slice(0, MOST_ROWS).sort((a, b) => b.value - a.value);
  const place =
    settings.x === "time"
      ? duration(nearest.x)
      : ["step", "episode"].includes(settings.x)
        ? whole(nearest.x)
        : number(nearest.x, digitsFor(x, x + margin));
  const cells = (row) => [
    h("td", {}, swatch(row.group), wrappable(row.name)),
    h("td.value", {}, row.value === null ? "NaN" : number(row.value, digits)),
    h("td.muted", {}, row.remark),
  ];
  return [
    h("strong", {}, `${axisName(settings.x, answer.clock)} ${place}`),
    h(
      "table",
      {},
      shown.map((row) => h(row === nearest ? "tr.nearest" : "tr", {}, cells(row))),
    ),
    rows.length > MOST_ROWS && h(".muted", {}, `and ${rows.length - MOST_ROWS} further from the pointer`),
    answer.nonfinite_at.some((own) => Math.abs(own - x) <= margin) &&
      h(".danger", {}, "✕ NaN or infinite values here"),
  ];
}
