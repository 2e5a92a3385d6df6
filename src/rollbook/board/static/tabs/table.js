// The table of runs, where they are sorted, searched and ticked.

import { Feed } from "../api.js";
import { moreButton, nothingSelected, search } from "../controls.js";
import { Parts, emptyState, h, refill, wrappable } from "../dom.js";
import { faultItem, stateOf } from "../faults.js";
import { ago, compact, counted, moment, naturally, whole } from "../format.js";
import { metricColumns } from "../metric-columns.js";
import { board, filtered, freshness, isTicked, selectOnly, tick } from "../runs.js";
import { change, link, view } from "../view.js";

const ROWS_AT_ONCE = 250;
const MOST_FAULTS = 100;
const TROUBLES = ["crashed", "failed", "NaN", "stalled", "exploded", "collapsed", "departed"];
const URGENCY = [...TROUBLES, "damaged", "running", "finished", "unknown", "excluded"];

/** @param {Run} row */
export function statesOf(row) {
  const found = [row.status, ...row.faults.map((fault) => stateOf(row, fault))];
  return [...new Set([...found, row.damaged && "damaged", row.excluded && "excluded"])].filter(Boolean);
}
const textOf = (row, key) => row.values.get(key).join(", ");
export const needsAttention = (row) => statesOf(row).some((state) => TROUBLES.includes(state));

export function badges(row) {
  const titles = {
    ...Object.fromEntries(row.faults.map((fault) => [stateOf(row, fault), fault.message])),
    excluded: row.excluded,
    unknown: "There is no record of how it ended",
  };
  return statesOf(row).map((state) =>
    h("span.badge", { "data-state": state, title: titles[state] ?? "" }, state),
  );
}

function progress(row, longest) {
  if (row.step == null) return h("span.muted", {}, "–");
  const goal = row.planned ?? longest.get(row.env);
  const title = `Step ${whole(row.step)} of ${whole(goal)}, ${row.planned ? "as the config plans" : "the longest run on this env"}`;
  const bar = h(
    "span.bar",
    {},
    h("span", { style: { width: `${Math.min(100, (100 * row.step) / (goal || 1))}%` } }),
  );
  return h(".progress", { title }, bar, compact(row.step));
}

function columns(longest, ofMetrics) {
  const value = (key, name = key) => ({
    key,
    name,
    order: (row) => textOf(row, key),
    cell: (row) => h("span.cell", { title: textOf(row, key) }, wrappable(textOf(row, key))),
  });
  return [
    {
      ...value("run", "Run"),
      cell: (row) =>
        h("a.cell.name", { href: link({ tab: "run", run: row.key }), title: row.run }, wrappable(row.run)),
    },
    {
      key: "status",
      name: "Status",
      order: (row) => Math.min(...statesOf(row).map((state) => URGENCY.indexOf(state))),
      cell: badges,
    },
    ...ofMetrics,
    ...board.overview.columns.map((key) => value(key)),
    value("algo", "Algo"),
    value("env", "Env"),
    value("seed", "Seed"),
    { key: " step", name: "Progress", order: (row) => row.step ?? -1, cell: (row) => progress(row, longest) },
    {
      key: " seen",
      name: "Last sign of life",
      order: (row) => -row.seen,
      cell: (row) => (row.seen ? h("span", { title: moment(row.seen) }, ago(board.now - row.seen)) : "–"),
    },
    ...(board.overview.keys.includes("tag") ? [value("tag", "Tags")] : []),
  ];
}

function tableRow({ row: { key, run } }) {
  const box = h("input", {
    type: "checkbox",
    "aria-label": `Show ${run}`,
    onchange: () => tick([{ key }], box.checked),
  });
  const element = h("tr", { "data-run": run }, h("td", {}, box));
  const cells = [];
  const update = ({ row, shown, longest, place }) => {
    box.checked = isTicked(row);
    element.classList.toggle("attention", needsAttention(row));
    element.dataset.status = row.status;
    const bases = {
      run: place,
      status: [statesOf(row), row.faults],
      " step": [row.step, longest.get(row.env)],
      " seen": ago(board.now - row.seen),
    };
    shown.forEach((column, index) => {
      cells[index] ??= element.appendChild(h("td"));
      const basis = Object.hasOwn(bases, column.key) ? bases[column.key] : (column.text ?? column.order)(row);
      refill(cells[index], [column.key, basis], () => column.cell(row));
    });
    for (const cell of cells.splice(shown.length)) cell.remove();
  };
  return { element, update };
}

function heading({ key, name }) {
  if (key === " tick") {
    const box = h("input", { type: "checkbox", "aria-label": "Show all these runs" });
    const update = ({ rows }) => {
      box.checked = rows.length > 0 && rows.every(isTicked);
      box.indeterminate = !box.checked && rows.some(isTicked);
      box.onchange = () => tick(rows, box.checked);
    };
    return { element: h("th", {}, box), update };
  }
  const onclick = () =>
    change({ sort: key, descending: (view.sort || "status") === key && !view.descending });
  const element = h("th", { scope: "col" }, h("button", { onclick }, wrappable(name)));
  const update = ({ title = "" }) => {
    element.title = title;
    const order = view.descending ? "descending" : "ascending";
    element.setAttribute("aria-sort", (view.sort || "status") === key ? order : "none");
  };
  return { element, update };
}

function stateButton([state]) {
  const element = h("button.badge", {
    "data-state": state,
    onclick: () => change({ find: view.find === `is:${state}` ? "" : `is:${state}` }),
  });
  const update = ([, count]) => {
    element.textContent = `${whole(count)} ${state === "NaN" ? "with NaN" : state}`;
    element.setAttribute("aria-pressed", view.find === `is:${state}`);
  };
  return { element, update };
}

function searchText(row) {
  const values = board.overview.keys.flatMap((key) => row.values.get(key).map((text) => `${key}=${text}`));
  const states = statesOf(row).map((state) => `is:${state}`);
  return [...values, ...states, row.error, ...row.faults.map(({ summary }) => summary)]
    .join(" ")
    .toLowerCase();
}

/** The server reads a search and tests its conditions. Its other words are sought in each row's text. */
function runSearch(element, changed) {
  /** @type {Answer<"search">} */
  let answer = null;
  const feed = new Feed("search", element, (received) => changed((answer = received)));
  const among = (rows) => {
    if (view.find) feed.want({ find: view.find }, freshness([...board.rows.values()]));
    else {
      feed.stop();
      answer = null;
    }
    if (!answer?.keys) return { rows, error: answer?.problem ?? answer?.error };
    const [keys, words] = [new Set(answer.keys), answer.words.map((word) => word.toLowerCase())];
    return {
      rows: rows.filter((row) => keys.has(row.key) && words.every((word) => searchText(row).includes(word))),
    };
  };
  return { among, dispose: () => feed.stop() };
}

export function runsTab() {
  const finder = search("find", "Search runs, as in: ppo lr=3e-4 seed<3");
  const [states, headings, body] = [
    new Parts(h(".states"), stateButton),
    new Parts(h("tr"), heading),
    new Parts(h("tbody"), tableRow),
  ];
  const more = moreButton("runs", ROWS_AT_ONCE, "run", update);
  const table = h("table.runs", {}, h("thead", {}, headings.parent), body.parent);
  const sheet = h(".card.sheet", {}, table, more.element);
  const [notice, scanning, metrics] = [h("div"), h("span.muted"), metricColumns(update)];
  const [searching, ticks, misread] = [
    runSearch(h("div"), update),
    h("span.muted"),
    h("p.notice", { role: "alert" }),
  ];
  const [faultCount, faultList] = [h("summary"), h("ul.faults")];
  const faultBox = h("details.notice.diagnosis", { open: true }, faultCount, faultList);

  function showFaults(rows) {
    const troubled = rows.filter((row) => row.faults.length);
    const listed = troubled.slice(0, MOST_FAULTS);
    faultBox.hidden = !troubled.length;
    faultCount.textContent = `What went wrong first in ${counted(troubled.length, "run")}`;
    const basis = [listed.map((row) => [row.key, row.status, row.faults[0]]), link()];
    refill(faultList, basis, () => listed.map((row) => faultItem(row, row.faults[0], true)));
  }

  /** A search hides runs that may still be ticked. */
  function showTicks(rows, passing) {
    const listed = new Set(rows);
    const others = passing.filter((row) => !listed.has(row) && isTicked(row)).length;
    const onclick = () =>
      selectOnly(searching.among(filtered()).rows.filter((row) => !isSome || isTicked(row)));
    const isSome = rows.some(isTicked);
    refill(
      ticks,
      [others, rows.length > 0, isSome],
      () =>
        others > 0 &&
        rows.length > 0 && [
          `${whole(others)} more ticked outside this search · `,
          h("button.link", { onclick }, "Only these"),
        ],
    );
  }

  function update() {
    const passing = filtered();
    const longest = new Map();
    for (const row of board.rows.values())
      longest.set(row.env, Math.max(longest.get(row.env) ?? 0, row.step ?? 0));
    const shown = columns(longest, metrics.update());
    const { order } = shown.find((column) => column.key === view.sort) ?? shown[1];
    const { rows, error } = searching.among(passing);
    misread.hidden = !error;
    refill(misread, error ?? "", () => `This search cannot be read: ${error}`);
    showTicks(rows, passing);
    // A run without a value comes last in both directions.
    const byValue = (a, b) =>
      a === null || b === null
        ? Number(a === null) - Number(b === null)
        : naturally(a, b) * (view.descending ? -1 : 1);
    rows.sort((a, b) => byValue(order(a), order(b)) || naturally(a.run, b.run));
    showFaults(rows);
    const counts = URGENCY.map((state) => [
      state,
      passing.filter((row) => statesOf(row).includes(state)).length,
    ]);
    const place = link();
    finder.update();
    const waiting = board.unscanned;
    scanning.textContent = waiting ? `Looking for faults in ${counted(waiting, "more run")}…` : "";
    states.show(
      counts.filter(([, count]) => count),
      ([state]) => state,
    );
    headings.show([{ key: " tick", rows }, ...shown]);
    body.show(more.limit(rows).map((row) => ({ key: row.key, row, shown, longest, place })));
    sheet.hidden = !rows.length;
    refill(
      notice,
      [rows.length > 0, passing.length > 0],
      () =>
        !rows.length &&
        (passing.length
          ? emptyState(
              "No run matches",
              h("p", {}, "Every word must be in a run's name, status, config or error."),
            )
          : nothingSelected()),
    );
  }
  const toolbar = h(".toolbar", {}, finder.element, metrics.element, ticks, scanning, states.parent);
  return {
    element: h(".fills", {}, toolbar, misread, faultBox, sheet, notice),
    update,
    dispose: () => [metrics.dispose(), searching.dispose()],
  };
}
