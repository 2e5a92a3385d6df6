// Videos, images, texts and histograms: for each name a step slider, and a card for each run.

import { Feed, address } from "../api.js";
import { nothingSelected, search } from "../controls.js";
import { Parts, emptyState, h, refill, whileNear } from "../dom.js";
import { axisName, matches, naturally, number, whole } from "../format.js";
import { colour, swatch } from "../plot.js";
import { freshness, selected, selection } from "../runs.js";
import { changeEntry, entry, link, theme, view } from "../view.js";

const KINDS = ["video", "image", "text", "histogram"];
const SECTIONS_AT_ONCE = 200;

function histogram(card) {
  const { counts, low, high, nonfinite } = card.histogram;
  const edge = (index) => number(low * (1 - index / counts.length) + high * (index / counts.length));
  const tallest = Math.max(...counts, 1);
  const bar = (count, index) =>
    h(
      "span",
      { title: `${whole(count)} from ${edge(index)} to ${edge(index + 1)}` },
      h("span", { style: { height: count ? `max(2px, ${(100 * count) / tallest}%)` : "0" } }),
    );
  const label = `A histogram from ${number(low)} to ${number(high)}`;
  return h(
    ".histogram",
    { role: "img", "aria-label": label, style: { "--bar": colour(card.colour, 0.85) } },
    [
      h(".bars", {}, counts.map(bar)),
      h(
        ".ends",
        {},
        h("span", {}, number(low)),
        nonfinite > 0 && h("span.danger", {}, `${whole(nonfinite)} NaN or infinite`),
        h("span", {}, number(high)),
      ),
    ],
  );
}

function content(card, { kind, name }) {
  if (card.step === null || card.problem)
    return h("p.message", {}, card.problem ?? "Nothing yet at this step");
  if (kind === "histogram") return histogram(card);
  const src = address("file", { run: card.key, name: card.file });
  if (kind === "text")
    return h(
      "pre",
      { tabIndex: 0 },
      card.text,
      card.cut && h("a", { href: src, target: "_blank" }, "\n… the whole text"),
    );
  const label = `${name} of ${card.run}`;
  if (kind === "image")
    return h(
      "a",
      { href: src, target: "_blank" },
      h("img", {
        src,
        alt: label,
        onload: ({ target }) => target.classList.toggle("small", target.naturalWidth < target.width),
      }),
    );
  const autoplay = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  return h("video", {
    src,
    controls: true,
    muted: true,
    loop: true,
    playsInline: true,
    autoplay,
    "aria-label": label,
  });
}

function mediaCard(subject) {
  const [heading, stage, caption] = [h("h3"), h(".stage.shown"), h("footer")];
  const update = (card) => {
    const seeds = card.seeds.filter((seed) => seed !== "(none)");
    const href = link({ tab: "run", run: card.key });
    refill(heading, [card.label, card.colour, theme(), href], () => [
      swatch(card),
      h("a", { href, title: card.run }, card.label),
      card.env !== "unknown" && h("span.env", {}, card.env),
    ]);
    // By the file alone, so that a video plays on through live updates.
    refill(stage, [card.file, card.problem, card.histogram && [card.histogram, card.colour, theme()]], () =>
      content(card, subject),
    );
    const words = [
      seeds.length ? `seed ${seeds.join(", ")}` : card.run,
      card.step !== null && `${axisName("step", card.clock)} ${whole(card.step)}`,
      card.superseded && "superseded",
    ];
    caption.textContent = words.filter(Boolean).join(" · ");
  };
  return { element: h("article.card.panel", {}, h("header", {}, heading), stage, caption), update };
}

function mediaSection(subject) {
  const { key, name, kind } = subject;
  let [item, answer, isNear] = [subject, { steps: [], cards: [], page: 0, pages: 1 }, false];
  const cards = new Parts(h(".grid.small.reserved"), () => mediaCard(subject));
  // At its right end, the slider follows the newest step.
  const oninput = () =>
    changeEntry("at", key, slider.value === slider.max ? undefined : answer.steps[slider.value]);
  const slider = h("input", { type: "range", min: 0, "aria-label": `Step of ${name}`, oninput });
  const turn = (by) =>
    h(
      "button.plain",
      {
        onclick: () =>
          changeEntry("page", key, (answer.page + by + answer.pages) % answer.pages || undefined),
      },
      by < 0 ? "Previous" : "Next",
    );
  const [output, pageNumber, message] = [h("output"), h("span.muted"), h("p.danger")];
  const pager = h(".pager", {}, turn(-1), pageNumber, turn(1));
  const heading = h("h2.titled", {}, h("span", {}, name), h("span.muted", {}, kind));
  const element = h(
    "section.metrics",
    { "data-name": name },
    h(".scrubber", {}, heading, slider, output, pager),
    message,
    cards.parent,
  );

  function show() {
    const at = entry("at", key);
    const index = Math.max(
      answer.steps.findLastIndex((step) => step <= (at ?? Infinity)),
      0,
    );
    Object.assign(slider, {
      max: Math.max(answer.steps.length - 1, 0),
      value: index,
      disabled: answer.steps.length < 2,
    });
    output.textContent = answer.steps.length
      ? `step ${whole(answer.steps[index])}${at === undefined ? " (latest)" : ""}`
      : "";
    slider.setAttribute("aria-valuetext", output.textContent);
    pager.hidden = answer.pages < 2;
    pageNumber.textContent = `${answer.page + 1} of ${answer.pages}`;
    cards.show(answer.cards, (card) => `${card.key} ${card.seeds}`);
  }
  const feed = new Feed(element, (received) => {
    message.textContent =
      received.error ??
      (received.cards.length ? "" : "All of these are superseded, or in groups that are switched off.");
    if (!received.error) answer = received;
    show();
  });
  const update = (next) => {
    item = next;
    if (!isNear) return;
    const question = {
      name,
      kind,
      step: entry("at", key),
      page: entry("page", key),
      superseded: view.superseded,
    };
    feed.want("media", { ...question, ...selection() }, freshness(item.rows));
    show();
  };
  const endWatching = whileNear(element, (near) => update(item, (isNear = near)));
  return { element, update, dispose: () => [endWatching(), feed.stop()] };
}

function nothingAttached() {
  const example =
    'run.attach("eval/video", frames, step)\nrun.attach("saliency", image, step)\nrun.attach("q_values", q.ravel(), step)';
  return emptyState(
    "No videos, images, texts or histograms yet",
    h("p", {}, "Attach them to a run, and they appear here with a step slider."),
    h("pre", {}, example),
  );
}

export function mediaTab() {
  const finder = search("name", "Search attachments");
  const sections = new Parts(h("div"), mediaSection);
  const notice = h("div");
  const toolbar = h(".toolbar", {}, finder.element);
  const update = () => {
    const rows = selected();
    const subjects = new Map();
    for (const row of rows) {
      for (const [name, kind] of row.attachments) {
        const key = `${kind}:${name}`;
        subjects
          .set(key, subjects.get(key) ?? { key, name, kind, rows: [] })
          .get(key)
          .rows.push(row);
      }
    }
    const found = [...subjects.values()].filter(({ key }) => matches(key, view.name));
    found.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || naturally(a.name, b.name));
    toolbar.hidden = !subjects.size;
    finder.update();
    sections.show(found.slice(0, SECTIONS_AT_ONCE));
    refill(notice, [rows.length > 0, subjects.size > 0, found.length], () => {
      if (found.length)
        return (
          found.length > SECTIONS_AT_ONCE &&
          h("p.muted", {}, `Search to reach the other ${whole(found.length - SECTIONS_AT_ONCE)}.`)
        );
      return !rows.length
        ? nothingSelected()
        : subjects.size
          ? emptyState("No attachment matches")
          : nothingAttached();
    });
  };
  return {
    element: h("div", {}, toolbar, sections.parent, notice),
    update,
    dispose: () => sections.dispose(),
  };
}
