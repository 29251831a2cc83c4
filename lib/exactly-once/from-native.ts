// An exactly-once source on Amlen's native protocol. Its messages are acknowledged in XA branches.
import { Fault, faultOf } from '../common/errors';
import { MIB } from '../common/sizes';
import type { Session } from '../connectors/amlen/session';
import type { Job } from '../connectors/amlen/sink';
import { BURST, nativeSource, PAUSE_AT, type NativeSource } from '../connectors/amlen/source';
import type { NativeSourceOptions } from '../connectors/amlen/subscription';
import { XaSession } from '../connectors/amlen/xa';
import { closedByBridge } from '../connectors/broker/faults';
import type { BrokerTarget } from '../connectors/broker/target';
import type { Amount, Received, SourceContext } from '../engine/source';
import type { DeadLetter, Refusals, Transaction, TransactionalSource } from '../engine/transaction';
import { Branches } from './branches';
import { StateCoordinator } from './coordinator';
import { DestinationSide, openOrCloseSides, type MqDestination } from './destination-side';
import type { Participant } from './participant';
import type { State } from './state';

const MAX_UNREAD_BYTES = 64 * MIB;

const TOO_MUCH_UNREAD = new Fault(
  'connection',
  'READ_AHEAD_LOWERED',
  'its messages are large, so it connects again to ask for fewer at a time',
  'Nothing is lost or repeated.',
);

class FromNative implements Participant {
  onChange: (lost?: Fault) => void = () => undefined;
  /** Set once it is subscribed, which is after the first recovery. */
  source: NativeSource | undefined;

  readonly #session: Session;
  #prepared: readonly Received[] = [];

  constructor(
    session: Session,
    readonly branches: Branches,
  ) {
    this.#session = session;
  }

  connect(): Promise<void> {
    return Promise.resolve();
  }

  recover(state: State): Promise<void> {
    return this.branches.recover(state);
  }

  async prepare({ messages, deadLetters }: Transaction, next: State): Promise<Refusals> {
    const { source } = this;
    const last = messages.at(-1);
    const ack = last && source?.ackOf(last);
    if (!source || !ack) throw closedByBridge();
    const jobs = new Map<DeadLetter, Job | Fault>();
    for (const deadLetter of deadLetters)
      jobs.set(deadLetter, await source.planDeadLetter(deadLetter).catch(faultOf));
    this.#prepared = messages;
    return this.branches.prepare(next, jobs, ack);
  }

  async complete(state: State): Promise<void> {
    for (const received of this.#prepared) this.source?.acknowledge(received);
    await this.branches.commit(state);
  }

  /** If the branch is rolled back, its messages must come before those that are already in flight. */
  onUndecided(fault: Fault): void {
    this.#session.connection.fail(fault);
  }
}

/** Recovers before the first delivery, so that what is rolled back comes first. One queue manager that works is enough. */
async function recoverFirst(
  sides: readonly { participant: FromNative; coordinator: StateCoordinator }[],
  signal: AbortSignal,
): Promise<void> {
  const results = await Promise.allSettled(
    sides.map(async ({ participant, coordinator }) => {
      if ((await participant.branches.list()).length > 0) await coordinator.recover(signal);
    }),
  );
  const failures = results.filter((result) => result.status === 'rejected');
  if (failures.length === sides.length) throw failures[0]?.reason;
}

/** Reopen with the same function: it remembers how many messages to ask for. */
export function fromNative(
  target: BrokerTarget,
  options: NativeSourceOptions,
): (destinations: readonly MqDestination[], context: SourceContext) => Promise<TransactionalSource> {
  const open = nativeSource(target, options);
  let burst = BURST;
  return async (destinations, context) => {
    const sides: { server: string; participant: FromNative; coordinator: StateCoordinator }[] = [];
    const closeSides = (): Promise<unknown> =>
      Promise.all(sides.map(({ coordinator }) => coordinator.close()));
    const opened: { session?: Session } = {};
    const onSession = (session: Session): Promise<void> => {
      const xa = new XaSession((opened.session = session));
      for (const { server, end, registered } of destinations) {
        const participant = new FromNative(session, new Branches(session, xa, registered.entry.key));
        const coordinator = new StateCoordinator(registered, new DestinationSide(end), participant);
        sides.push({ server, participant, coordinator });
      }
      return recoverFirst(sides, context.signal);
    };
    const onFull = ({ count, bytes }: Amount): void => {
      if (bytes < MAX_UNREAD_BYTES || burst === 1) return;
      burst = Math.max(1, Math.min(burst - 1, Math.floor((PAUSE_AT.bytes * count) / bytes)));
      opened.session?.connection.fail(TOO_MUCH_UNREAD);
    };

    const source = await openOrCloseSides(
      () => open(context, { burst, onSession, onFull }),
      closeSides,
      context.signal,
    );
    for (const { participant } of sides) participant.source = source;
    return {
      coordinators: new Map(sides.map(({ server, coordinator }) => [server, coordinator])),
      isCumulative: true,
      resumed: source.resumed,
      read: (room, signal) => source.read(room, signal),
      bytesOf: (received) => source.bytesOf(received),
      async close() {
        await Promise.all([source.close(), closeSides()]);
      },
    };
  };
}
