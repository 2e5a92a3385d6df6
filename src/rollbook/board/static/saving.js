// The view as a study file, so that what one sees becomes the paper's figure.

import { address } from "./api.js";
import { selection } from "./runs.js";
import { entry, view } from "./view.js";

export const fileStem = (name) => name.replace(/[^\p{L}\p{N}-]+/gu, "_").slice(0, 100);

/** A `[[figures]]` entry for some panels of one metric. A zoom is kept where there is only one. */
function figureOf(panels, hasAllEnvs) {
  const [{ key, name, clock, metricKey }] = panels;
  const x = entry("against", metricKey) ?? view.x;
  const zoom = panels.length === 1 ? entry("zoom", `${key}|${x}`) : undefined;
  const yRange = Boolean(zoom?.log) === view.log ? zoom?.y : undefined;
  return JSON.stringify({
    name: fileStem(clock === "env_step" ? name : `${name || "main"}_${clock}`).replace(/^-/, "_") || "main",
    envs: hasAllEnvs ? [] : panels.map(({ env }) => env),
    metrics: name ? [name, ...(entry("also", metricKey) ?? [])] : [],
    x,
    clock,
    smooth: view.smooth,
    band: view.band,
    show_seeds: view.show !== "mean",
    yscale: view.log ? "log" : "linear",
    xlim: zoom?.x,
    ylim: yRange?.map((end) => (view.log ? 10 ** end : end)),
  });
}

/** It has the selection, the choices of the Compare tab, and a figure for each of these panels' metrics. */
export function studyAddress(panels, hasAllEnvs = false) {
  const figure = [...new Set(panels.map(({ metricKey }) => metricKey))].map((wanted) =>
    figureOf(
      panels.filter(({ metricKey }) => metricKey === wanted),
      hasAllEnvs,
    ),
  );
  const score = { metric: view.score, how: view.how, scale: view.scale, baseline: view.baseline };
  return address("study.toml", { ...score, figure, ...selection() });
}
