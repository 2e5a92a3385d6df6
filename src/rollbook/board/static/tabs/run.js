// One run: its config, provenance, checkpoints and metrics.

import { Feed, address } from "../api.js";
import { emptyState, h, messagesOf, refill, table, wrappable } from "../dom.js";
import { faultItem } from "../faults.js";
import { ago, counted, moment, whole } from "../format.js";
import { board, freshness } from "../runs.js";
import { link, view } from "../view.js";
import { badges, statesOf } from "./table.js";

const MOST_ROWS = 500;

function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== "");
  return (
    known.length > 0 &&
    h(
      "dl",
      {},
      known.map(([name, value, isNotable]) => [
        h(isNotable ? "dt.notable" : "dt", {}, name),
        h("dd", {}, value),
      ]),
    )
  );
}

/** A name or a path may wrap anywhere, and a number or a time nowhere. */
function unbroken(content) {
  if (typeof content !== "string") return content;
  return /^[-+\d][-+\d.,:e ]*$/.test(content) ? h("span.figure", {}, content) : wrappable(content);
}

function list(names, rows) {
  const shown = rows.slice(0, MOST_ROWS).map((cells) => cells.map((cell) => [cell].flat().map(unbroken)));
  const rest = rows.length > MOST_ROWS && h("p.muted", {}, `and ${whole(rows.length - MOST_ROWS)} more`);
  return rows.length > 0 && [table("table.list", names, shown), rest];
}

function origin({ git, command, directory, host, system, python }) {
  const commit = git?.commit && git.commit + (git.dirty ? " (with uncommitted changes)" : "");
  return [
    ["commit", commit],
    ["branch", git?.branch],
    ["command", command],
    ["directory", directory],
    ["host", host],
    ["system", system],
    ["python", python],
  ];
}

/** It is fetched when it is opened. */
function uncommitted({ file, left_out = [] }) {
  const text = h("pre.error");
  const ontoggle = async () => {
    const response = await fetch(address("file", { run: view.run, name: file }));
    text.textContent = response.ok ? await response.text() : "They cannot be read.";
  };
  const unkept = left_out.length > 0 && h("p.muted", {}, `Not kept: ${left_out.join(", ")}`);
  return [file && h("details", { ontoggle }, h("summary", {}, "Uncommitted changes"), text), unkept];
}

function provenance(found) {
  const packages = Object.entries(found.packages ?? {});
  const listed =
    packages.length > 0 &&
    h("details", {}, h("summary", {}, counted(packages.length, "package")), facts(packages));
  const known = facts(origin(found));
  return known && [known, found.diff && uncommitted(found.diff), listed];
}

function resume(one) {
  const changed = one.config.map(([key, value]) => [`config.${key}`, value, true]);
  return [
    h("h4", {}, `${moment(one.time)}, having been ${one.previous_status}`),
    facts([...origin(one.provenance).slice(0, 5), ...changed]),
  ];
}

function card(title, absence) {
  const body = h(".body", { tabIndex: 0 });
  const element = h("section.card", {}, h("header", {}, h("h3", {}, title)), body);
  const update = (basis, build) =>
    refill(body, basis, () => {
      const content = build();
      element.hidden = !content && !absence;
      return content || h("p.muted", {}, absence);
    });
  return { element, update };
}

export function runTab() {
  const head = h(".toolbar");
  const cards = {
    faults: card("What went wrong"),
    about: card("Run"),
    config: card("Config", "No config was recorded."),
    provenance: card("Provenance", "This run's format records none."),
    checkpoints: card("Checkpoints", "None were marked."),
    resumes: card("Resumed"),
    output: card("The end of its job's output"),
    metrics: card("Metrics", "Nothing has been logged."),
  };
  const stack = (...names) =>
    h(
      ".stack",
      {},
      names.map((name) => cards[name].element),
    );
  const page = h(
    ".columns",
    {},
    stack("faults", "about", "config", "checkpoints"),
    stack("provenance", "resumes", "output", "metrics"),
  );
  const notice = h("div");
  const element = h("div", {}, head, page, notice);
  /** @type {Answer<"run"> & {key: string}} */
  let answer = null;
  const feed = new Feed("run", element, (received) => {
    answer = { ...received, key: view.run };
    update();
  });

  /** @param {Run} row */
  function showCards(row) {
    const about = [
      ...["algo", "env", "seed", "tag"].map((key) => [key, row.values.get(key)?.join(", ")]),
      ["step", row.step == null ? null : whole(row.step) + (row.planned ? ` of ${whole(row.planned)}` : "")],
      ["started", answer.started ? moment(answer.started) : null],
      ["last sign of life", row.seen && ago(board.now - row.seen)],
      ["path", answer.path],
      ["format", answer.format],
      ["excluded", row.excluded],
      ...answer.history,
      ...answer.notes.map((note) => ["note", note]),
      ...messagesOf(answer).map((warning) => ["warning", warning, true]),
    ];
    const config = answer.config.map(([key, value]) => [
      key,
      value || '""',
      board.overview.columns.includes(key),
    ]);
    const checkpoints = answer.checkpoints.map((mark) => [
      whole(mark.step),
      moment(mark.time),
      mark.counters.flatMap(([name, value], index) => [`${index ? ", " : ""}${name}=`, value]),
    ]);
    const metricRow = ({ metric, clock, points }) => [metric, clock, whole(points)];
    const [faults, { error_text: error }] = [row.faults, answer];
    cards.faults.update(
      [faults, error, link()],
      () =>
        (faults.length > 0 || error) && [
          h(
            "ul.faults",
            {},
            faults.map((fault) => faultItem(row, fault)),
          ),
          error && h("pre.error", {}, error),
        ],
    );
    cards.output.update(answer.output, () => answer.output && h("pre.error", {}, answer.output));
    cards.about.update(about, () => facts(about));
    cards.config.update(config, () => facts(config));
    cards.provenance.update(answer.provenance, () => provenance(answer.provenance));
    cards.checkpoints.update(checkpoints, () =>
      list(["Step", "Time", "Counters"], [...checkpoints].reverse()),
    );
    cards.resumes.update(answer.resumes, () => answer.resumes.length > 0 && answer.resumes.map(resume));
    cards.metrics.update(answer.metrics, () =>
      list(["Metric", "Clock", "Points"], answer.metrics.map(metricRow)),
    );
  }

  function update() {
    const row = board.rows.get(view.run);
    const alone = link({ tab: "curves", run: "", solo: view.run });
    refill(head, [alone, row?.run, row && statesOf(row)], () => [
      h("a", { href: link({ tab: "runs", run: "", solo: "" }) }, "Runs"),
      row && [
        h("span.muted", {}, "/"),
        h("h2", {}, row.run),
        badges(row),
        h("a.plain.last", { href: alone }, "Show its curves"),
      ],
    ]);
    if (row) feed.want({ run: row.key }, freshness([row]));
    const problem = row ? answer?.error : "It is not under the board's paths.";
    page.hidden = Boolean(problem) || answer?.key !== view.run;
    refill(
      notice,
      problem ?? null,
      () => problem && emptyState("This run cannot be shown", h("p", {}, problem)),
    );
    if (!page.hidden) showCards(row);
  }
  return { element, update, dispose: () => feed.stop() };
}
