import { faultOf, type Fault } from '../../lib/common/errors';
import { keepTrying } from '../../lib/engine/retry';
import type { OpenSink, Sink } from '../../lib/engine/sink';
import type { Address } from '../../lib/message/message';

type Kind = Address['kind'];

interface ProbeEvents {
  /** Undefined once it has connected. */
  onConnection(fault: Fault | undefined): void;
  /** Undefined once the destination has opened, or is no longer tried. */
  onDestination(key: string, destination: Address, fault: Fault | undefined): void;
}

/**
 * Producers connect on demand. So this connects and opens the known destinations, to show a fault before the
 * first message. It disconnects as soon as all have opened.
 */
export class Probe {
  readonly finished: Promise<void>;
  readonly #stopping = new AbortController();
  /** Those that have yet to open. */
  readonly #destinations: Map<string, Address>;
  readonly #events: ProbeEvents;
  readonly #sinkFor: (kind: Kind) => OpenSink;
  #sink: Sink | undefined;
  /** For Amlen's queues, when the first connection is over MQTT. */
  #second: Sink | undefined;
  #needsConnection: boolean;

  /** It connects as for `likelyKind`. Without `needsConnection`, it lasts only while a destination is left. */
  constructor(
    sinkFor: (kind: Kind) => OpenSink,
    likelyKind: Kind,
    destinations: ReadonlyMap<string, Address>,
    needsConnection: boolean,
    events: ProbeEvents,
  ) {
    this.#sinkFor = sinkFor;
    const open = sinkFor(likelyKind);
    this.#destinations = new Map(destinations);
    this.#needsConnection = needsConnection;
    this.#events = events;
    const { signal } = this.#stopping;
    const onFault = (fault: Fault): void => {
      if (this.#sink) return;
      this.#needsConnection = true;
      events.onConnection(fault);
    };
    this.finished = keepTrying(() => this.#try(open), { signal, onFault }).then(() => this.#disconnect());
  }

  get remaining(): ReadonlyMap<string, Address> {
    return this.#destinations;
  }

  /** A message is on its way there, and its put will tell. */
  skip(key: string): void {
    const destination = this.#destinations.get(key);
    if (!destination) return;
    this.#destinations.delete(key);
    this.#events.onDestination(key, destination, undefined);
    this.#stopIfIdle();
  }

  /** A producer's own connection shows how the server is. */
  skipConnection(): void {
    this.#needsConnection = false;
    this.#stopIfIdle();
  }

  stop(): void {
    for (const key of this.#destinations.keys()) this.skip(key);
    this.skipConnection();
  }

  #stopIfIdle(): void {
    if (this.#needsConnection || this.#destinations.size > 0 || this.#stopping.signal.aborted) return;
    this.#stopping.abort();
    // This ends a call that is under way. `finished` waits for it.
    for (const sink of [this.#sink, this.#second]) void sink?.close();
  }

  async #try(open: OpenSink): Promise<void> {
    const { signal } = this.#stopping;
    const sink = (this.#sink ??= await open({ signal, onLost: () => undefined }));
    if (signal.aborted) return;
    this.#needsConnection = false;
    this.#events.onConnection(undefined);
    let last: Fault | undefined;
    for (const [key, destination] of this.#destinations) {
      const fault = await (sink.tryDestination?.(destination) ?? this.#trySecond(destination));
      if (fault?.kind === 'connection' && sink.tryDestination) {
        await this.#disconnect();
        throw fault;
      }
      if (!this.#destinations.has(key)) continue;
      if (!fault) this.#destinations.delete(key);
      this.#events.onDestination(key, destination, fault);
      last = fault ?? last;
    }
    if (last) throw last;
  }

  /** A fault of this connection concerns only the destinations that need it. */
  async #trySecond(destination: Address): Promise<Fault | undefined> {
    const { signal } = this.#stopping;
    try {
      const sink = (this.#second ??= await this.#sinkFor(destination.kind)({
        signal,
        onLost: () => undefined,
      }));
      const fault = await sink.tryDestination?.(destination);
      if (fault?.kind === 'connection') {
        this.#second = undefined;
        await sink.close();
      }
      return fault;
    } catch (error) {
      return faultOf(error);
    }
  }

  async #disconnect(): Promise<void> {
    const sinks = [this.#sink, this.#second];
    this.#sink = this.#second = undefined;
    await Promise.all(sinks.map(async (sink) => sink?.close()));
  }
}
