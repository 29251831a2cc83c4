import type { ServerResponse } from 'node:http';
import type { Attempt } from '../../lib/tracking/attempt';

const FIRST_ERROR_STATUS = 400;

/** A message that the response may deliver. */
export interface Carried {
  /** The node that got it. */
  node: string;
  /** Its attempt, if that has reached an `http response` node. */
  answering(): Attempt | undefined;
  onLost(): void;
}

/** One set of listeners serves all the parts of a split request: Node.js warns of a leak at the eleventh. */
const watches = new WeakMap<ServerResponse, ResponseWatch>();

/** An `http response` node calls `done` even if nobody listens, so only the response can tell that it was sent. */
export class ResponseWatch {
  /** `lost` if the connection closed before all of it was written. */
  state: 'open' | 'written' | 'lost';
  readonly carried = new Set<Carried>();
  readonly #response: ServerResponse;
  /** The attempts that wait until it is written, each with its node. */
  readonly #writing = new Map<Attempt, string>();

  private constructor(response: ServerResponse) {
    this.#response = response;
    this.state = response.destroyed ? 'lost' : 'open';
    const { socket } = response.req;
    response.once('prefinish', () => this.#onAnswered());
    // Node.js also emits `finish` for a write that has failed.
    response.once('finish', () => this.#end(socket.destroyed ? 'lost' : 'written'));
    response.once('close', () => this.#end('lost'));
  }

  static of(response: ServerResponse): ResponseWatch {
    const watch = watches.get(response) ?? new ResponseWatch(response);
    watches.set(response, watch);
    return watch;
  }

  get isAnswered(): boolean {
    return this.#response.headersSent;
  }

  #onAnswered(): void {
    if (this.state !== 'open' || this.#response.statusCode >= FIRST_ERROR_STATUS) return;
    for (const carried of this.carried) {
      const attempt = carried.answering();
      if (!attempt) continue;
      attempt.sentTo(carried.node);
      attempt.arrivedAt(carried.node, this);
      this.#writing.set(attempt, carried.node);
    }
  }

  #end(state: 'written' | 'lost'): void {
    if (this.state !== 'open') return;
    this.state = state;
    if (state === 'lost') for (const carried of this.carried) carried.onLost();
    for (const [attempt, node] of this.#writing) {
      if (state === 'written') attempt.commit();
      attempt.left(node, this);
    }
  }
}
