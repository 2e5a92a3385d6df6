// An attached table: one run's rows at a step, or the rows with one cell's text at every step.

import { Feed, address, ask } from "../api.js";
import { pager, selectBox } from "../controls.js";
import { Parts, h, icon, iconButton, messagesOf, refill, warningsMenu, wrappable } from "../dom.js";
import { counted, number, whole } from "../format.js";
import { selection } from "../runs.js";
import { changeEntry, entry, view } from "../view.js";

const cellQuestion = ([run, file, row, column] = []) => ({ run, file, row, column });

/** Shows the whole of a text, of which the page has only the start. */
export async function enlarge(title, url) {
  const text = h("pre", { dir: "auto", tabIndex: 0 });
  const header = h(
    "header",
    {},
    h("h3", {}, title),
    iconButton("close", "Close", () => dialog.close()),
  );
  const dialog = h("dialog.card", { "aria-label": title, onclose: () => dialog.remove() }, header, text);
  document.body.appendChild(dialog).showModal();
  const answer = await ask(url).catch((error) => ({ text: error.message }));
  text.textContent = answer.text;
}

/** It stands in a section of the Media tab in place of the cards, and steers that one's `slider`. */
export function attachedTable({ key, name }, slider) {
  const state = () => entry("table", key) ?? {};
  const alter = (changes, isTyped = false) =>
    changeEntry("table", key, { ...state(), page: undefined, ...changes }, isTyped);
  const owner = selectBox(`Run of ${name}`, (chosen) => alter({ owner: chosen }));
  const input = h("input", {
    type: "search",
    placeholder: "Search the rows",
    "aria-label": `Search ${name}`,
    oninput: () => alter({ search: input.value || undefined }, true),
  });
  const pages = pager((page) => [slider.hold(), alter({ page })]);
  const [summary, message, warnings] = [h("span.muted"), h("p.muted"), warningsMenu()];
  const [names, rows] = [h("tr"), new Parts(h("tbody"), tableRow)];
  const table = h("table.runs", {}, h("thead", {}, names), rows.parent);
  const sheet = h(".card.rows.reserved", {}, table, message);
  let place = null;
  const controls = h(
    ".scrubber",
    {},
    owner.element,
    h("label.search", {}, icon("search"), input),
    summary,
    warnings.element,
  );
  const element = h("div", {}, controls, sheet);

  /** @param {Answer<"table">} answer */
  function heading(answer, column, index) {
    const { sort, descending } = state();
    const onclick = () => alter({ sort: column, descending: (sort === column && !descending) || undefined });
    const order = sort !== column ? "none" : descending ? "descending" : "ascending";
    const button = h("button", { onclick }, wrappable(column));
    return h(answer.numeric[index] ? "th.numeric" : "th", { scope: "col", "aria-sort": order }, button);
  }

  /** @param {{answer: Answer<"table">, row: Api.TableRow}} item */
  function tableRow({ answer, row }) {
    const cells = row.cells.map((cell, index) => {
      const [column, isNumeric] = [answer.columns[index], answer.numeric[index]];
      const follow = () => alter({ follow: [...row.place, column], search: undefined, sort: undefined });
      const whereWhole = address("cell", cellQuestion([...row.place, column]));
      // A whole number may be an id.
      const isMeasure = typeof cell === "number" && !Number.isInteger(cell);
      const text = isMeasure ? number(cell, 5) : cell;
      const tools = cell !== null && [
        !isMeasure &&
          !answer.following &&
          iconButton("pin", `Follow this ${column} through all steps`, follow),
        !isNumeric && iconButton("wide", `Enlarge this ${column}`, () => enlarge(column, whereWhole)),
      ];
      const content = h(".text", { dir: "auto", title: isMeasure ? cell : "" }, text);
      return h(isNumeric ? "td.numeric" : "td", {}, h(".with-tools", {}, content, h(".tools", {}, tools)));
    });
    const step = h("td.numeric.muted", {}, whole(row.step), row.superseded && " (superseded)");
    return { element: h("tr", {}, step, cells) };
  }

  const feed = new Feed("table", element, (answer) => {
    warnings.update(messagesOf(answer));
    const reset = h("button.link", { onclick: () => changeEntry("table", key, undefined) }, "Start again");
    table.hidden = !answer.rows?.length;
    message.hidden = !table.hidden;
    refill(message, [answer.error, answer.total], () =>
      answer.error ? [answer.error, " ", reset] : answer.total ? "No row matches." : "No rows to show.",
    );
    if (answer.error) return;
    slider.show(answer.steps, Boolean(answer.following));
    owner.update(answer.owners, answer.owner);
    pages.update(answer);
    const stop = h("button.link", { onclick: () => alter({ follow: undefined }) }, "Stop following");
    refill(summary, [answer.matching, answer.total, answer.following], () => [
      `${answer.matching < answer.total ? `${whole(answer.matching)} of ` : ""}${counted(answer.total, "row")}`,
      answer.following && [`, with one ${answer.following} at every step · `, stop],
    ]);
    refill(names, [answer.columns, answer.numeric, state()], () => [
      h("th.numeric", { scope: "col" }, "step"),
      answer.columns.map((column, index) => heading(answer, column, index)),
    ]);
    rows.show(
      answer.rows.map((row) => ({ answer, row })),
      ({ row }) => JSON.stringify([row.place, row.superseded, answer.columns, answer.following]),
    );
    // Other rows are read from the top, and rows that only join these leave the reader in place.
    const now = JSON.stringify([state(), answer.following ?? answer.rows[0]?.step]);
    if (now !== place) sheet.scrollTop = 0;
    place = now;
  });

  function update(freshness) {
    const { follow, ...rest } = state();
    if (input.value !== (rest.search ?? "")) input.value = rest.search ?? "";
    const question = { name, step: entry("at", key), superseded: view.superseded, ...cellQuestion(follow) };
    feed.want({ ...rest, ...question, ...selection() }, freshness);
  }
  return { element, beside: pages.element, update, dispose: () => feed.stop() };
}
