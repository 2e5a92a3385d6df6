// A card with a plot that is not zoomed, and that is drawn again when its size or the theme changes.

import { h } from "./dom.js";
import { CONFIG, layout, plotly, whenResized } from "./plot.js";
import { theme } from "./view.js";

/** `show(basis, build)` draws the `{data, axes}` of `build()`, unless it did so for this very `basis`. */
export function chartCard() {
  const [plot, heading, caption] = [h(".plot", { role: "img", tabIndex: -1 }), h("h3"), h("footer")];
  let [wanted, drawn] = [null, []];
  async function draw() {
    const Plotly = await plotly;
    const state = [wanted?.basis, theme(), plot.clientWidth];
    if (!wanted || !plot.isConnected || state.every((part, index) => part === drawn[index])) return;
    drawn = state;
    const { data, axes } = wanted.build();
    for (const axis of [axes.xaxis, axes.yaxis]) axis.fixedrange = true;
    await Plotly.react(plot, data, layout(plot, axes), CONFIG);
  }
  const endResizing = whenResized(plot, draw);
  const show = (basis, build) => {
    wanted = { basis, build };
    draw();
  };
  const dispose = () => {
    endResizing();
    window.Plotly?.purge(plot);
  };
  const element = h("article.card.panel", {}, h("header", {}, heading), h(".stage", {}, plot), caption);
  return { element, plot, heading, caption, show, dispose };
}
