import type { Fault } from '../../../common/errors';
import { CANCELLED } from '../../../engine/cancellation';
import { delayAfter, keepTrying } from '../../../engine/retry';
import type { OpenSink, Outgoing, Sink } from '../../../engine/sink';
import { formatAddress } from '../../../message/message';
import type { Request } from './request';

export interface SenderOptions {
  openSink: OpenSink;
  signal: AbortSignal;
  /** False while there is no queue for the replies. */
  canSend(): boolean;
  outgoingOf(request: Request): Outgoing;
  /** MQ will never take it. */
  onRefused(request: Request, fault: Fault): void;
  onChange(): void;
}

/** The requests that wait for one queue, in order. */
class Backlog {
  readonly requests = new Set<Request>();
  failures = 0;
  fault: Fault | undefined;
  retryAt = 0;
}

/** Puts requests in batches on one connection. A queue that is full delays only its own requests. */
export class Sender {
  isConnected = false;
  #connectionFault: Fault | undefined;
  /** It outlasts its requests, since nothing has shown that it is over. */
  #queueFault: Fault | undefined;
  /** By destination. The first has waited longest for its turn. */
  readonly #backlogs = new Map<string, Backlog>();
  #wake: (() => void) | undefined;
  readonly #options: SenderOptions;

  constructor(options: SenderOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.wake());
  }

  get fault(): Fault | undefined {
    return this.#connectionFault ?? this.#queueFault;
  }

  /** Why this request has not been put, if MQ has said. */
  faultFor({ call }: Request): Fault | undefined {
    return this.#connectionFault ?? this.#backlogs.get(formatAddress(call.destination))?.fault;
  }

  add(request: Request): void {
    const key = formatAddress(request.call.destination);
    const backlog = this.#backlogs.get(key) ?? new Backlog();
    this.#backlogs.set(key, backlog);
    backlog.requests.add(request);
    this.wake();
  }

  remove(request: Request): void {
    const key = formatAddress(request.call.destination);
    const requests = this.#backlogs.get(key)?.requests;
    if (requests?.delete(request) && requests.size === 0) this.#backlogs.delete(key);
  }

  wake(): void {
    this.#wake?.();
  }

  /** Resolves once the signal has aborted and the connection is closed. */
  run(): Promise<void> {
    const { openSink, signal } = this.#options;
    const onFault = (fault: Fault): void => this.#setConnection(fault);
    return keepTrying(
      async (progressed) => {
        let lost: Fault | undefined;
        const onLost = (fault: Fault): void => {
          lost = fault;
          this.wake();
        };
        const sink = await openSink({ signal, onLost });
        const onAbort = (): void => void sink.close();
        signal.addEventListener('abort', onAbort);
        try {
          this.#setConnection(undefined);
          while (!signal.aborted) {
            if (lost) throw lost;
            const backlog = this.#nextBacklog();
            if (!backlog) await this.#idle();
            else if (await this.#write(sink, backlog)) progressed();
          }
        } finally {
          signal.removeEventListener('abort', onAbort);
          await sink.close();
        }
      },
      { signal, onFault },
    );
  }

  #setConnection(fault: Fault | undefined): void {
    this.isConnected = !fault;
    this.#connectionFault = fault;
    this.#options.onChange();
  }

  #nextBacklog(): Backlog | undefined {
    if (!this.#options.canSend()) return undefined;
    const now = performance.now();
    for (const [key, backlog] of this.#backlogs) {
      if (backlog.retryAt > now) continue;
      this.#backlogs.delete(key);
      this.#backlogs.set(key, backlog);
      return backlog;
    }
    return undefined;
  }

  #idle(): Promise<void> {
    const waiting = this.#options.canSend() ? [...this.#backlogs.values()] : [];
    const retryAt = waiting.reduce((first, { retryAt }) => Math.min(first, retryAt), Infinity);
    return new Promise((resolve) => {
      const timer =
        retryAt < Infinity ? setTimeout(() => this.wake(), retryAt - performance.now()) : undefined;
      this.#wake = () => {
        this.#wake = undefined;
        clearTimeout(timer);
        // The requests that arrive in the same turn make one batch.
        setImmediate(resolve);
      };
    });
  }

  /** True if MQ took any. Throws if the connection is lost. */
  async #write(sink: Sink, backlog: Backlog): Promise<boolean> {
    const batch = firstOf(backlog, sink);
    const outcomes = await sink
      .write(batch.map((request) => this.#options.outgoingOf(request)))
      .finally(() => this.#removePut(batch));
    let stall: Fault | undefined;
    for (const [index, request] of batch.entries()) {
      const outcome = outcomes[index] ?? CANCELLED;
      if (outcome === 'committed' || outcome === CANCELLED) continue;
      if (outcome.kind === 'message') this.#options.onRefused(request, outcome);
      else stall ??= outcome;
    }
    if (stall?.kind === 'connection') throw stall;
    const hasPut = outcomes.includes('committed');
    if (hasPut) backlog.failures = 0;
    if (stall) backlog.retryAt = performance.now() + delayAfter(++backlog.failures, stall.kind);
    if (stall || hasPut) this.#setQueueFault(backlog, stall);
    return hasPut;
  }

  /** Where a commit's answer was lost, only a reply can tell. A second put could repeat the service's work. */
  #removePut(batch: readonly Request[]): void {
    for (const request of batch.filter(({ commitsBegun }) => commitsBegun > 0)) {
      this.remove(request);
      request.call.onPut?.();
    }
  }

  #setQueueFault(backlog: Backlog, fault: Fault | undefined): void {
    backlog.fault = fault;
    if (!fault && !this.#queueFault) return;
    this.#queueFault = fault ?? [...this.#backlogs.values()].find((other) => other.fault)?.fault;
    this.#options.onChange();
  }
}

function firstOf({ requests }: Backlog, { batchLimit }: Sink): Request[] {
  const batch: Request[] = [];
  let bytes = 0;
  for (const request of requests) {
    bytes += request.call.size;
    if (batch.length === batchLimit.count || (batch.length > 0 && bytes > batchLimit.bytes)) break;
    batch.push(request);
  }
  return batch;
}
