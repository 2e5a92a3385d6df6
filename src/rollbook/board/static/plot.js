// What all the plots share: plotly itself, colours, axes and the tooltip.

import { fill, h, readable } from "./dom.js";
import { duration } from "./format.js";
import { theme } from "./view.js";

export const plotly = new Promise((resolve) => {
  document.head.append(h("script", { src: "plotly.js", onload: () => resolve(window.Plotly) }));
});

export const CONFIG = {
  displayModeBar: false,
  showTips: false,
  doubleClick: false,
  showAxisRangeEntryBoxes: false,
};
export const DASHES = { solid: "solid", dashed: "6px,3px", dotted: "2px,2px", dashdot: "7px,2px,2px,2px" };

/** plotly reads tags, entities and `%{...}` in its labels. */
export function asLabel(text) {
  return readable(text).replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

export const token = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** The palette is made for paper, so its dark colours are lightened on the dark theme. */
export function colour(hex, opacity = 1) {
  const channels = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const brightness = (0.3 * channels[0] + 0.59 * channels[1] + 0.11 * channels[2]) / 255;
  const white = theme() === "dark" ? Math.max(0, (0.55 - brightness) / (1 - brightness)) : 0;
  return `rgba(${channels.map((channel) => Math.round(channel + (255 - channel) * white))},${opacity})`;
}

export function swatch(group) {
  const style = {
    "border-top-color": colour(group.colour),
    "border-top-style": { dashdot: "double" }[group.dash] ?? group.dash,
  };
  return h("span.swatch", { style });
}

const axis = () => ({
  gridcolor: token("grid"),
  zeroline: false,
  ticks: "",
  automargin: true,
  ticklabelstandoff: 4,
});

const TIME_STEPS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400];

function timeTicks([low, high]) {
  const least = (high - low) / 6;
  if (least < 0.5) return { ticksuffix: "s" };
  const step = TIME_STEPS.find((seconds) => seconds >= least) ?? 86400 * Math.ceil(least / 86400);
  const first = Math.ceil(Math.max(low, 0) / step);
  const tickvals = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
  const ticktext = tickvals.map(duration);
  return new Set(ticktext).size === ticktext.length
    ? { tickvals, ticktext }
    : { ticksuffix: "s", tickformat: "," };
}

export function xAxis(x, range) {
  const isCoarse = range[1] >= 1e4 && range[1] - range[0] > range[1] / 1000;
  const counts = { tickformat: isCoarse ? "~s" : ",~f", nticks: isCoarse ? 7 : 5 };
  const ticks = x === "time" ? timeTicks(range) : ["step", "episode"].includes(x) ? counts : yAxis(range);
  return {
    ...axis(),
    ...ticks,
    range: [...range],
    showline: true,
    linecolor: token("line"),
    showgrid: false,
  };
}

/** On a log scale the range is in powers of ten, as plotly has it. */
export function yAxis(range, log = false) {
  const top = log ? 10 ** range[1] : Math.max(...range.map(Math.abs));
  const exponentformat = top >= 1e4 && top < 1e12 && !log ? "SI" : "e";
  const decades = range[1] - range[0];
  const dtick = decades > 2.5 ? Math.ceil(decades / 6) : decades > 0.7 ? "D2" : undefined;
  const ticks = log ? { minorloglabels: "complete", dtick } : {};
  return { ...axis(), ...ticks, range: [...range], type: log ? "log" : "linear", exponentformat, nticks: 6 };
}

export function layout(element, axes) {
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    margin: { l: 44, r: 14, t: 6, b: 26 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: token("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    hovermode: false,
    ...axes,
  };
}

const tooltip = h(".tooltip", { hidden: true, role: "tooltip" });
const crosshair = h(".crosshair", { hidden: true });

export function hideTooltip() {
  tooltip.hidden = crosshair.hidden = true;
}

/** Where a pointer is, in the axes' own units, or nothing if it is outside them. */
export function placeIn(element, event) {
  const box = element.querySelector(".nsewdrag")?.getBoundingClientRect();
  const shares = box && [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
  if (!box || shares.some((share) => share < 0 || share > 1)) return null;
  const ranges = [element.layout.xaxis.range, element.layout.yaxis.range];
  const [x, y] = ranges.map(([low, high], index) => low + shares[index] * (high - low));
  return { x, y, box, xPerPixel: (ranges[0][1] - ranges[0][0]) / box.width };
}

/** `describe(x, y, xPerPixel)` gives the tooltip's content at a place in the axes' own units, or nothing. */
export function explainOnHover(element, describe) {
  element.addEventListener("pointerleave", hideTooltip);
  element.addEventListener("pointermove", (event) => {
    const place = !event.buttons && placeIn(element, event);
    const content = place && describe(place.x, place.y, place.xPerPixel);
    if (!content) return hideTooltip();
    if (!tooltip.isConnected) document.body.append(crosshair, tooltip);
    fill(tooltip, content).hidden = crosshair.hidden = false;
    Object.assign(crosshair.style, {
      left: `${event.clientX}px`,
      top: `${place.box.top}px`,
      height: `${place.box.height}px`,
    });
    const fitsRight = event.clientX + tooltip.offsetWidth + 28 < innerWidth;
    tooltip.style.left = `${Math.max(4, fitsRight ? event.clientX + 16 : event.clientX - tooltip.offsetWidth - 16)}px`;
    tooltip.style.top = `${Math.max(4, Math.min(event.clientY - 12, innerHeight - tooltip.offsetHeight - 8))}px`;
  });
}

/** Calls `resized` when the element's size changes, and gives the function that ends this. */
export function whenResized(element, resized) {
  const observer = new ResizeObserver(() => requestAnimationFrame(resized));
  observer.observe(element);
  return () => observer.disconnect();
}
