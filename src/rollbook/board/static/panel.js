// One metric on one env: it fetches what its zoom needs, draws it, and offers it for download.

import { Feed, address } from "./api.js";
import { closeMenus, h, icon, iconButton, menu, warningsMenu, whileNear } from "./dom.js";
import { figure, hasNonPositive, legendTraces, nonfinitePlaces } from "./figure.js";
import { axisName, compact } from "./format.js";
import { CONFIG, asLabel, explainOnHover, layout, plotly, token, whenResized } from "./plot.js";
import { readout } from "./readout.js";
import { freshness, selection } from "./runs.js";
import { change, changeEntry, entry, theme, toggled, view } from "./view.js";

// A little beyond the axis, so that the curves run to its edges.
const OVERREACH = 0.03;
const ZOOM_KEYS = {
  "+": [0.25, -0.25],
  "=": [0.25, -0.25],
  "-": [-0.5, 0.5],
  ArrowLeft: [-0.2, -0.2],
  ArrowRight: [0.2, 0.2],
};

export class Panel {
  #answer = null;
  #drawn = null;
  #isNear = false;
  #isDragging = false;
  #hasEvents = false;

  constructor({ key, name, clock, env, title }) {
    Object.assign(this, { key, name, clock, env, title });
    this.plot = h(".plot", {
      tabIndex: 0,
      role: "img",
      "aria-label": `${title} on ${env}. Plus and minus zoom, the arrows move, and 0 resets.`,
      onkeydown: (event) => this.#onKey(event),
    });
    this.message = h("p.message", { hidden: true });
    this.caption = h("span");
    this.flags = h("span.danger");
    this.warnings = warningsMenu();
    this.reset = h("button.link", { hidden: true, onclick: () => this.#zoomTo(undefined) }, "Reset zoom");
    this.widen = iconButton("wide", "Enlarge", () => change({ wide: toggled(view.wide, key) }));
    const heading = h(
      "h3",
      { title: `${title} on ${env}` },
      h("span", {}, title),
      env !== "unknown" && h("span.env", {}, env),
    );
    this.element = h(
      "article.card.panel",
      { "data-metric": name, "data-env": env, "aria-busy": "true" },
      h("header", {}, heading, this.warnings.element, this.#downloads(), this.widen),
      h(".stage", {}, this.plot, this.message),
      h("footer", {}, this.caption, this.flags, this.reset),
    );
    this.feed = new Feed(this.element, (answer) => {
      this.#answer = { ...answer, x: view.x };
      return this.#draw();
    });
    this.endings = [
      whileNear(this.element, (isNear) => {
        this.#isNear = isNear;
        this.update(this.item);
      }),
      whenResized(this.plot, () => this.#draw()),
    ];
    explainOnHover(this.plot, (...place) => this.#answer.means && readout(this.#answer, view, ...place));
    this.plot.addEventListener("pointerdown", () => this.#holdWhileDragging(), true);
  }

  get #zoomKey() {
    return `${this.key}|${view.x}`;
  }

  /** A range of y is in the units of the scale on which it was chosen. */
  get #zoom() {
    const zoom = entry("zoom", this.#zoomKey);
    return zoom && { x: zoom.x, y: Boolean(zoom.log) === view.log ? zoom.y : undefined };
  }

  #question(overreach) {
    const [low, high] = this.#zoom?.x ?? [];
    const span =
      high === undefined ? {} : { from: low - overreach * (high - low), to: high + overreach * (high - low) };
    const { x, show, band, smooth, spikes, superseded } = view;
    const bins = view.wide.includes(this.key) ? 400 : 100;
    return {
      metric: this.name,
      env: this.env,
      clock: this.clock,
      x,
      show,
      band,
      smooth,
      spikes,
      superseded,
      bins,
      ...span,
      ...selection(),
    };
  }

  update(item) {
    this.item = item;
    const isWide = view.wide.includes(this.key);
    this.element.classList.toggle("wide", isWide);
    this.widen.setAttribute("aria-pressed", isWide);
    this.reset.hidden = !this.#zoom;
    if (!this.#isNear) return;
    this.feed.want("curves", this.#question(OVERREACH), freshness(item.rows));
    this.#draw();
  }

  dispose() {
    this.#isNear = false;
    this.feed.stop();
    this.endings.forEach((end) => end());
    window.Plotly?.purge(this.plot);
  }

  /** New points must not take the zoom box out of the user's hand. */
  #holdWhileDragging() {
    this.#isDragging = true;
    const ending = new AbortController();
    const release = () => {
      ending.abort();
      this.#isDragging = false;
      setTimeout(() => this.#draw(), 50);
    };
    for (const name of ["pointerup", "pointercancel"])
      addEventListener(name, release, { signal: ending.signal });
  }

  async #draw() {
    const Plotly = await plotly;
    const answer = this.#answer;
    if (!answer || !this.#isNear || this.#isDragging || answer.x !== view.x) return;
    const settings = JSON.stringify([
      view.log,
      this.#zoom,
      theme(),
      this.plot.clientWidth,
      this.plot.clientHeight,
    ]);
    if (this.#drawn?.answer === answer && this.#drawn.settings === settings) return;
    this.#drawn = { answer, settings };
    this.#describe(answer);
    if (answer.error) return;
    const { data, axes } = figure(answer, { x: view.x, log: view.log, zoom: this.#zoom });
    await Plotly.react(this.plot, data, layout(this.plot, axes), CONFIG);
    if (this.#hasEvents || !this.plot.on) return;
    this.#hasEvents = true;
    this.plot.on("plotly_relayout", (changes) => this.#onZoom(changes));
    this.plot.on("plotly_doubleclick", () => this.#zoomTo(undefined));
  }

  #describe(answer) {
    const isEmpty = !answer.error && !answer.points && !answer.lines.length && !answer.superseded.length;
    this.message.hidden = !answer.error && !isEmpty;
    this.message.textContent = answer.error ?? (this.#zoom ? "No points in this range" : "No points to show");
    this.plot.classList.toggle("void", Boolean(answer.error));
    const unseen =
      !answer.error && view.log && hasNonPositive(answer)
        ? ["A log scale cannot show the values at or below 0."]
        : [];
    this.warnings.update([...(answer.warnings ?? []), ...unseen]);
    if (answer.error) return;
    const treatment = answer.whole
      ? "none merged"
      : answer.means.length
        ? "averaged in bins"
        : "thinned to their extremes";
    this.caption.textContent = `${axisName(view.x, answer.clock)} · ${answer.points === 1 ? "1 point" : `${compact(answer.points)} points, ${treatment}`}`;
    if (answer.superseded.length) this.caption.textContent += " · dotted: superseded";
    this.flags.textContent = nonfinitePlaces(answer).length ? "✕ NaN" : "";
  }

  #onZoom(changes) {
    const range = (axis) => {
      const ends = changes[`${axis}.range`] ?? [0, 1].map((end) => changes[`${axis}.range[${end}]`]);
      const now =
        ends.some((end) => end !== undefined) && [...this.plot.layout[axis].range].sort((a, b) => a - b);
      return now || undefined;
    };
    const [x, y] = [range("xaxis"), range("yaxis")];
    if (x || y) this.#zoomTo({ x: x ?? this.#zoom?.x, y: y ?? this.#zoom?.y });
  }

  #zoomTo(zoom) {
    // As many digits as tell the ends apart keep the URL short.
    const rounded = (range) => {
      const digits = range && Math.log10(Math.max(...range.map(Math.abs)) / (range[1] - range[0]));
      return range?.map((end) => Number(end.toPrecision(Math.min(Math.max(Math.ceil(digits), 0) + 4, 17))));
    };
    if (zoom?.x && !(zoom.x[1] - zoom.x[0] > Math.abs(zoom.x[1]) * 1e-14)) return;
    changeEntry(
      "zoom",
      this.#zoomKey,
      zoom && { x: rounded(zoom.x), y: rounded(zoom.y), log: (zoom.y && view.log) || undefined },
    );
  }

  #onKey(event) {
    const shift = ZOOM_KEYS[event.key];
    if (!this.plot.layout || event.ctrlKey || event.metaKey || event.altKey || !(shift || event.key === "0"))
      return;
    event.preventDefault();
    const range = this.#zoom?.x ?? this.plot.layout.xaxis.range;
    this.#zoomTo(shift && { x: range.map((end, index) => end + shift[index] * (range[1] - range[0])) });
  }

  #downloads() {
    const stem = `${this.name} ${this.env}`.replace(/[^\p{L}\p{N}-]+/gu, "_").slice(0, 100);
    const choice = (label, ending, locate) => {
      const onclick = async () => {
        closeMenus();
        h("a", { href: await locate(), download: stem + ending }).click();
      };
      return h("button", { onclick }, label);
    };
    const choices = [
      choice("Figure as PNG", ".png", () => this.#picture("png")),
      choice("Figure as SVG", ".svg", () => this.#picture("svg")),
      choice("Means and bands as CSV", ".csv", () => address("means.csv", this.#question(0))),
      choice("Every point as CSV", "_points.csv", () => address("points.csv", this.#question(0))),
    ];
    return menu("Download", icon("download"), h(".popup.choices", {}, choices));
  }

  async #picture(format) {
    const { data, axes } = figure(this.#answer, { x: view.x, log: view.log, zoom: this.#zoom });
    const size = { width: 900, height: 520 };
    const standalone = layout(this.plot, {
      ...axes,
      ...size,
      showlegend: true,
      margin: { l: 70, r: 20, t: 50, b: 56 },
    });
    Object.assign(standalone.font, { size: 13, color: token("text") });
    standalone.paper_bgcolor = token("surface");
    standalone.title = { text: this.env === "unknown" ? "" : asLabel(this.env) };
    standalone.xaxis.title = { text: asLabel(axisName(view.x, this.clock)) };
    standalone.yaxis.title = {
      text: asLabel(this.name) + (view.smooth ? `, smoothed at ${view.smooth}` : ""),
    };
    const whole = { data: [...data, ...legendTraces(this.#answer)], layout: standalone };
    return (await plotly).toImage(whole, { format, ...size, scale: format === "png" ? 2 : 1 });
  }
}
