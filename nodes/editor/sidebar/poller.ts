import { callAdmin } from '../admin-call';

const INTERVAL_MS = 1000;
const INTERVAL_AFTER_FAILURE_MS = 4000;
/** Figures that stand still must not pass for live ones. */
const ANSWER_LIMIT_MS = 5000;

export interface Watcher<Answer> {
  onAnswer(answer: Answer): void;
  onFailure(message: string): void;
}

/** Asks a route each second, one call at a time, and only while `element` can be seen. */
export class Poller<Answer> {
  #timer: number | undefined;
  #call: AbortController | undefined;
  #isInView = false;

  constructor(
    private readonly path: string,
    element: HTMLElement,
    private readonly watcher: Watcher<Answer>,
  ) {
    new IntersectionObserver((entries) => {
      this.#isInView = entries.at(-1)?.isIntersecting === true;
      this.refresh();
    }).observe(element);
    document.addEventListener('visibilitychange', () => this.refresh());
  }

  /** Asks now. An answer still to come could be from before an action, so it is not used. */
  refresh(): void {
    window.clearTimeout(this.#timer);
    this.#call?.abort();
    if (this.#isInView && !document.hidden) void this.#ask();
  }

  async #ask(): Promise<void> {
    const { signal: replaced } = (this.#call = new AbortController());
    const signal = AbortSignal.any([replaced, AbortSignal.timeout(ANSWER_LIMIT_MS)]);
    const outcome = await callAdmin<Answer>(this.path, { signal }).then(
      (answer) => ({ answer }),
      (error: unknown) => error as Error,
    );
    if (replaced.aborted) return;
    const hasFailed = outcome instanceof Error;
    this.#timer = window.setTimeout(
      () => this.refresh(),
      hasFailed ? INTERVAL_AFTER_FAILURE_MS : INTERVAL_MS,
    );
    if (hasFailed) this.watcher.onFailure(outcome.message);
    else this.watcher.onAnswer(outcome.answer);
  }
}
