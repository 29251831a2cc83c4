import type { Plan } from '../config/plan';
import { tracedIn } from '../config/trace-settings';
import { Trace } from './trace';

/** Keeps the trace of each rule for as long as deploys keep the rule. */
export class Traces {
  /** By node id. */
  readonly #traces = new Map<string, Trace>();
  readonly #log: (line: string) => void;

  constructor(log: (line: string) => void) {
    this.#log = log;
  }

  get all(): Trace[] {
    return [...this.#traces.values()];
  }

  /** Call it before any node applies the plan. */
  apply(plan: Plan): void {
    const traced = tracedIn(plan);
    const ids = new Set(traced.map(({ id }) => id));
    const removed = new Map(this.all.filter(({ id }) => !ids.has(id)).map((trace) => [trace.name, trace]));
    for (const id of this.#traces.keys()) if (!ids.has(id)) this.#traces.delete(id);
    for (const node of traced) {
      // A rule that is cut and pasted keeps its name, and gets a new id.
      const moved = this.#traces.has(node.id) ? undefined : removed.get(node.name);
      if (moved && removed.delete(node.name)) this.#traces.set(node.id, moved);
      this.of(node.id).configure(node);
    }
  }

  find(id: string): Trace | undefined {
    return this.#traces.get(id);
  }

  /** For a rule or an in-node of the running plan. */
  of(id: string): Trace {
    const trace = this.#traces.get(id) ?? new Trace(this.#log);
    this.#traces.set(id, trace);
    return trace;
  }
}
