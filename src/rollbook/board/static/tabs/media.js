// Videos, images, texts and histograms: for each name a step slider, and a card for each run.

import { Feed, address } from "../api.js";
import { nothingSelected, pager, search } from "../controls.js";
import { Parts, emptyState, h, refill, whileNear, wrappable } from "../dom.js";
import { axisName, digitsFor, interval, matches, naturally, number, whole } from "../format.js";
import { colour, swatch } from "../plot.js";
import { board, freshness, selected, selection } from "../runs.js";
import { changeEntry, entry, link, theme, view } from "../view.js";
import { attachedTable } from "./rows.js";

const KINDS = ["video", "image", "table", "text", "histogram"];
const SECTIONS_AT_ONCE = 200;
const MOST_SETTINGS = 4;

/**
 * Drawn on the scale that all the cards share.
 * @param {Api.Card & Pick<Api.Media, "scale">} card
 */
function histogram({ histogram: { counts, low, high, nonfinite }, scale, colour: own }) {
  const edge = (index) => low * (1 - index / counts.length) + high * (index / counts.length);
  const bar = (count, index) =>
    h(
      "span",
      { title: `${whole(count)} from ${interval(edge(index), edge(index + 1))}` },
      h("span", { style: { height: count ? `max(2px, ${(100 * count) / scale.tallest}%)` : "0" } }),
    );
  const at = (value) => (100 * (value / 2 - scale.low / 2)) / (scale.high / 2 - scale.low / 2);
  const place = scale.high > scale.low ? { "--from": `${at(low)}%`, "--to": `${at(high)}%` } : {};
  const end = (value) => h("span", {}, number(value, digitsFor(scale.low, scale.high)));
  const label = `A histogram from ${interval(low, high)}`;
  return h(".histogram", { role: "img", "aria-label": label, style: { "--bar": colour(own, 0.85) } }, [
    h(".floor", {}, h(".bars", { style: place }, counts.map(bar))),
    h(
      ".ends",
      {},
      end(scale.low),
      nonfinite > 0 && h("span.danger", {}, `${whole(nonfinite)} NaN or infinite`),
      end(scale.high),
    ),
  ]);
}

/** @param {Api.Card & Pick<Api.Media, "scale">} card */
function content(card, { kind, name }) {
  if (card.step === null || card.problem)
    return h("p.message", {}, card.problem ?? "Nothing yet at this step");
  if (kind === "histogram") return histogram(card);
  const src = address("file", { run: card.key, name: card.file });
  if (kind === "text")
    return h(
      "pre",
      { tabIndex: 0, dir: "auto" },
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

/** The config keys that differ among the runs, but for those that its label has. */
function settingsOf({ key, label }) {
  const pairs = board.overview.columns.map((name) => `${name}=${board.rows.get(key)?.values.get(name)}`);
  return pairs.filter((pair) => !label.includes(pair) && !pair.endsWith("=(none)")).slice(0, MOST_SETTINGS);
}

function mediaCard(subject) {
  const [heading, stage, caption] = [h("h3"), h(".stage.shown"), h("footer")];
  const update = (card) => {
    const seeds = card.seeds.filter((seed) => seed !== "(none)");
    const href = link({ tab: "run", run: card.key });
    refill(heading, [card.label, card.colour, theme(), href], () => [
      swatch(card),
      h("a", { href, title: card.run }, wrappable(card.label)),
      card.env !== "unknown" && h("span.env", {}, wrappable(card.env)),
    ]);
    // By the file alone, so that a video plays on through live updates.
    const drawing = card.histogram && [card.histogram, card.scale, card.colour, theme()];
    refill(stage, [card.file, card.problem, drawing], () => content(card, subject));
    const words = [
      seeds.length ? `seed ${seeds.join(", ")}` : card.run,
      ...settingsOf(card),
      card.step !== null && `${axisName("step", card.clock)} ${whole(card.step)}`,
      card.count > 1 && `${card.number + 1} of ${card.count}`,
      card.superseded && "superseded",
    ];
    caption.textContent = words.filter(Boolean).join(" · ");
  };
  return { element: h("article.card.panel", {}, h("header", {}, heading), stage, caption), update };
}

/** The cards of a section. They steer its `slider`. */
function cardGrid(subject, slider) {
  const { key, name, kind } = subject;
  const cards = new Parts(h(".grid.small.reserved"), () => mediaCard(subject));
  const [message, pages] = [h("p.danger"), pager((page) => changeEntry("page", key, page))];
  const element = h("div", {}, message, cards.parent);
  let shown = [];
  const show = () => cards.show(shown, (card) => `${card.key} ${card.seeds} ${card.number}`);
  const feed = new Feed("media", element, (answer) => {
    const isEmpty = !answer.error && !answer.cards.length;
    message.textContent = isEmpty
      ? "All of these are superseded, or in groups that are switched off."
      : answer.error;
    if (answer.error) return;
    shown = answer.cards.map((card) => ({ ...card, scale: answer.scale }));
    slider.show(answer.steps, false);
    pages.update(answer);
    show();
  });
  const update = (freshness) => {
    const question = { name, kind, step: entry("at", key), page: entry("page", key) };
    feed.want({ ...question, superseded: view.superseded, ...selection() }, freshness);
    show();
  };
  return { element, beside: pages.element, update, dispose: () => feed.stop() };
}

function mediaSection(subject) {
  const { key, name, kind } = subject;
  let steps = [];
  // At its right end, the slider follows the newest step.
  const oninput = () =>
    changeEntry("at", key, slider.value === slider.max ? undefined : steps[slider.value], true);
  const slider = h("input", { type: "range", min: 0, "aria-label": `Step of ${name}`, oninput });
  const output = h("output");
  const show = (known, showsAll) => {
    steps = known;
    slider.hidden = output.hidden = showsAll;
    showStep();
  };
  // Whoever has begun to read is not taken along to a newer step.
  const hold = () => entry("at", key) ?? changeEntry("at", key, steps.at(-1), true);
  const body = (kind === "table" ? attachedTable : cardGrid)(subject, { show, hold });
  body.element.addEventListener("scroll", ({ target }) => target.scrollTop > 0 && hold(), true);
  const heading = h("h2.titled", {}, h("span", {}, name), h("span.muted", {}, kind));
  const scrubber = h(".scrubber", {}, heading, slider, output, body.beside);
  const element = h("section.metrics", { "data-name": name }, scrubber, body.element);

  function showStep() {
    const at = entry("at", key);
    const index = Math.max(
      steps.findLastIndex((step) => step <= (at ?? Infinity)),
      0,
    );
    Object.assign(slider, { max: Math.max(steps.length - 1, 0), value: index, disabled: steps.length < 2 });
    output.textContent = steps.length
      ? `step ${whole(steps[index])}${at === undefined ? " (latest)" : ""}`
      : "";
    slider.setAttribute("aria-valuetext", output.textContent);
  }
  const { update, dispose } = whileNear(element, ({ rows }) => [body.update(freshness(rows)), showStep()]);
  return { element, update, dispose: () => [dispose(), body.dispose()] };
}

function nothingAttached() {
  const example =
    'run.attach("eval/video", frames, step)\nrun.attach("saliency", image, step)\nrun.attach("q_values", q.ravel(), step)';
  return emptyState(
    "No videos, images, tables, texts or histograms yet",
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
