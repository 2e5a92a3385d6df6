// One metric on one env: it fetches what its zoom needs, draws it, and offers it for download.

import { Feed, address } from "./api.js";
import {
  closeMenus,
  h,
  icon,
  iconButton,
  menu,
  messagesOf,
  refill,
  warningsMenu,
  whileNear,
  wrappable,
} from "./dom.js";
import { figure, valuesIn } from "./figure.js";
import { axisName, compact, isOwnAxis, naturally } from "./format.js";
import { mixer } from "./mixer.js";
import { axesOf } from "./panels.js";
import { picture } from "./picture.js";
import { CONFIG, explainOnHover, layout, plotly, swatch, token, whenResized } from "./plot.js";
import { readout } from "./readout.js";
import { freshness, metricsIn, selected, selection } from "./runs.js";
import { fileStem, studyAddress } from "./saving.js";
import { change, changeEntry, entry, theme, toggled, view } from "./view.js";

const ZOOM_KEYS = {
  "+": [0.25, -0.25],
  "=": [0.25, -0.25],
  "-": [-0.5, 0.5],
  ArrowLeft: [-0.2, -0.2],
  ArrowRight: [0.2, 0.2],
};

export class Panel {
  /** @type {Answer<"curves"> & {x: string}} */
  #answer = null;
  #drawn = null;
  #isDragging = false;
  #hasEvents = false;

  constructor({ key, metricKey, name, clock, env, title }) {
    this.key = key;
    this.metricKey = metricKey;
    this.name = name;
    this.clock = clock;
    this.env = env;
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
    this.pin = iconButton("pin", "Pin to the top", () => change({ pins: toggled(view.pins, key) }));
    this.scale = iconButton("log", "Log scale", () => change({ logs: toggled(view.logs, key) }));
    const byStep = () => changeEntry("against", metricKey, undefined);
    this.ownAxis = h("button.link", { hidden: true, onclick: byStep }, "Use the usual x axis");
    this.mixer = mixer(metricKey, () => this.#otherMetrics());
    this.lineKey = h("span.line-key");
    const heading = h(
      "h3",
      { title: `${title} on ${env}` },
      h("span", {}, wrappable(title)),
      env !== "unknown" && h("span.env", {}, wrappable(env)),
    );
    this.element = h(
      "article.card.panel",
      { "data-metric": name, "data-env": env, "aria-busy": "true" },
      h(
        "header",
        {},
        heading,
        this.warnings.element,
        this.mixer.element,
        this.scale,
        this.#downloads(),
        this.pin,
        this.widen,
      ),
      h(".stage", {}, this.plot, this.message),
      h("footer", {}, this.caption, this.lineKey, this.flags, this.reset, this.ownAxis),
    );
    this.feed = new Feed("curves", this.element, (answer) => {
      this.#answer = { ...answer, x: axesOf(this).x };
      return this.#draw();
    });
    this.near = whileNear(this.element, () => {
      const question = this.#question();
      this.feed.want(question, freshness(this.#rowsWith([this.name, ...(question.also ?? [])])));
      this.#draw();
    });
    this.endResizing = whenResized(this.plot, () => this.#draw());
    explainOnHover(this.plot, (x, y, unit) => {
      const settings = { ...view, ...axesOf(this), range: this.plot.layout.yaxis.range };
      return this.#answer.means && readout(this.#answer, settings, x, y, unit);
    });
    this.plot.addEventListener("pointerdown", () => this.#holdWhileDragging(), true);
  }

  /** The selected runs of its env that have one of these metrics. */
  #rowsWith(names) {
    const has = ([name, ..._]) => names.includes(name) || names.includes("");
    return selected().filter((row) => row.env === this.env && metricsIn(row).some(has));
  }

  /** The metrics that its env has on its clock. */
  #otherMetrics() {
    const isOther = ([name, clock, ..._]) =>
      name !== this.name && ["", this.clock || "env_step"].includes(clock);
    const names = this.#rowsWith([""]).flatMap((row) =>
      metricsIn(row)
        .filter(isOther)
        .map(([name]) => name),
    );
    return [...new Set(names)].sort(naturally);
  }

  /** The downloads ask the same, and so hold what is drawn. */
  #question() {
    const [{ x, zoom }, { show, band, smooth, spikes, superseded }] = [axesOf(this), view];
    return {
      metric: this.name,
      also: entry("also", this.metricKey)?.filter((name) => this.#otherMetrics().includes(name)),
      env: this.env,
      clock: this.clock,
      bins: view.wide.includes(this.key) ? 400 : 100,
      from: zoom?.x?.[0],
      to: zoom?.x?.[1],
      ...{ x, show, band, smooth, spikes, superseded },
      ...selection(),
    };
  }

  update() {
    const [isWide, { log, zoom }] = [view.wide.includes(this.key), axesOf(this)];
    this.element.classList.toggle("wide", isWide);
    this.widen.setAttribute("aria-pressed", isWide);
    this.pin.setAttribute("aria-pressed", view.pins.includes(this.key));
    this.scale.setAttribute("aria-pressed", log);
    this.mixer.update();
    this.reset.hidden = !zoom;
    this.near.update();
  }

  dispose() {
    this.#answer = null;
    this.feed.stop();
    this.near.dispose();
    this.endResizing();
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
    const [answer, chosen] = [this.#answer, axesOf(this)];
    if (!answer || this.#isDragging || answer.x !== chosen.x) return;
    const settings = JSON.stringify([chosen, theme(), this.plot.clientWidth, this.plot.clientHeight]);
    if (this.#drawn?.answer === answer && this.#drawn.settings === settings) return;
    this.#drawn = { answer, settings };
    this.#describe(answer);
    if (answer.error) return;
    const { data, axes } = figure(answer, chosen);
    await Plotly.react(this.plot, data, layout(this.plot, axes), CONFIG);
    if (this.#hasEvents || !this.plot.on) return;
    this.#hasEvents = true;
    this.plot.on("plotly_relayout", (changes) => this.#onZoom(changes));
    this.plot.on("plotly_doubleclick", () => this.#zoomTo(undefined));
  }

  /** @param {Answer<"curves">} answer */
  #describe(answer) {
    const { x, log, zoom } = axesOf(this);
    const values = answer.error ? [] : valuesIn(answer, zoom?.x);
    const unseen = log ? values.filter((value) => value <= 0).length : 0;
    this.message.textContent = unseen < values.length ? "" : this.#whyEmpty(answer, unseen);
    this.ownAxis.hidden = !answer.error || x === view.x;
    this.message.hidden = !this.message.textContent;
    this.plot.classList.toggle("void", Boolean(answer.error) || (unseen > 0 && unseen === values.length));
    this.warnings.update(messagesOf(answer));
    if (answer.error) return;
    const treatment = answer.whole
      ? "none merged"
      : answer.means.length
        ? "averaged in bins"
        : "thinned to their extremes";
    this.caption.textContent = `${axisName(x, answer.clock)} · ${answer.points === 1 ? "1 point" : `${compact(answer.points)} points, ${treatment}`}`;
    if (answer.superseded.length) this.caption.textContent += " · dotted: superseded";
    const several = answer.metrics.length > 1 ? answer.metrics : [];
    refill(this.lineKey, [several, theme()], () =>
      several.map(([name, dash]) => h("span", {}, swatch({ colour: token("muted"), dash }), wrappable(name))),
    );
    const flags = [answer.nonfinite.length > 0 && "✕ NaN", unseen > 0 && "log scale hides values ≤ 0"];
    this.flags.textContent = flags.filter(Boolean).join(" · ");
  }

  #whyEmpty(answer, unseen) {
    const { x, zoom } = axesOf(this);
    if (answer.error)
      return isOwnAxis(x) || this.#rowsWith([x]).length
        ? answer.error
        : `No run here has logged ${x}, the x axis`;
    if (unseen) return "A log scale cannot show these values: all are at or below 0.";
    if (answer.nonfinite.length) return "All these values are NaN or infinite";
    return zoom ? "No points in this range" : "No points to show";
  }

  #onZoom(changes) {
    const range = (axis) => {
      const ends = changes[`${axis}.range`] ?? [0, 1].map((end) => changes[`${axis}.range[${end}]`]);
      const now =
        ends.some((end) => end !== undefined) && [...this.plot.layout[axis].range].sort((a, b) => a - b);
      return now || undefined;
    };
    const [x, y] = [range("xaxis"), range("yaxis")];
    if (x || y) this.#zoomTo({ x: x ?? axesOf(this).zoom?.x, y: y ?? axesOf(this).zoom?.y });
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
      `${this.key}|${axesOf(this).x}`,
      zoom && { x: rounded(zoom.x), y: rounded(zoom.y), log: (zoom.y && axesOf(this).log) || undefined },
    );
  }

  #onKey(event) {
    const shift = ZOOM_KEYS[event.key];
    if (!this.plot.layout || event.ctrlKey || event.metaKey || event.altKey || !(shift || event.key === "0"))
      return;
    event.preventDefault();
    const range = axesOf(this).zoom?.x ?? this.plot.layout.xaxis.range;
    this.#zoomTo(shift && { x: range.map((end, index) => end + shift[index] * (range[1] - range[0])) });
  }

  #downloads() {
    const stem = fileStem(`${this.name || "return"} ${this.env}`);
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
      choice("Means and bands as CSV", ".csv", () => address("means.csv", this.#question())),
      choice("Every point as CSV", "_points.csv", () => address("points.csv", this.#question())),
      choice("Study file with this figure", ".toml", () => studyAddress([this])),
    ];
    return menu("Download", icon("download"), h(".popup.choices", {}, choices));
  }

  #picture(format) {
    const answer = this.#answer;
    const looks = new Map([...answer.lines, ...answer.means].map((group) => [group.label, group]));
    const titles = {
      top: this.env === "unknown" ? "" : this.env,
      x: axisName(answer.x, answer.clock),
      y:
        answer.metrics.map(([name]) => name).join(", ") + (view.smooth ? `, smoothed at ${view.smooth}` : ""),
    };
    const drawing = figure(answer, axesOf(this));
    return picture(this.plot, drawing, [...looks.values()], titles, format);
  }
}
