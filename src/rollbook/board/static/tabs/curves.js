// Every metric, in sections by the start of its name, with a panel for each env.

import { explainEmpty, moreButton, search } from "../controls.js";
import { Parts, emptyState, h, icon } from "../dom.js";
import { counted, matches } from "../format.js";
import { Panel } from "../panel.js";
import { board, isReturn, metricsOf, selected } from "../runs.js";
import { studyAddress } from "../saving.js";
import { change, toggled, view } from "../view.js";

const PANELS_AT_ONCE = 120;
const OTHERS = "other";
// The space keeps it apart from the section of a metric such as pinned/loss.
const PINNED = " pinned";

const keyOf = (...parts) => JSON.stringify(parts).slice(1, -1).replaceAll('"', "'");

function panelsOf(metrics) {
  const clocks = new Map();
  for (const { name } of metrics) clocks.set(name, (clocks.get(name) ?? 0) + 1);
  return metrics.flatMap(({ name, clock, envs }) => {
    const title = clocks.get(name) > 1 ? `${name} (${clock})` : name || board.overview.featured.join(" or ");
    const metricKey = keyOf(name, clock);
    return [...envs].map(([env, rows]) => ({
      key: keyOf(name, env, clock),
      metricKey,
      name,
      clock,
      env,
      rows,
      title,
    }));
  });
}

/** In the order in which they were pinned. A search does not hide them. */
function pinnedPanels(metrics) {
  const panels = view.pins.length ? panelsOf(metrics) : [];
  return view.pins.flatMap((key) => panels.filter((panel) => panel.key === key));
}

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
    )
  );
}

export function curvesTab() {
  const finder = search("q", "Search metrics and envs");
  const sections = new Parts(h("div"), section);
  const notice = h("div");
  const save = h(
    "a.plain.last",
    { download: "study.toml", title: "With a figure for each pinned metric, or else for the first" },
    "Save as a study file",
  );
  const update = () => {
    const rows = selected();
    const metrics = metricsOf(rows);
    const found = metrics
      .map((metric) => ({
        ...metric,
        envs: [...metric.envs].filter(([env]) =>
          matches(`${metric.name || board.overview.featured.join(" ")} ${env}`, view.q),
        ),
      }))
      .filter((metric) => metric.envs.length);
    const grouped = new Map([[PINNED, pinnedPanels(metrics)]]);
    for (const metric of panelsOf(found).filter(({ key }) => !view.pins.includes(key))) {
      const name =
        isReturn(metric) && metrics.length > 1 ? "returns" : (/^([^/]+)\//.exec(metric.name)?.[1] ?? OTHERS);
      grouped
        .set(name, grouped.get(name) ?? [])
        .get(name)
        .push(metric);
    }
    const shown = [...grouped].filter(([, panels]) => panels.length);
    save.hidden = !shown.length;
    const [heading, first = []] = shown[0] ?? [];
    const ofFirstMetric = first.filter(({ metricKey }) => metricKey === first[0].metricKey);
    // With no envs named, those that are added later join the figure.
    save.href = heading === PINNED ? studyAddress(first) : studyAddress(ofFirstMetric, !view.q);
    finder.update();
    sections.show(shown, ([name]) => name);
    explainEmpty(notice, rows, [metrics.length, found.length > 0], () => explanation(metrics, found));
  };
  return {
    element: h("div", {}, h(".toolbar", {}, finder.element, save), sections.parent, notice),
    update,
    dispose: () => sections.dispose(),
  };
}
