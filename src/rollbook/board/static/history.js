// The browser's history: an entry for each step that the user takes, and how far each was scrolled.

// Safari refuses more than 100 writes in ten seconds, which a dragged slider would pass.
const QUICK_WRITES = 30;
const SCROLLERS = "main, main .sheet";

const scrolls = new Map();
let current = null;
let pending = null;
let recentWrites = 0;

const scrollers = () => [...document.querySelectorAll(SCROLLERS)];

function leave() {
  scrolls.set(
    current,
    scrollers().map((one) => ({ left: one.scrollLeft, top: one.scrollTop })),
  );
}

/** Leaving out the query also takes the token out of the address bar. */
function write(fragment, isStep) {
  if (isStep) current = Math.random();
  history[isStep ? "pushState" : "replaceState"](current, "", location.pathname + fragment);
}

/** With `isStep`, Back returns to what was there before. Otherwise that is overwritten. */
export function record(fragment, isStep) {
  if (isStep && !pending?.isStep) leave();
  if (recentWrites < QUICK_WRITES && !pending) {
    recentWrites += 1;
    setTimeout(() => (recentWrites -= 1), 10_000);
    return write(fragment, isStep);
  }
  if (!pending) setTimeout(writePending, 250);
  pending = { fragment, isStep: isStep || pending?.isStep };
}

function writePending() {
  if (pending) write(pending.fragment, pending.isStep);
  pending = null;
}

/** `show` is to draw what the address says: now, and after a link, Back or Forward. */
export function followHistory(show) {
  const arrive = () => {
    leave();
    pending = null;
    current = history.state ?? Math.random();
    write(location.hash, false);
    show();
    scrollers().forEach((one, index) => one.scrollTo(scrolls.get(current)?.[index] ?? {}));
  };
  history.scrollRestoration = "manual";
  addEventListener("popstate", arrive);
  arrive();
}
