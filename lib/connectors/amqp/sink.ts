import { randomBytes } from 'node:crypto';
import { Fault, messageFaultOf } from '../../common/errors';
import type { OpenSink, Outgoing } from '../../engine/sink';
import type { MqTarget } from '../mq/session';
import { BATCH_LIMIT } from '../mq/sink';
import { dial } from './dial';
import { uniqueContainerId } from './names';
import { writeSections } from './sections';
import { toAmqp } from './to-amqp';
import { Writer, type Transfer } from './writer';

const ID_PREFIX = `ID:${randomBytes(16).toString('hex')}`;
let lastId = 0;

/** In JMS form, with as many digits as MQ's own. */
const newMessageId = (): string => ID_PREFIX + (++lastId).toString(16).padStart(16, '0');

function transferOf(outgoing: Outgoing, withProperties: boolean, queueManager: string): Transfer | Fault {
  const { message, destination, chosenByMessage, cancellation, ids } = outgoing;
  const messageId = (outgoing.sentId ??= ids?.jms?.messageId ?? newMessageId());
  if (ids) ids.jms = { messageId };
  try {
    const sections = toAmqp(message, destination, {
      messageId,
      withProperties,
      queueManager,
      now: Date.now(),
    });
    return { data: writeSections(sections), destination, chosenByMessage, cancellation };
  } catch (error) {
    return messageFaultOf(error);
  }
}

/** Without `rfh2`, properties are left out. */
export function amqpSink(target: MqTarget, { rfh2 }: { rfh2: boolean }): OpenSink {
  const { keepOrder, queueManager } = target.settings;
  let depth = keepOrder ? 1 : BATCH_LIMIT.count;
  return (context) =>
    dial(target, { containerId: uniqueContainerId() }, context.signal, (connection) => {
      const writer = new Writer(connection, depth);
      connection.onLost = (fault) => context.onLost(fault);
      return {
        batchLimit: BATCH_LIMIT,
        async write(batch) {
          const outcomes = await writer.write(batch.map((one) => transferOf(one, rfh2, queueManager)));
          depth = writer.depth;
          return outcomes;
        },
        tryDestination: (destination) => writer.tryDestination(destination),
        close: () => connection.close(),
      };
    });
}
