// Asking the server.

/** An empty list is sent as `name=`, which the server tells from no `name` at all. */
export function address(route, parameters) {
  const pairs = Object.entries(parameters)
    .filter(([, value]) => value != null)
    .flatMap(([name, value]) =>
      (Array.isArray(value) ? (value.length ? value : [""]) : [value]).map((one) => [name, one]),
    )
    .map(([name, value]) => [name, typeof value === "boolean" ? Number(value) : value]);
  return `api/${route}?${new URLSearchParams(pairs)}`;
}

export class Refusal extends Error {}

export async function ask(url, signal) {
  const response = await fetch(url, { signal });
  if (response.ok) return response.json();
  const reason = await response.json().catch(() => ({}));
  throw new Refusal(reason.error ?? `The server answered ${response.status}; its terminal has the details.`);
}

/**
 * Keeps one answer current: at once when the question changes, and at an easy pace when the data does.
 * @template {keyof Routes} Route
 */
export class Feed {
  #url = null;
  #wanted = null;
  #had = null;
  #request = null;
  #rest = null;
  #last = null;

  /**
   * @param {Route} route
   * @param {Element} element It is marked busy while the question is a new one.
   * @param {(answer: Answer<Route>) => unknown} receive
   */
  constructor(route, element, receive) {
    this.route = route;
    this.element = element;
    this.receive = receive;
  }

  want(parameters, freshness) {
    const url = address(this.route, parameters);
    this.#wanted = freshness;
    if (url !== this.#url) {
      this.stop();
      this.#url = url;
      this.element.setAttribute("aria-busy", "true");
    }
    this.#fetchIfStale();
  }

  stop() {
    this.#request?.abort();
    clearTimeout(this.#rest);
    this.#url = this.#last = this.#had = this.#request = this.#rest = null;
  }

  async #fetchIfStale() {
    if (this.#request || this.#rest || this.#had === this.#wanted) return;
    const request = (this.#request = new AbortController());
    const [began, freshness] = [performance.now(), this.#wanted];
    const answer = await ask(this.#url, request.signal).catch((error) =>
      error instanceof Refusal ? { error: error.message } : null,
    );
    if (request.signal.aborted) return;
    this.#request = null;
    if (!answer) return; // The server is away. Its return changes the freshness, and so asks again.
    this.#had = freshness;
    // Resting as long as the answer took leaves the machine to the training.
    this.#rest = setTimeout(() => {
      this.#rest = null;
      this.#fetchIfStale();
    }, performance.now() - began);
    // A run's new points are mostly of other metrics, and drawing costs far more than this does.
    const text = JSON.stringify(answer);
    if (text === this.#last) return;
    this.#last = text;
    await this.receive(answer);
    if (!request.signal.aborted && this.#had !== null) this.element.setAttribute("aria-busy", "false");
  }
}
