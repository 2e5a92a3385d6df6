// Every metric, in sections by the start of its name, with a panel for each env.

import { nothingSelected, search } from "../controls.js";
import { Parts, emptyState, h, icon, refill } from "../dom.js";
import { counted, matches } from "../format.js";
import { Panel } from "../panel.js";
import { isReturn, metricsOf, selected } from "../runs.js";
import { change, toggled, view } from "../view.js";

const PANELS_AT_ONCE = 120;
const OTHERS = "other";

function panelsOf(metrics) {
  const clocks = new Map();
  for (const { name } of metrics) clocks.set(name, (clocks.get(name) ?? 0) + 1);
  return metrics.flatMap(({ name, clock, envs }) =>
    [...envs].map(([env, rows]) => {
      const title = clocks.get(name) > 1 ? `${name} (${clock})` : name;
      return {
        key: JSON.stringify([name, env, clock]).slice(1, -1).replaceAll('"', "'"),
        name,
        clock,
        env,
        rows,
        title,
      };
    }),
  );
}

function section([name]) {
  let most = PANELS_AT_ONCE;
  let current;
  const panels = new Parts(h(".grid"), (item) => new Panel(item));
  const count = h("span.muted");
  const fold = h(
    "button.fold",
    { onclick: () => change({ folded: toggled(view.folded, name) }) },
    icon("fold"),
    h("span", {}, name),
    count,
  );
  const more = h("button.plain.more", { onclick: () => update(current, (most += PANELS_AT_ONCE)) });

  function update(item) {
    current = item;
    const isOpen = Boolean(view.q) || !view.folded.includes(name);
    const all = isOpen ? panelsOf(item[1]) : [];
    fold.setAttribute("aria-expanded", isOpen);
    count.textContent = counted(item[1].length, "metric");
    panels.show(all.slice(0, most));
    more.hidden = all.length <= most;
    more.textContent = `Show more of the ${counted(all.length, "panel")}`;
  }
  return {
    element: h("section.metrics", {}, h("h2", {}, fold), panels.parent, more),
    update,
    dispose: () => panels.dispose(),
  };
}

function explanation(rows, metrics, found) {
  if (!rows.length) return nothingSelected();
  if (!metrics.length)
    return emptyState(
      "Nothing has been logged yet",
      h("p", {}, "Curves appear here with the first ", h("code", {}, "run.log(...)"), "."),
    );
  return (
    !found.length &&
    emptyState(
      "No metric matches",
      h("p", {}, `None of the ${counted(metrics.length, "metric")} has all these words in its name or env.`),
    )
  );
}

export function curvesTab() {
  const finder = search("q", "Search metrics and envs");
  const sections = new Parts(h("div"), section);
  const notice = h("div");
  const update = () => {
    const rows = selected();
    const metrics = metricsOf(rows);
    const found = metrics
      .map((metric) => ({
        ...metric,
        envs: [...metric.envs].filter(([env]) => matches(`${metric.name} ${env}`, view.q)),
      }))
      .filter((metric) => metric.envs.length);
    const grouped = new Map();
    for (const metric of found) {
      const name =
        isReturn(metric) && metrics.length > 1 ? "returns" : (/^([^/]+)\//.exec(metric.name)?.[1] ?? OTHERS);
      grouped
        .set(name, grouped.get(name) ?? [])
        .get(name)
        .push(metric);
    }
    finder.update();
    sections.show([...grouped], ([name]) => name);
    refill(notice, [rows.length > 0, metrics.length, found.length > 0], () =>
      explanation(rows, metrics, found),
    );
  };
  return {
    element: h("div", {}, h(".toolbar", {}, finder.element), sections.parent, notice),
    update,
    dispose: () => sections.dispose(),
  };
}
