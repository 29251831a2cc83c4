// The queue or subscription that a client's receiving link reads.
import type { Source } from 'rhea';
import { MQC } from '../../lib/connectors/mq/constants';
import type { Address } from '../../lib/message/message';
import type { Connection } from '../mq/connection';
import type { Queue } from '../mq/queue';
import { Refusal } from '../mq/refusal';
import { Rejection, rejectIf } from './rejection';

const MAX_NAME_BYTES = 10_237;

export interface Input {
  address: Address;
  /** To answer the attach with. */
  source: Source;
  /** Throws a Refusal if it cannot be read at present. */
  queue(): Queue;
  /** `isClosed` if the client closed the link, which deletes a durable subscription. */
  close(isClosed: boolean): void;
}

/** Without a capability it is a topic, and `topic` wins over the others. */
export function kindOf({ capabilities }: Pick<Source, 'capabilities'>): Address['kind'] {
  const all = [capabilities].flat();
  return all.includes('queue') && !all.includes('topic') ? 'queue' : 'topic';
}

function openQueue({ handles }: Connection, source: Source): Input {
  const name = source.address;
  const handle = handles.open({ type: MQC.MQOT_Q, name, queueManager: '', options: MQC.MQOO_INPUT_SHARED });
  const object = handles.get(handle);
  if (object.kind !== 'queue') throw new Refusal(MQC.MQRC_OBJECT_TYPE_ERROR);
  return {
    address: { kind: 'queue', name },
    source,
    queue: () => object.route.queueToRead(),
    close: () => handles.close(handle, MQC.MQCO_NONE),
  };
}

/** The link's name, and not its source, says which subscription it is. With no source it must be there already. */
function subscribe({ manager }: Connection, clientId: string, linkName: string, source?: Source): Input {
  const [, share, filter = ''] = /^(?:private:|share:([^:]+):)?(.*)$/s.exec(linkName) ?? [];
  const name = share ? `:share:${share}:${filter}` : `:private:${clientId}:${filter}`;
  rejectIf(
    Buffer.byteLength(clientId + (share ?? '') + filter) > MAX_NAME_BYTES,
    'invalid-field',
    'Name too long',
  );
  rejectIf(
    source !== undefined && source.address !== filter,
    'invalid-field',
    'The link must be named after its topic',
  );
  const { topics, security } = manager;
  security.checkAuthority('sub', filter);
  const existing = topics.named(name);
  if (!existing && !source) throw new Rejection('amqp:not-found', 'There is no such subscription');
  const durable = source?.expiry_policy === 'never' || Boolean(source?.timeout);
  const subscription = existing ?? topics.subscribe({ name, filter, level: 1, durable }, true);
  const { queue } = subscription;
  queue.openForInput(!share);
  subscription.inUse = true;
  return {
    address: { kind: 'topic', name: filter },
    source: source ?? { address: filter, capabilities: ['topic'], expiry_policy: 'never' },
    queue: () => queue,
    close(isClosed) {
      queue.closeInput();
      subscription.inUse = queue.readers > 0;
      if (!subscription.inUse && (isClosed || !subscription.durable)) topics.unsubscribe(subscription);
    },
  };
}

/** Throws for what the channel refuses. */
export function openInput(mq: Connection, clientId: string, linkName: string, source?: Source): Input {
  rejectIf(Object.keys(source?.filter ?? {}).length > 0, 'not-implemented', 'Selectors are not supported');
  rejectIf(
    source?.dynamic === true || source?.distribution_mode === 'copy',
    'not-implemented',
    'Not in the sandbox',
  );
  return source && kindOf(source) === 'queue'
    ? openQueue(mq, source)
    : subscribe(mq, clientId, linkName, source);
}
