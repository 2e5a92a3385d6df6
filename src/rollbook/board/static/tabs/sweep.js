// One algorithm's settings: their ranking, the best one's true score, and what each key does.

import { Feed } from "../api.js";
import { chartCard } from "../chart.js";
import { checkbox, dropdown, explainEmpty, moreButton } from "../controls.js";
import { Parts, emptyState, h, refill, wrappable } from "../dom.js";
import { STATISTICS, card, estimate, findingsNotice, reachOf, scoreControls } from "../estimates.js";
import { counted } from "../format.js";
import { freshness, metricsOf, selected, selection } from "../runs.js";
import { sweepFigures } from "../sweep-figures.js";
import { theme, view } from "../view.js";

const SETTINGS_AT_ONCE = 10;

function figure({ title }) {
  const chart = chartCard();
  chart.heading.append(h("span", {}, wrappable(title)));
  chart.plot.setAttribute("aria-label", title);
  const update = ({ caption, build, sweep }) => {
    chart.caption.textContent = caption;
    chart.element.classList.toggle("broad", title === "All settings" && sweep.keys.length > 3);
    chart.show(sweep, build);
  };
  return { element: chart.element, update, dispose: chart.dispose };
}

/** @param {Answer<"sweep">} answer @param {Api.Setting[]} shown */
function ranking(answer, shown) {
  const rows = shown.map((one) => [
    `${one.rank}${one.tied ? " *" : ""}`,
    h("th", { scope: "row" }, wrappable(one.config)),
    estimate(answer, one, reachOf(shown)),
    String(one.seeds),
    one.note,
  ]);
  const unranked = answer.unranked ? ` Not ranked: ${counted(answer.unranked, "setting")}.` : "";
  const remark = `${STATISTICS[answer.statistic]} of ${answer.score}, with ${answer.level * 100}% intervals that are not corrected for the ranking. A star marks those that cannot be told from the best.${unranked}`;
  return card("Ranking", remark, ["Rank", "Setting", "Score", "Seeds", "Note"], rows);
}

export function sweepTab() {
  const [which, score, perEnv] = [
    dropdown("sweep", "Sweep of"),
    scoreControls(),
    checkbox("perEnv", "Each env apart"),
  ];
  const axes = { across: dropdown("across", "Two keys"), down: dropdown("down", "and") };
  const toolbar = h(
    ".toolbar",
    {},
    [which, ...score.controls, perEnv, axes.across, axes.down].map(({ element }) => element),
  );
  const [summary, figures, list, notice] = [h(".stack"), new Parts(h(".grid"), figure), h("div"), h("div")];
  const more = moreButton("sweep", SETTINGS_AT_ONCE, "setting", update);
  const body = h(".stack", {}, summary, figures.parent, list, h("div", {}, more.element));
  /** @type {Answer<"sweep">} */
  let answer = null;
  const feed = new Feed("sweep", body, (received) => {
    answer = received;
    update();
  });

  function update() {
    const rows = selected();
    const metrics = metricsOf(rows);
    toolbar.hidden = body.hidden = !metrics.length;
    explainEmpty(notice, rows, body.hidden, () => body.hidden && emptyState("Nothing has been logged yet"));
    if (body.hidden) return;
    const { sweep, across, down, perEnv: per_env } = view;
    score.update(metrics, answer);
    feed.want({ sweep, across, down, per_env, ...selection() }, freshness(rows));
    const found = answer?.error ? null : answer;
    which.element.hidden = !found;
    which.update(found?.names.map((name) => [name, name]) ?? [], found?.name);
    perEnv.update();
    for (const [name, picker] of Object.entries(axes)) {
      picker.element.hidden = !(found?.keys.length > 2);
      picker.update(found?.keys.map((key) => [key.key, key.name]) ?? [], found?.grid?.[name]);
    }
    refill(summary, [answer?.error, found?.heading, found?.verdict, found?.findings], () => {
      if (!answer) return h("p.muted", {}, "Ranking the settings…");
      if (!found) return emptyState("These runs make no sweep", h("p", {}, answer.error));
      return [
        h("div", {}, h("h2", {}, found.heading), h("p.winner", {}, found.verdict)),
        findingsNotice(found),
      ];
    });
    figures.show(found ? sweepFigures(found) : []);
    const shown = more.limit(found?.settings ?? []);
    refill(list, [shown, found?.colour, found?.score, theme()], () => found && ranking(found, shown));
  }
  return {
    element: h("div", {}, toolbar, body, notice),
    update,
    dispose: () => [feed.stop(), figures.dispose()],
  };
}
