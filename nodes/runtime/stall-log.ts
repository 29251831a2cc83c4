import { InconclusiveFault, RecurringFault, type Fault } from '../../lib/common/errors';
import type { RedNode } from './red';

/** Four closes, each with its recovery. A rival is known before that. */
const MAX_DELAYED = 8;

/**
 * Logs the beginning and the end of a node's stalls. A close that may be a rival's is logged late, so that a
 * rival gets one line in all. Any other fault is logged at once, after those that wait.
 */
export class StallLog {
  readonly #node: RedNode;
  #delayed: { level: 'warn' | 'log'; text: string; part: string }[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(node: RedNode) {
    this.#node = node;
  }

  began(part: string, text: string, fault: Fault | undefined): void {
    if (fault instanceof RecurringFault) this.#delayed = this.#delayed.filter((line) => line.part !== part);
    this.#delayed.push({ level: 'warn', text, part });
    if (!(fault instanceof InconclusiveFault) || this.#delayed.length > MAX_DELAYED) return this.flush();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), fault.knownAfterMs).unref();
  }

  ended(part: string, text: string): void {
    if (this.#delayed.some((line) => line.part === part)) this.#delayed.push({ level: 'log', text, part });
    else this.#node.log(text);
  }

  flush(): void {
    clearTimeout(this.#timer);
    for (const { level, text } of this.#delayed.splice(0)) this.#node[level](text);
  }
}
