// Opens the source of an exactly-once input, and shows how its destinations fare.
import { Fault } from '../../lib/common/errors';
import type { ExactlyOncePath, PathDestination } from '../../lib/config/guarantee';
import type { InputSpec } from '../../lib/config/inputs';
import type { CommitterEvents } from '../../lib/engine/committer';
import { STARTING, type Counter, type Health } from '../../lib/engine/health';
import type { OpenSource, Received } from '../../lib/engine/source';
import { TransactedSource } from '../../lib/engine/transacted-source';
import { entryOf } from '../../lib/exactly-once/entries';
import { transactionalSource, type Destination } from '../../lib/exactly-once/open';
import type { StateRegistry } from '../../lib/exactly-once/registry';
import type { TrackingParts } from '../runtime/dispatcher';
import type { Monitor } from '../runtime/monitor';
import { serverProblems, type Servers } from '../runtime/servers';
import type { StatusReporter, StatusReporters } from '../runtime/status';
import { idempotencyKeyReader } from './idempotency-key';

export interface ExactlyOnceParts extends TrackingParts {
  states: StateRegistry;
  servers: Servers;
  monitor: Monitor;
  writerReporters: StatusReporters;
}

interface Host {
  parts: ExactlyOnceParts;
  /** Names this input among the parts of a status. */
  part: string;
  /** These two are of the present plan, in which only the out-nodes can differ. */
  inputSpec(): InputSpec;
  path(): ExactlyOncePath;
  ownerReporter(): StatusReporter;
  onCount(counter: Counter, count: number): void;
  onDuplicate(received: Received): void;
}

export class ExactlyOnceInput {
  readonly #host: Host;
  /** By server. */
  readonly #healths = new Map<string, Health>();
  /** The reporters that show one of those. */
  readonly #shown = new Map<StatusReporter, Set<string>>();

  #isClosed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  source(): OpenSource {
    const host = this.#host;
    const { input } = host.inputSpec();
    const { idempotencyKey } = host.path();
    const open = transactionalSource(input, host.path());
    const form = (): InputSpec['reader']['settings']['payloadAs'] =>
      host.inputSpec().reader.settings.payloadAs;
    return async (context) => {
      const [first, ...others] = await Promise.all(host.path().destinations.map((one) => this.#claim(one)));
      if (!first) throw new RangeError('a path with no destination');
      return TransactedSource.open((inner) => open([first, ...others], inner), context, {
        serverOf: (writer) =>
          host.path().destinations.find(({ writers }) => writers.includes(writer))?.server,
        eventsOf: (server) => this.#eventsOf(server),
        keyOf: idempotencyKey ? idempotencyKeyReader(host.parts.red, idempotencyKey, form) : undefined,
        onCount: (counter, count) => host.onCount(counter, count),
        onDuplicate: (received) => host.onDuplicate(received),
      });
    };
  }

  /** Call it after a deploy, which may have replaced the out-nodes. */
  show(): void {
    for (const [server, health] of this.#healths) this.#show(server, health);
  }

  close(): void {
    this.#isClosed = true;
    for (const [reporter, parts] of this.#shown) for (const part of parts) reporter.forget(part);
    this.#shown.clear();
  }

  async #claim(destination: PathDestination): Promise<Destination> {
    const host = this.#host;
    const { states, servers, flow } = host.parts;
    const inputSpec = host.inputSpec();
    const { server } = destination;
    const writer = flow.plan.writers.get(destination.writers[0] ?? '');
    const [problem] = writer ? serverProblems(writer, servers.get(server)) : [];
    if (problem) throw Fault.from('config', problem);
    const registered = await states.claim(entryOf(flow.plan, inputSpec, host.path(), destination));
    registered.onAtLeastOnce = (count) => host.onCount('at-least-once', count);
    const source = inputSpec.reader.server;
    const ends =
      host.path().source === 'mq' ? servers.endsOfNodes(source, server) : servers.endsOfNodes(server, source);
    return { server, registered, ends };
  }

  #eventsOf(server: string): CommitterEvents {
    const { reader, rule } = this.#host.inputSpec();
    // It does not run until it has taken its state over.
    if (!this.#healths.has(server)) this.#show(server, STARTING);
    return {
      meter: this.#host.parts.monitor.meter((rule ?? reader).node.id, 'destination', server),
      onHealth: (health) => {
        this.#healths.set(server, health);
        this.#show(server, health);
      },
    };
  }

  #show(server: string, health: Health): void {
    const host = this.#host;
    if (this.#isClosed) return;
    const part = `${host.part} ${server}`;
    const report = (
      reporter: StatusReporter | undefined,
      shown: Health & { rule?: string; server?: string },
      quiet: boolean,
    ): void => {
      if (!reporter) return;
      this.#shown.set(reporter, (this.#shown.get(reporter) ?? new Set<string>()).add(part));
      reporter.report(part, shown, { quiet });
    };
    report(host.ownerReporter(), { ...health, server }, false);
    // An out-node is down, even if its rule has other outputs.
    const ofWriter: Health & { rule?: string } = health.fault
      ? { ...health, state: 'waiting', rule: host.inputSpec().rule?.settings.name }
      : health;
    for (const id of host.path().destinations.find((one) => one.server === server)?.writers ?? [])
      report(host.parts.writerReporters.get(id), ofWriter, true);
  }
}
