// One algorithm's settings: their ranking, the best one's true score, and what each key does.

import { chartCard } from "../chart.js";
import { checkbox, dropdown, moreButton } from "../controls.js";
import { Parts, emptyState, h, refill, wrappable } from "../dom.js";
import { STATISTICS, card, estimate, findingsNotice, reachOf, scoredTab } from "../estimates.js";
import { counted } from "../format.js";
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
  const [which, perEnv] = [dropdown("sweep", "Sweep of"), checkbox("perEnv", "Each env apart")];
  const axes = { across: dropdown("across", "Two keys"), down: dropdown("down", "and") };
  const [summary, figures, list] = [h(".stack"), new Parts(h(".grid"), figure), h("div")];
  const more = moreButton("sweep", SETTINGS_AT_ONCE, "setting", () => tab.update());
  const body = h(".stack", {}, summary, figures.parent, list, h("div", {}, more.element));
  const question = () => ({ sweep: view.sweep, across: view.across, down: view.down, per_env: view.perEnv });
  const tab = scoredTab("sweep", [which, perEnv, axes.across, axes.down], body, draw, question);

  /** @param {Answer<"sweep">} answer */
  function draw(answer) {
    const found = answer?.error ? null : answer;
    which.element.hidden = !found;
    which.update(found?.names ?? [], found?.name);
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
  return { ...tab, dispose: () => [tab.dispose(), figures.dispose()] };
}
