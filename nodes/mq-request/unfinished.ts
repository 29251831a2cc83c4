import { Notifier } from '../../lib/common/concurrency';
import type { FlowsEvent, Red } from '../runtime/red';
import type { SavedInputs } from '../runtime/saved-inputs';

/** Node-RED gives a node 15 s to close, and Docker gives the process 10 s. */
const REPLY_WAIT_MS = 5000;

export interface UnfinishedRequest {
  readonly nodeId: string;
  readonly saved: SavedInputs;
  /** False while an HTTP caller waits for it, who is told instead. */
  readonly canBeSaved: boolean;
  /** Ends it now, and calls `delete`. */
  giveUp(): void;
}

/** The requests that no source would send again. They outlive their nodes at a deploy, and must be saved at a stop. */
export class UnfinishedRequests {
  readonly #requests = new Set<UnfinishedRequest>();
  readonly #changed = new Notifier();
  #isStopping = false;
  #watchesExit = false;

  constructor(red: Red) {
    let running: FlowsEvent['config'] | undefined;
    red.events.on('flows:started', ({ config }) => {
      running = config;
      this.#isStopping = false;
    });
    // A deploy stops the flows with the configuration that it will start.
    red.events.on('flows:stopping', ({ config }) => (this.#isStopping = config === running));
  }

  /** True if the flows stop, and no others are about to start. */
  get isStopping(): boolean {
    return this.#isStopping;
  }

  add(request: UnfinishedRequest): void {
    this.#requests.add(request);
    // No node closes for a request whose node is deleted, or at a stop that comes during a deploy.
    if (!this.#watchesExit) process.once('exit', () => this.#saveAll());
    this.#watchesExit = true;
  }

  delete(request: UnfinishedRequest): void {
    if (this.#requests.delete(request) && this.#isStopping) this.#changed.notify();
  }

  /** For a stop: waits a while for the replies to a node and to those that it replaced, and gives up the rest. */
  async finish(nodeId: string): Promise<void> {
    const own = [...this.#requests].filter((request) => request.nodeId === nodeId);
    this.#giveUp(own.filter(({ canBeSaved }) => !canBeSaved));
    const signal = AbortSignal.timeout(REPLY_WAIT_MS);
    for (const request of own)
      while (this.#requests.has(request) && !signal.aborted) await this.#changed.waitUnlessAborted(signal);
    this.#giveUp(own);
  }

  #saveAll(): void {
    this.#isStopping = true;
    this.#giveUp([...this.#requests]);
  }

  #giveUp(requests: readonly UnfinishedRequest[]): void {
    for (const request of requests) if (this.#requests.has(request)) request.giveUp();
    for (const saved of new Set(requests.map((request) => request.saved))) saved.write();
  }
}
