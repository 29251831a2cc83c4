// An exactly-once source on MQ. The unit of work that got its messages decides.
import type { Input } from '../config/inputs';
import { openMqInput, type MqEnd } from '../connectors/mq/adapters';
import type { SourceContext } from '../engine/source';
import type { Refusals, TransactionalSource } from '../engine/transaction';
import { StateCoordinator } from './coordinator';
import { OutputPuts, UNLIMITED } from './output-puts';
import type { DecidingSide, Participant } from './participant';
import type { RegisteredState } from './registered-state';

export interface MqPath {
  end: MqEnd;
  input: Input;
  /** The id of the destination's configuration node. */
  server: string;
  registered: RegisteredState;
  participant: Participant;
}

/** Rejects with a Fault, leaving nothing open. */
export async function openFromMq(path: MqPath, context: SourceContext): Promise<TransactionalSource> {
  const { end, input, server, registered, participant } = path;
  const source = await openMqInput(end, input, context, () => ({
    // A unit of work that is larger than the window would need several commits.
    count: coordinator.isRecovered ? (participant.window ?? Infinity) : 0,
    mayWait: participant.isPending !== true,
  }));
  const local = registered.entry.role === 'local' ? new OutputPuts(end, UNLIMITED) : undefined;
  const side: DecidingSide = {
    get batchLimit() {
      return local?.batchLimit ?? UNLIMITED;
    },
    run: (messages, work) => source.commitOnly(messages, work),
    async put(unit, { outputs, deadLetters }) {
      const refusals: Refusals = (await local?.put(unit, outputs)) ?? new Map<never, never>();
      for (const deadLetter of deadLetters) {
        const refusal = await unit.putDeadLetter?.(deadLetter);
        if (refusal) refusals.set(deadLetter, refusal);
      }
      return refusals;
    },
    onChange: () => source.wake(),
  };
  const coordinator: StateCoordinator = new StateCoordinator(registered, side, participant);
  return {
    coordinators: new Map([[server, coordinator]]),
    isCumulative: false,
    resumed: source.resumed,
    get wasEmptied() {
      return source.wasEmptied;
    },
    read: (room, signal) => source.read(room, signal),
    mayCommit: (messages, isUrgent) => source.mayCommit(messages, isUrgent),
    release: () => source.release(),
    backlog: () => source.backlog(),
    bytesOf: (received) => source.bytesOf(received),
    async close() {
      await Promise.all([coordinator.close(), source.close()]);
    },
  };
}
