// The runs that the server has, kept current by asking it for what changed, and those that are selected.

import { Refusal, address, ask } from "./api.js";
import { naturally } from "./format.js";
import { isEqual } from "./search.js";
import { adoptDefaults, change, view } from "./view.js";

const POLL_MILLISECONDS = 600;
const CATCH_UP_MILLISECONDS = 150;

export const board = {
  /** @type {Api.Overview} */
  overview: null,
  overviews: 0,
  /** @type {Map<string, Run>} */
  rows: new Map(),
  warnings: [],
  now: 0,
  unscanned: 0,
  outage: null,
};
let changes = 0;

/** @param {Answer<"runs">} answer */
function takeIn(answer) {
  const before = board.rows;
  if (answer.overview)
    Object.assign(board, { overview: answer.overview, overviews: board.overviews + 1, rows: new Map() });
  if (answer.overview) adoptDefaults(answer.overview.display);
  const constants = Object.entries(board.overview.constants);
  for (const sent of answer.rows) {
    const old = before.get(sent.key);
    const values = new Map([...Object.entries(sent.values), ...constants]);
    const row = /** @type {Run} */ ({ ...sent, ...board.overview.contents[sent.contents], values });
    for (const key of ["run", "algo", "env", "status"]) row[key] = values.get(key)[0];
    row.hasNan = Object.keys(row.nonfinite).length > 0;
    // A heartbeat is no reason to draw again.
    row.stamp = JSON.stringify([row.data, row.status, row.metrics.length, row.attached]);
    row.changed = old?.stamp === row.stamp && !board.outage ? old.changed : ++changes;
    board.rows.set(row.key, row);
  }
  Object.assign(board, {
    warnings: answer.warnings,
    now: answer.now,
    unscanned: answer.unscanned,
    outage: null,
  });
}

export async function followRuns(listener) {
  let mark = null;
  let toldAt = 0;
  for (;;) {
    let pause = POLL_MILLISECONDS;
    const before = JSON.stringify([mark, board.warnings, board.outage]);
    try {
      const answer = await ask(address("runs", { since: mark }));
      takeIn(answer);
      mark = answer.mark;
      if (answer.unscanned) pause = CATCH_UP_MILLISECONDS;
    } catch (error) {
      board.outage = error instanceof Refusal ? error.message : "The board's server cannot be reached.";
      mark = null;
      pause *= 3;
    }
    // Now and then in any case, for the "2m ago".
    if (before !== JSON.stringify([mark, board.warnings, board.outage]) || board.now - toldAt > 10) {
      toldAt = board.now;
      listener();
    }
    await new Promise((wake) => setTimeout(wake, pause));
    if (document.hidden)
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}

const filters = () => Object.entries(view.where).filter(([, texts]) => texts.length);

export function filtered() {
  const wanted = filters();
  return [...board.rows.values()].filter((row) =>
    wanted.every(([key, texts]) =>
      row.values.get(key)?.some((text) => texts.some((wanted) => isEqual(text, wanted))),
    ),
  );
}

export const isTicked = (row) => (view.only ? view.only.includes(row.key) : !view.hide.includes(row.key));
export const solo = () => board.rows.get(view.solo);
export const selected = () => (solo() ? [solo()] : filtered().filter(isTicked));
export const groupKeys = () => view.by ?? board.overview.by;

export function tick(rows, on) {
  const keys = new Set(rows.map((row) => row.key));
  const all = [...board.rows.values()];
  const ticked = new Set(all.filter((row) => (keys.has(row.key) ? on : isTicked(row))));
  // Runs that begin later are shown, unless the user started from none and picked some.
  const picks = ticked.size === 0 || (view.only !== null && ticked.size < all.length);
  const listed = all.filter((row) => ticked.has(row) === picks).map((row) => row.key);
  change(picks ? { only: listed, hide: [] } : { only: null, hide: listed });
}

/** The selection, as every question to the server states it. */
export function selection() {
  if (solo()) return { by: groupKeys(), only: [view.solo] };
  return {
    by: groupKeys(),
    where: filters().length ? JSON.stringify(Object.fromEntries(filters())) : null,
    only: view.only,
    hide: view.hide.length ? view.hide : null,
    off: view.off.length ? view.off : null,
  };
}

/** Changes when the data of any of these runs does, or when runs come, go or are relabelled. */
export function freshness(rows) {
  return `${rows.reduce((latest, row) => Math.max(latest, row.changed), 0)} ${rows.length} ${board.overviews}`;
}

const byEnv = ({ env: a }, { env: b }) =>
  board.overview.envs.indexOf(a) - board.overview.envs.indexOf(b) || naturally(a, b);

export const isReturn = ({ name }) =>
  !name || board.overview.featured.includes(name) || name.endsWith("/return");

/**
 * `{key, name, clock, envs}` for each metric and clock, where `envs` maps each env to its runs. Where these runs
 * have several names for the return, the first has an empty name and stands for them all.
 */
export function metricsOf(rows) {
  const found = new Map();
  for (const row of rows.filter((one) => !one.excluded).sort(byEnv)) {
    const hasReturn = row.metrics.some(([name]) => board.overview.featured.includes(name));
    for (const [name, clock] of [...row.metrics, ...(hasReturn ? [["", ""]] : [])]) {
      const key = `${name}\n${clock}`;
      if (!found.has(key)) found.set(key, { key, name, clock, envs: new Map() });
      const metric = found.get(key);
      if (!metric.envs.has(row.env)) metric.envs.set(row.env, []);
      metric.envs.get(row.env).push(row);
    }
  }
  const names = new Set([...found.values()].map(({ name }) => name));
  if (board.overview.featured.filter((name) => names.has(name)).length < 2) found.delete("\n");
  const rank = (metric) =>
    !metric.name || board.overview.featured.includes(metric.name) ? 0 : isReturn(metric) ? 1 : 2;
  return [...found.values()].sort((a, b) => rank(a) - rank(b) || naturally(a.name, b.name));
}
