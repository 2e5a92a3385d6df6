// The page's frame: the top bar, the sidebar, the current tab and the keyboard.

import { ask } from "./api.js";
import { Parts, closeMenus, emptyState, h, icon, iconButton, menu, refill, warningsMenu } from "./dom.js";
import { whole } from "./format.js";
import { hideTooltip } from "./plot.js";
import { board, followRuns, isFiltered, selected } from "./runs.js";
import { studyAddress, viewOfStudy } from "./saving.js";
import { sidebar } from "./sidebar.js";
import { compareTab } from "./tabs/compare.js";
import { curvesTab } from "./tabs/curves.js";
import { episodesTab } from "./tabs/episodes.js";
import { mediaTab } from "./tabs/media.js";
import { rolloutsTab } from "./tabs/rollouts.js";
import { runTab } from "./tabs/run.js";
import { sweepTab } from "./tabs/sweep.js";
import { needsAttention, runsTab } from "./tabs/table.js";
import { adoptDefaults, change, followView, link, theme, view } from "./view.js";

const TABS = {
  curves: "Curves",
  runs: "Runs",
  episodes: "Episodes",
  compare: "Compare",
  media: "Media",
  sweep: "Sweep",
  rollouts: "Rollouts",
};
const CONTENTS = {
  curves: curvesTab,
  runs: runsTab,
  episodes: episodesTab,
  compare: compareTab,
  media: mediaTab,
  sweep: sweepTab,
  rollouts: rolloutsTab,
  run: runTab,
  reading,
  none: noRuns,
};

const next = (choices, current) => choices[(choices.indexOf(current) + 1) % choices.length];
const switchTheme = () => change({ theme: next(["light", "dark"], theme()) });
function switchScale() {
  const panel = document.activeElement.closest(".panel") ?? main.querySelector(".panel:hover");
  panel?.querySelector("[aria-label='Log scale']")?.click();
}
const SHORTCUTS = {
  "/": ["Search", () => main.querySelector("[type=search]")?.focus()],
  s: ["Means, both or seeds", () => change({ show: next(["mean", "both", "seeds"], view.show) })],
  x: ["The next x axis", () => change({ x: next(["step", "time", "episode"], view.x) })],
  l: ["Log scale of the plot in focus, or under the pointer", switchScale],
  t: ["Light or dark", switchTheme],
  "?": ["This list", () => (help.open = !help.open)],
};

function reading() {
  const words = h("p.muted");
  const show = ({ text }) => (words.textContent = text);
  const timer = setInterval(() => ask("api/progress").then(show, () => {}), 1000);
  return { element: emptyState("Reading the runs…", words), dispose: () => clearInterval(timer) };
}

function noRuns() {
  const paths = board.overview.paths;
  const example = `import rollbook\n\nwith rollbook.start(${JSON.stringify(paths[0])}, algo="ppo", env="CartPole-v1", seed=0) as run:\n    run.log({"loss": 0.31}, step=2048)`;
  const element = emptyState(
    "No runs yet",
    h(
      "p",
      {},
      "Watching ",
      paths.map((path, index) => [index > 0 && ", ", h("code", {}, path)]),
      ". A run appears here as soon as it starts:",
    ),
    h("pre", {}, example),
    h(
      "p.muted",
      {},
      "TensorBoard event files, Stable-Baselines3 folders and CSV or JSON Lines logs open as they are.",
    ),
  );
  const reasons = element.appendChild(h("div"));
  const update = () =>
    refill(reasons, board.warnings, () => board.warnings.map((warning) => h("p.notice", {}, warning)));
  return { element, update };
}

function keyList() {
  const keys = [
    ["1 – 7", "The tabs"],
    ...Object.entries(SHORTCUTS).map(([key, [meaning]]) => [key, meaning]),
    ["+ − ← → 0", "Zoom, move and reset the plot in focus"],
    ["drag", "Zoom; a double click resets"],
  ];
  return h(
    "dl.popup.keys",
    {},
    keys.map(([key, meaning]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)]),
  );
}

const tabLinks = Object.entries(TABS).map(([tab, name]) => h("a", { "data-tab": tab }, name));
const alarm = tabLinks[1].appendChild(
  h("span.alarm", { title: "Runs in which something went wrong", hidden: true }),
);
const [pulse, place] = [h("span.pulse", { role: "status" }), h("span.place")];
const [warnings, help, side] = [
  warningsMenu(),
  menu("Keyboard shortcuts", icon("keys"), keyList()),
  sidebar(),
];
const save = h(
  "a.tool.save",
  {
    href: "#",
    download: "study.toml",
    title: "With a figure for each pinned metric, or else for the first",
    "aria-label": "Save as a study file",
    onclick: () => (save.href = studyAddress()),
  },
  icon("download"),
  h("span", {}, "Save as a study file"),
);
const main = h("main", { tabIndex: -1, onscroll: hideTooltip });
const content = new Parts(main, (name) => {
  main.scrollTop = 0;
  hideTooltip();
  return CONTENTS[name]();
});

function renderBar() {
  const rows = [...board.rows.values()];
  for (const anchor of tabLinks) {
    anchor.href = link({
      tab: anchor.dataset.tab,
      run: "",
      solo: anchor.dataset.tab === "runs" ? "" : view.solo,
    });
    anchor.setAttribute(
      "aria-current",
      anchor.dataset.tab === (view.tab === "run" ? "runs" : view.tab) ? "page" : "false",
    );
  }
  const troubled = rows.filter(needsAttention).length;
  Object.assign(alarm, { hidden: !troubled, textContent: whole(troubled) });
  const running = rows.filter((row) => row.status === "running").length;
  const state = board.outage ? "Disconnected" : running ? `${whole(running)} running` : "Live";
  refill(pulse, state, () => state);
  pulse.classList.toggle("down", Boolean(board.outage));
  place.textContent = place.title = board.overview?.paths.join(", ") ?? "";
  warnings.update(board.outage ? [board.outage, ...board.warnings] : board.warnings);
  document.title = `${TABS[view.tab] ?? "Run"} · rollbook`;
}

function render() {
  document.documentElement.dataset.theme = theme();
  renderBar();
  side.element.hidden = !board.rows.size;
  const isKnown = !board.rows.size || isFiltered(render);
  if (board.rows.size) side.update();
  if (!isKnown) return;
  save.hidden = !selected().some((row) => row.metrics.length && !row.excluded);
  content.show([board.rows.size ? view.tab : board.overview ? "none" : "reading"], String);
}

function onKey(event) {
  const isTyping = event.target.matches("input[type=search], select, dialog *");
  if (event.key === "Escape") return isTyping && !event.target.closest(".menu") ? main.focus() : closeMenus();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const tab = tabLinks[Number(event.key) - 1];
  if (!tab && !Object.hasOwn(SHORTCUTS, event.key)) return;
  event.preventDefault();
  if (tab) tab.click();
  else SHORTCUTS[event.key][1]();
}

document.body.append(
  h("button.plain.skip", { onclick: () => main.focus() }, "Skip to the content"),
  h("header.top", {}, [
    h("h1", {}, h("img", { src: "static/icon.svg", alt: "" }), "rollbook"),
    h("nav", { "aria-label": "Tabs" }, tabLinks),
    [place, pulse, save, warnings.element, help, iconButton("theme", "Light or dark", switchTheme)],
  ]),
  side.element,
  main,
);
addEventListener("keydown", onKey);
addEventListener("click", (event) => closeMenus(event.target));
// plotly swallows the press, and the keys would stay with the control that was used before.
main.addEventListener(
  "pointerdown",
  ({ target }) => target.closest(".plot")?.focus({ preventScroll: true }),
  true,
);
followView(render);
followRuns((isNewOverview) => {
  if (isNewOverview) adoptDefaults(viewOfStudy());
  render();
});
