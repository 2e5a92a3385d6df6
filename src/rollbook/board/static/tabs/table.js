// The table of runs, where they are sorted, searched and ticked.

import { nothingSelected, search } from "../controls.js";
import { Parts, emptyState, h, refill } from "../dom.js";
import { ago, compact, counted, matches, moment, naturally, whole } from "../format.js";
import { board, filtered, isTicked, tick } from "../runs.js";
import { change, link, view } from "../view.js";

const ROWS_AT_ONCE = 250;
const URGENCY = ["crashed", "failed", "NaN", "damaged", "running", "finished", "unknown", "excluded"];

const statesOf = (row) =>
  [row.status, row.hasNan && "NaN", row.damaged && "damaged", row.excluded && "excluded"].filter(Boolean);
const textOf = (row, key) => row.values.get(key).join(", ");
export const needsAttention = (row) => row.hasNan || ["crashed", "failed"].includes(row.status);

export function badges(row) {
  const titles = {
    NaN: `NaN or infinite values in ${Object.keys(row.nonfinite).join(", ")}`,
    excluded: row.excluded,
    unknown: "This format does not record how a run ended",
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

function columns(longest) {
  const value = (key, name = key) => ({
    key,
    name,
    order: (row) => textOf(row, key),
    cell: (row) => h("span.cell", { title: textOf(row, key) }, textOf(row, key)),
  });
  return [
    {
      ...value("run", "Run"),
      cell: (row) => h("a.cell.name", { href: link({ tab: "run", run: row.key }), title: row.run }, row.run),
    },
    {
      key: "status",
      name: "Status",
      order: (row) => Math.min(...statesOf(row).map((state) => URGENCY.indexOf(state))),
      cell: badges,
    },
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
    ...board.overview.columns.map((key) => value(key)),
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
      status: statesOf(row),
      " step": [row.step, longest.get(row.env)],
      " seen": ago(board.now - row.seen),
    };
    shown.forEach((column, index) => {
      cells[index] ??= element.appendChild(h("td"));
      const basis = Object.hasOwn(bases, column.key) ? bases[column.key] : textOf(row, column.key);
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
  const element = h("th", { scope: "col" }, h("button", { onclick, title: name }, name));
  const update = () =>
    element.setAttribute(
      "aria-sort",
      (view.sort || "status") !== key ? "none" : view.descending ? "descending" : "ascending",
    );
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
  return [...values, ...statesOf(row).map((state) => `is:${state}`)].join(" ");
}

export function runsTab() {
  let most = ROWS_AT_ONCE;
  const finder = search("find", "Search runs, as in: ppo lr=0.001");
  const [states, headings, body] = [
    new Parts(h(".states"), stateButton),
    new Parts(h("tr"), heading),
    new Parts(h("tbody"), tableRow),
  ];
  const more = h("button.plain.more", { onclick: () => update((most += ROWS_AT_ONCE)) });
  const sheet = h(".card.sheet", {}, h("table.runs", {}, h("thead", {}, headings.parent), body.parent), more);
  const [notice, scanning] = [h("div"), h("span.muted")];

  function update() {
    const passing = filtered();
    const longest = new Map();
    for (const row of board.rows.values())
      longest.set(row.env, Math.max(longest.get(row.env) ?? 0, row.step ?? 0));
    const shown = columns(longest);
    const { order } = shown.find((column) => column.key === view.sort) ?? shown[1];
    const rows = passing.filter((row) => !view.find || matches(searchText(row), view.find));
    rows.sort(
      (a, b) => naturally(order(a), order(b)) * (view.descending ? -1 : 1) || naturally(a.run, b.run),
    );
    const counts = URGENCY.map((state) => [
      state,
      passing.filter((row) => statesOf(row).includes(state)).length,
    ]);
    const place = link();
    finder.update();
    scanning.textContent = board.unscanned
      ? `Looking for NaN in ${counted(board.unscanned, "more run")}…`
      : "";
    states.show(
      counts.filter(([, count]) => count),
      ([state]) => state,
    );
    headings.show([{ key: " tick", rows }, ...shown]);
    body.show(rows.slice(0, most).map((row) => ({ key: row.key, row, shown, longest, place })));
    sheet.hidden = !rows.length;
    more.hidden = rows.length <= most;
    more.textContent = `Show more of the ${counted(rows.length, "run")}`;
    refill(
      notice,
      [rows.length > 0, passing.length > 0],
      () =>
        !rows.length &&
        (passing.length
          ? emptyState("No run matches", h("p", {}, "Every word must be in a run's name, status or config."))
          : nothingSelected()),
    );
  }
  return {
    element: h(".fills", {}, h(".toolbar", {}, finder.element, scanning, states.parent), sheet, notice),
    update,
  };
}
