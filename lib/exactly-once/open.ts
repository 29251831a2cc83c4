// Opens the source of an exactly-once input, by the protocols at its two ends.
import { Fault } from '../common/errors';
import type { ExactlyOncePath } from '../config/guarantee';
import type { Input } from '../config/inputs';
import { mqttFilterOf } from '../connectors/broker/adapters';
import type { SourceContext } from '../engine/source';
import type { TransactionalSource } from '../engine/transaction';
import { participantOf, type Ends } from './ends';
import { openFromMq } from './from-mq';
import { fromMqtt } from './from-mqtt';
import { fromNative } from './from-native';
import type { RegisteredState } from './registered-state';
import { settle } from './settle';

export interface Destination {
  /** The id of its configuration node. */
  server: string;
  registered: RegisteredState;
  ends: Ends;
}

/** It rejects with a Fault, leaving nothing open. */
export type OpenTransactional = (
  destinations: readonly [Destination, ...Destination[]],
  context: SourceContext,
) => Promise<TransactionalSource>;

function fromMq(input: Input, { isRequired }: ExactlyOncePath): OpenTransactional {
  return async ([{ server, registered, ends }], context) => {
    const participant = participantOf(registered, ends, isRequired);
    try {
      return await openFromMq({ end: ends.mq(), input, server, registered, participant }, context);
    } catch (error) {
      await participant.close?.();
      // Work in doubt need not wait for a source that another reader has, or that is gone. It is listed if this fails.
      if (!registered.entry.isIdle) await settle(registered, ends, context.signal).catch(() => undefined);
      throw error;
    }
  };
}

/** Reopen with the same function, as for any source. */
export function transactionalSource(input: Input, path: ExactlyOncePath): OpenTransactional {
  if (path.source === 'mq') return fromMq(input, path);
  const { session: clientId, selector } = input;
  let open: ReturnType<typeof fromNative> | undefined;
  return async (destinations, context) => {
    const broker = destinations[0].ends.broker();
    open ??=
      input.kind === 'topic' && path.source === 'mqtt'
        ? fromMqtt(broker, {
            clientId,
            filter: mqttFilterOf(input.filter, input.shareGroup),
            needsQos2: path.isRequired,
          })
        : fromNative(broker, { clientId, selector, input });
    const mqDestinations = destinations.map(({ server, registered, ends }) => ({
      server,
      registered,
      end: ends.mq(),
    }));
    return open(mqDestinations, context).catch((error: unknown) => {
      if (error instanceof Fault && !context.signal.aborted)
        for (const { registered } of destinations) registered.noteFault(error);
      throw error;
    });
  };
}
