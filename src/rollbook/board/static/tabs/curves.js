// Every metric, in sections by the start of its name, with a panel for each env.

import { explainEmpty, moreButton, removableChip, search } from "../controls.js";
import { Parts, emptyState, h, icon } from "../dom.js";
import { counted } from "../format.js";
import { Panel } from "../panel.js";
import { panelsOf, searched, sectionsOf } from "../panels.js";
import { metricsOf, selected } from "../runs.js";
import { change, toggled, view } from "../view.js";

const PANELS_AT_ONCE = 120;

function section([name]) {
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
  const more = moreButton(`section ${name}`, PANELS_AT_ONCE, "panel", () => update(current));

  function update(item) {
    current = item;
    const isOpen = Boolean(view.q) || !view.folded.includes(name);
    const all = isOpen ? item[1] : [];
    fold.setAttribute("aria-expanded", isOpen);
    count.textContent = counted(new Set(item[1].map((panel) => panel.metricKey)).size, "metric");
    panels.show(more.limit(all));
  }
  return {
    element: h("section.metrics", {}, h("h2", {}, fold), panels.parent, more.element),
    update,
    dispose: () => panels.dispose(),
  };
}

function explanation(metrics, found) {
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
      h(
        "button.plain",
        { onclick: () => change({ expressions: toggled(view.expressions, view.q.trim()) }) },
        "Draw it as an expression",
      ),
    )
  );
}

export function curvesTab() {
  const finder = search("q", "Search metrics, or type an expression");
  const sections = new Parts(h("div"), section);
  const notice = h("div");
  const chips = new Parts(h(".chips"), (name) => ({
    element: removableChip(name, `Remove ${name}`, () =>
      change({ expressions: toggled(view.expressions, name) }),
    ),
  }));
  let query = view.q;
  const update = () => {
    const rows = selected();
    const metrics = metricsOf(rows);
    const found = searched(panelsOf(metrics));
    finder.update();
    chips.show(view.expressions, String);
    sections.show(sectionsOf(metrics), ([name]) => name);
    if (query !== view.q) notice.closest("main").scrollTop = 0;
    query = view.q;
    explainEmpty(notice, rows, [metrics.length, found.length > 0], () => explanation(metrics, found));
  };
  return {
    element: h("div", {}, h(".toolbar", {}, finder.element, chips.parent), sections.parent, notice),
    update,
    dispose: () => sections.dispose(),
  };
}
