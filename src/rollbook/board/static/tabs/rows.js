// An attached table: one run's rows at a step, or the rows with one cell's text at every step.

import { Feed } from "../api.js";
import { pager } from "../controls.js";
import { h, icon, refill, table, warningsMenu, wrappable } from "../dom.js";
import { counted, number, whole } from "../format.js";
import { selection } from "../runs.js";
import { changeEntry, entry, view } from "../view.js";

/** It stands in a section of the Media tab in place of the cards, and `stepsKnown` feeds that one's slider. */
export function attachedTable({ key, name }, stepsKnown) {
  const state = () => entry("table", key) ?? {};
  const alter = (changes, isTyped = false) =>
    changeEntry("table", key, { ...state(), page: undefined, ...changes }, isTyped);
  const owner = h("select", {
    "aria-label": `Run of ${name}`,
    onchange: () => alter({ owner: owner.value }),
  });
  const input = h("input", {
    type: "search",
    placeholder: "Search the rows",
    "aria-label": `Search ${name}`,
    oninput: () => alter({ search: input.value || undefined }, true),
  });
  const pages = pager((page) => alter({ page }));
  const [summary, sheet, warnings] = [h("span.muted"), h(".card.rows.reserved"), warningsMenu()];
  const controls = h(
    ".scrubber",
    {},
    owner,
    h("label.search", {}, icon("search"), input),
    summary,
    warnings.element,
  );
  const element = h("div", {}, controls, sheet);

  /** @param {Answer<"table">} answer */
  function heading(answer, column) {
    const { sort, descending } = state();
    const onclick = () => alter({ sort: column, descending: (sort === column && !descending) || undefined });
    const order = sort !== column ? "none" : descending ? "descending" : "ascending";
    const button = h("button", { onclick }, wrappable(column));
    return h(
      answer.numeric[answer.columns.indexOf(column)] ? "th.numeric" : "th",
      { scope: "col", "aria-sort": order },
      button,
    );
  }

  /** @param {Answer<"table">} answer @param {Api.TableRow} row */
  function cells(answer, row) {
    return row.cells.map((cell, index) => {
      const column = answer.columns[index];
      const onclick = () => alter({ follow: [...row.place, column], search: undefined, sort: undefined });
      const follow = h(
        "button.link.follow",
        { onclick, title: `Every step's rows with this ${column}` },
        "Follow",
      );
      if (typeof cell === "number") return h("td.numeric", { title: String(cell) }, number(cell, 5));
      return h(
        answer.numeric[index] ? "td.numeric" : "td",
        {},
        h(".text", {}, cell),
        cell !== null && !answer.following && follow,
      );
    });
  }

  const feed = new Feed("table", element, (answer) => {
    warnings.update(answer.warnings ?? []);
    const reset = h("button.link", { onclick: () => changeEntry("table", key, undefined) }, "Start again");
    if (answer.error) return refill(sheet, answer, () => h("p.danger", {}, answer.error, " ", reset));
    stepsKnown(answer.steps, Boolean(answer.following));
    refill(owner, answer.owners, () => answer.owners.map(([value, words]) => h("option", { value }, words)));
    owner.value = answer.owner;
    pages.update(answer);
    const stop = h("button.link", { onclick: () => alter({ follow: undefined }) }, "Stop following");
    refill(summary, [answer.matching, answer.total, answer.following], () => [
      `${answer.matching < answer.total ? `${whole(answer.matching)} of ` : ""}${counted(answer.total, "row")}`,
      answer.following
        ? [`, with one ${answer.following} at every step · `, stop]
        : " · point at a text to follow it",
    ]);
    refill(sheet, [answer.columns, answer.rows, answer.following, state()], () => {
      if (!answer.rows.length)
        return h("p.muted", {}, answer.total ? "No row matches." : "Nothing yet at this step.");
      const names = [h("th.numeric", {}, "step"), ...answer.columns.map((column) => heading(answer, column))];
      const rows = answer.rows.map((row) => [
        h("td.numeric.muted", {}, whole(row.step), row.superseded && " (superseded)"),
        cells(answer, row),
      ]);
      return table("table.runs", names, rows);
    });
  });

  function update(freshness) {
    const { follow, ...rest } = state();
    if (input.value !== (rest.search ?? "")) input.value = rest.search ?? "";
    const [follow_run, follow_file, follow_row, column] = follow ?? [];
    const question = {
      name,
      step: entry("at", key),
      superseded: view.superseded,
      follow: column,
      follow_run,
      follow_file,
      follow_row,
    };
    feed.want({ ...rest, ...question, ...selection() }, freshness);
  }
  return { element, beside: pages.element, update, dispose: () => feed.stop() };
}
