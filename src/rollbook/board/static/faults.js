// What `rollbook diagnose` finds, kept current for all the runs.

import { Feed } from "./api.js";
import { h, wrappable } from "./dom.js";
import { board, freshness } from "./runs.js";
import { link } from "./view.js";

// A job stalls without any change in its data.
const RECHECK_SECONDS = 30;

/** @type {Map<string, Api.Fault[]>} */
let byRun = new Map();
let [rounds, pending, isFirstPass, notify] = [0, 0, true, () => {}];

const STATES = { nan: "NaN", explosion: "exploded", collapse: "collapsed", departure: "departed" };

/** The word on its badge. A job that failed is "crashed" to `diagnose`, and has a status of its own here. */
export const stateOf = ({ kind, key }) =>
  kind === "crashed" ? board.rows.get(key)?.status : (STATES[kind] ?? kind);

const feed = new Feed("faults", h("div"), (answer) => {
  if (answer.error) return;
  byRun = new Map();
  for (const fault of answer.faults) byRun.set(fault.key, [...faultsOf(fault), fault]);
  pending = answer.unexamined;
  isFirstPass &&= pending > 0;
  notify();
});

export const faultsOf = ({ key }) => byRun.get(key) ?? [];
/** Only at first, as a run that is still growing always has points that are not yet examined. */
export const unexamined = () => (isFirstPass ? pending : 0);

/** `listener` is called when the faults have changed. */
export function followFaults(listener) {
  notify = listener;
  setInterval(() => {
    if (document.hidden || !board.rows.size || board.unscanned) return;
    rounds += Number(pending > 0);
    feed.want(
      {},
      `${freshness([...board.rows.values()])} ${rounds} ${Math.floor(board.now / RECHECK_SECONDS)}`,
    );
  }, 1000);
}

/** @param {Api.Fault} fault */
export function faultItem(fault, withRun = false) {
  const row = board.rows.get(fault.key);
  const run = h("a", { href: link({ tab: "run", run: fault.key }) }, wrappable(fault.run));
  const curve = link({ tab: "curves", run: "", solo: fault.key, q: fault.metric ?? "", show: "seeds" });
  return h(
    "li.fault",
    {},
    h("span.badge", { "data-state": stateOf(fault) }, stateOf(fault)),
    withRun && [run, ": "],
    row?.values.get("seed").length > 1 && fault.seed !== null && `Seed ${fault.seed}: `,
    withRun ? fault.summary : fault.message,
    fault.metric !== null && [" ", h("a", { href: curve }, "Show")],
  );
}
