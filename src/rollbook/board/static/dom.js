// Builds elements. Text only ever goes in as text nodes, so no name or config can become markup.

/**
 * `h("button.quiet", {onclick, "aria-label": ...}, ...children)`; a null or false child is left out.
 * @returns {any} Its type depends on the selector.
 */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style")
      for (const [key, setting] of Object.entries(value)) element.style.setProperty(key, setting);
    else if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

let plainLabels = [];

/** A study's labels that hold maths are shown in ordinary signs, wherever they stand. */
export const showMathsAs = (labels) => (plainLabels = Object.entries(labels));
export const readable = (text) =>
  plainLabels.reduce((own, [maths, signs]) => own.split(maths).join(signs), text);

export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...kept.map((child) => (typeof child === "string" ? readable(child) : child)));
  return element;
}

/** A name that wraps after its separators, as its end is often all that tells it from another. */
export const wrappable = (text) =>
  readable(text)
    .split(/(?<=[=/_]|\D\.)/)
    .map((part, index) => [index > 0 && h("wbr"), part]);

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

/** Where `rebuild` moves or replaces the element in focus, the focus goes to what then stands in its place. */
function keepingFocus(parent, rebuild) {
  const active = document.activeElement;
  if (!parent.contains(active)) return rebuild();
  const place = [...parent.querySelectorAll(FOCUSABLE)].indexOf(active);
  rebuild();
  if (document.activeElement !== document.body) return;
  const heir = parent.matches("main") ? parent : parent.querySelectorAll(FOCUSABLE)[place];
  (active.isConnected ? active : (heir ?? parent.closest("[tabindex]")))?.focus({ preventScroll: true });
}

const shown = new WeakMap();

/** Rebuilds only when `basis` changed, so that a live update costs no focus, selection or open menu. */
export function refill(element, basis, build) {
  const signature = JSON.stringify(basis);
  if (shown.get(element) === signature) return;
  shown.set(element, signature);
  keepingFocus(element, () => fill(element, build()));
}

/** Keeps a part, `{element, update?, dispose?}`, for each item, and reuses it while its key stays. */
export class Parts {
  #parts = new Map();

  constructor(parent, create) {
    this.parent = parent;
    this.create = create;
  }

  show(items, keyOf = (item) => item.key) {
    keepingFocus(this.parent, () => this.#arrange(new Map(items.map((item) => [keyOf(item), item]))));
  }

  #arrange(wanted) {
    for (const [key, part] of this.#parts) {
      if (wanted.has(key)) continue;
      part.dispose?.();
      part.element.remove();
      this.#parts.delete(key);
    }
    let next = this.parent.firstChild;
    for (const [key, item] of wanted) {
      if (!this.#parts.has(key)) this.#parts.set(key, this.create(item));
      const part = this.#parts.get(key);
      if (part.element === next) next = next.nextSibling;
      else this.parent.insertBefore(part.element, next);
      part.update?.(item);
    }
  }

  dispose() {
    this.show([]);
  }
}

const ICONS = {
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM20 20l-4-4",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  wide: "M14 4h6v6M10 20H4v-6M20 4l-6 6M4 20l6-6",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  keys: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14h8",
  plus: "M12 5v14M5 12h14",
  pin: "M9 4h6l-1 6 4 4H6l4-4zM12 14v7",
  log: "M4 20C5 10 9 6 20 4M4 4v16h16",
  fold: "M9 6l6 6-6 6",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export function iconButton(name, label, onclick) {
  return h("button.tool", { title: label, "aria-label": label, onclick }, icon(name));
}

/** A button that opens `body`. Escape or a click elsewhere closes it. */
export function menu(label, face, body) {
  return h("details.menu", {}, h("summary.tool", { title: label, "aria-label": label }, face), body);
}

export function closeMenus(except) {
  for (const open of document.querySelectorAll("details")) {
    if (!open.matches(".menu[open]") || open.contains(except)) continue;
    if (open.contains(document.activeElement)) open.querySelector("summary").focus();
    open.open = false;
  }
}

/** @param {Api.Notices} answer */
export const messagesOf = ({ findings = [] }) => findings.map(({ message }) => message);

/** Warnings behind a counted sign, which is hidden while there are none. */
export function warningsMenu() {
  const [count, list] = [h("span"), h("ul.popup.warnings")];
  const element = menu("Warnings", [icon("warning"), count], list);
  element.classList.add("caution");
  element.hidden = true;
  const update = (messages) => {
    element.hidden = !messages.length;
    element.firstChild.setAttribute("aria-label", `Warnings: ${messages.length}`);
    refill(count, messages.length, () => String(messages.length));
    refill(list, messages, () => messages.map((message) => h("li", {}, message)));
  };
  return { element, update };
}

/** A name or a cell that is not yet a `th` or `td` is put in one. */
export function table(selector, names, rows) {
  const row = (tag) => (cells) =>
    h(
      "tr",
      {},
      cells.map((cell) =>
        [cell].flat().every((one) => one instanceof HTMLTableCellElement) ? cell : h(tag, {}, cell),
      ),
    );
  return h(selector, {}, h("thead", {}, row("th")(names)), h("tbody", {}, rows.map(row("td"))));
}

export function emptyState(title, ...explanation) {
  return h(".empty", {}, h("h2", {}, title), explanation);
}

/** Returns an `update` that reaches `draw` only while the element is near the screen, and its `dispose`. */
export function whileNear(element, draw) {
  let [item, isNear] = [null, false];
  const update = (next = item) => {
    item = next;
    if (isNear) draw(item);
  };
  const changed = (entries) => {
    isNear = entries.at(-1).isIntersecting;
    update();
  };
  const observer = new IntersectionObserver(changed, {
    root: document.querySelector("main"),
    rootMargin: "150px",
  });
  observer.observe(element);
  return { update, dispose: () => observer.disconnect() };
}
