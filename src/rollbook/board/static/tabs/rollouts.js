// One seed's rollouts: a map of its prompts against steps, and below it their groups side by side.

import { Feed, address } from "../api.js";
import { chartCard } from "../chart.js";
import { pager, selectBox } from "../controls.js";
import { Parts, h, icon, refill } from "../dom.js";
import { axisName, number, whole } from "../format.js";
import { colour, explainOnHover, placeIn, token } from "../plot.js";
import { freshness, selected, selection } from "../runs.js";
import { change, view } from "../view.js";
import { enlarge } from "./rows.js";

/** Of the choices before, only the run and the map's page stay. */
const turnTo = (choices, isGradual = false) =>
  change({ rollouts: { owner: view.rollouts.owner, map: view.rollouts.map, ...choices } }, isGradual);
const stepWords = (first, last = first) => whole(first) + (last > first ? ` to ${whole(last)}` : "");

/** @param {Api.PromptMap} map */
function heatMap({ values: z, columns, fates, is_success, clock }) {
  const colorscale = [0, 1].map((end) => [end, colour(end ? "#0072b2" : "#f0c987")]);
  const scale = {
    colorscale,
    colorbar: { thickness: 8, outlinewidth: 0 },
    zmin: 0,
    zmax: 1,
    zauto: !is_success,
  };
  const axis = (ticks) => ({
    tickvals: ticks.map(([place]) => place),
    ticktext: ticks.map(([, words]) => words),
    ticks: "",
    showgrid: false,
    zeroline: false,
    automargin: true,
  });
  const steps = columns.map(([first], column) => [column, whole(first)]);
  const xaxis = axis(steps.filter((_, column) => column % Math.ceil(steps.length / 5) === 0));
  const yaxis = axis([...new Set(fates)].map((fate) => [fates.indexOf(fate), fate]));
  return {
    data: [{ type: "heatmap", z, ...scale }],
    axes: {
      xaxis: { ...xaxis, title: { text: axisName("step", clock) } },
      yaxis: { ...yaxis, range: [z.length - 0.5, -0.5], ticks: "outside", tickcolor: token("muted") },
    },
  };
}

function promptMap(received) {
  const { element, plot, heading, caption, show, dispose } = chartCard();
  const pages = pager((map) => turnTo({ ...view.rollouts, map }));
  heading.after(pages.element);
  element.classList.add("prompts");
  /** @type {Answer<"prompts">} */
  let map;
  const cellAt = (x, y) => {
    const [row, column] = [Math.round(y), Math.round(x)];
    const value = map.values[row]?.[column];
    return value != null && { value, prompt: map.ids[row], fate: map.fates[row], steps: map.columns[column] };
  };
  explainOnHover(plot, (x, y) => {
    const cell = cellAt(x, y);
    const words = cell && `${number(cell.value, 3)} at step ${stepWords(...cell.steps)} · ${cell.fate}`;
    return cell && [h("strong", {}, `Prompt ${cell.prompt}`), h("p", {}, words)];
  });
  plot.addEventListener("click", (event) => {
    const place = placeIn(plot, event);
    const cell = place && cellAt(place.x, place.y);
    if (cell) turnTo({ prompt: cell.prompt, step: cell.steps[0], last: cell.steps[1] });
  });
  const feed = new Feed("prompts", element, (answer) => {
    element.hidden = !answer.ids?.length;
    if (answer.error) return;
    received((map = answer).steps);
    pages.update(map);
    heading.textContent = `${map.is_success ? "Success" : "Mean return"} of each prompt`;
    plot.setAttribute("aria-label", `${heading.textContent} along training`);
    const counts = Object.entries(map.counts).map(([fate, count]) => `${whole(count)} ${fate}`);
    caption.textContent = `${counts.join(" · ")}. A click on a cell shows its rollouts.`;
    show(map, () => heatMap(map));
  });
  return { element, feed, dispose };
}

/** @param {Api.Turn} turn */
function turnPart({ place: [row, name, turn], role, text, folded, length }, owner) {
  const onclick = () => enlarge(role, address("turn", { owner, row, name, turn, ...selection() }));
  const body = [
    h(".words", { dir: "auto" }, new Text(text)),
    length > [...text].length && h("button.link", { onclick }, `Show all ${whole(length)} characters`),
  ];
  return folded
    ? h("details.turn", {}, h("summary", {}, role), body)
    : h(".turn", {}, h("b", {}, role), body);
}

/** @param {Api.RolloutGroup & {owner: string}} group */
function groupCard({ owner, step, prompt_id, prompt, rollouts }) {
  const turns = (own) => own.map((turn) => turnPart(turn, owner));
  const column = ({ names, numbers, turns: own }) => {
    const facts = names.map(
      (name, at) => numbers[at] !== null && h("span", {}, `${name} `, h("b", {}, number(numbers[at]))),
    );
    return h(".rollout", { "data-side": Math.sign(numbers[1]) }, h(".facts", {}, facts), turns(own));
  };
  const follow = h(
    "button.link",
    { onclick: () => turnTo({ prompt: prompt_id }) },
    "Follow through all steps",
  );
  const title = h(
    "h3",
    {},
    `${prompt_id === null ? "No prompt" : `Prompt ${prompt_id}`} · step ${whole(step)}`,
  );
  const body = h(".body", {}, turns(prompt), h(".grid.small", {}, rollouts.map(column)));
  return {
    element: h("article.card.sampled", {}, h("header", {}, title, prompt_id !== null && follow), body),
  };
}

export function rolloutsTab() {
  let [steps, owners] = [[], []];
  const owner = selectBox("Rollouts of", (chosen) => turnTo({ prompt: view.rollouts.prompt, owner: chosen }));
  const input = h("input", {
    type: "search",
    placeholder: "Search the texts",
    "aria-label": "Search the texts",
  });
  input.oninput = () => turnTo({ search: input.value || undefined }, true);
  const slider = h("input", { type: "range", min: 0, "aria-label": "Step" });
  slider.oninput = () =>
    turnTo({ step: slider.value === slider.max ? undefined : steps[slider.value] }, true);
  // Whoever has begun to read is not taken along to a newer step.
  const isLatest = ({ step, prompt, search } = view.rollouts) => (step ?? prompt ?? search) === undefined;
  const held = () => (isLatest() ? { step: steps.at(-1) } : view.rollouts);
  const [summary, message, pages] = [h("output"), h("p.muted"), pager((page) => turnTo({ ...held(), page }))];
  const groups = new Parts(h(".stack"), groupCard);
  const map = promptMap((known) => {
    steps = known;
    showChoices();
  });
  groups.parent.addEventListener("pointerdown", () => isLatest() && turnTo(held(), true));
  const ownersFeed = new Feed("owners", owner.element, (answer) => {
    owners = answer.owners ?? [];
    showChoices();
  });
  const feed = new Feed("rollouts", groups.parent, (answer) => {
    message.textContent = answer.error ?? (answer.groups.length ? "" : "No rollout matches.");
    scrubber.hidden = Boolean(answer.error);
    if (!answer.error) pages.update(answer);
    const shown = (answer.groups ?? []).map((group) => ({ ...group, owner: answer.owner }));
    groups.show(shown, JSON.stringify);
  });

  function showChoices() {
    const { owner: chosen, step, last, prompt, search = "" } = view.rollouts;
    toolbar.hidden = !owners.length;
    owner.update(owners, (owners.find(([name]) => name === chosen) ?? owners[0])?.[0]);
    if (input.value !== search) input.value = search;
    Object.assign(slider, { max: steps.length - 1, value: steps.findLastIndex((one) => !(one > step)) });
    const when = isLatest()
      ? "the latest step"
      : step === undefined
        ? "all steps"
        : `step ${stepWords(step, last)}`;
    refill(summary, [prompt, when], () => [
      prompt === undefined ? `All prompts at ${when}` : `Prompt ${prompt} at ${when} · `,
      prompt !== undefined && h("button.link", { onclick: () => turnTo({}) }, "Show all prompts"),
    ]);
    slider.setAttribute("aria-valuetext", when);
  }
  const update = () => {
    const [{ map: page, ...choices }, fresh] = [view.rollouts, freshness(selected())];
    ownersFeed.want(selection(), fresh);
    map.feed.want({ owner: choices.owner, page, ...selection() }, fresh);
    feed.want({ ...choices, ...selection() }, fresh);
    showChoices();
  };
  const toolbar = h(
    ".toolbar",
    {},
    h("h2", {}, "Rollouts of"),
    owner.element,
    h("label.search", {}, icon("search"), input),
  );
  const scrubber = h(".scrubber", {}, slider, summary, pages.element);
  return {
    element: h(".rollouts", {}, toolbar, map.element, scrubber, message, groups.parent),
    update,
    dispose: () => [ownersFeed.stop(), map.feed.stop(), feed.stop(), map.dispose()],
  };
}
