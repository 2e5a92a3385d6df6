// The metrics that the user has added to the table of runs, each as a column of scores.

import { Feed } from "./api.js";
import { adder, removableChip } from "./controls.js";
import { Parts, h } from "./dom.js";
import { board, freshness, metricsOf } from "./runs.js";
import { change, toggled, view } from "./view.js";

/** `update()` gives the columns as the table takes them, and `changed` is called when their values do. */
export function metricColumns(changed) {
  /** @type {Map<string, Answer<"column">>} */
  const answers = new Map();
  const toggle = (name) => change({ columns: toggled(view.columns, name) });
  const picker = adder("Add a metric as a column", "+ Metric", toggle);
  const chips = new Parts(h(".chips"), (name) => {
    const element = removableChip(name, `Remove the column ${name}`, () => toggle(name));
    const feed = new Feed("column", element, (answer) => changed(answers.set(name, answer)));
    const update = () => feed.want({ metric: name }, freshness([...board.rows.values()]));
    return { element, update, dispose: () => feed.stop() };
  });

  function column(name) {
    const { cells = {}, definition, error } = answers.get(name) ?? /** @type {Answer<"column">} */ ({});
    const text = (row) => cells[row.key]?.[1] ?? "–";
    const order = (row) => cells[row.key]?.[0] ?? null;
    return {
      key: ` metric ${name}`,
      name,
      title: error ?? (definition && `The ${definition}`),
      order,
      text,
      cell: text,
    };
  }

  function update() {
    const names = new Set(metricsOf([...board.rows.values()]).map(({ name }) => name));
    picker.update({ Metrics: [...names].filter((name) => name && !view.columns.includes(name)) });
    chips.show(view.columns, String);
    return view.columns.map(column);
  }
  return { element: h(".chips", {}, chips.parent, picker.element), update, dispose: () => chips.dispose() };
}
