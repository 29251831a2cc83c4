// Attaches links. Every terminus is made here, since MQ takes one with no capability for a topic.
import type { Receiver, Sender, Source, TerminusOptions } from 'rhea';
import { Fault } from '../../common/errors';
import type { Address } from '../../message/message';
import { nameOf } from '../mq/puts';
import { errorOf, type AmqpConnection, type Link } from './connection';
import { NOT_FOUND, notAQueue, refusal } from './faults';
import { linkNameOf, type SubscriptionName } from './names';
import { observersOf } from './rhea-internals';

const UNSETTLED = 0;
const SETTLED = 1;
/** MQ may go by the timeout alone. This is its longest expiry, in seconds. */
const DURABLE = { durable: 2, expiry_policy: 'never', timeout: 99_999_999 };

const terminusOf = ({ kind, name }: Address): TerminusOptions => ({ address: name, capabilities: [kind] });

/** Rejects with a Fault unless the server has attached the link, and to what was asked for. */
async function confirm(
  connection: AmqpConnection,
  link: Link,
  address: Address,
  chosenByMessage: boolean,
): Promise<void> {
  const terminus = await connection.attached(link);
  if (!terminus) throw refusal(errorOf(link), nameOf(address), chosenByMessage);
  const capabilities = [terminus.capabilities].flat();
  if (address.kind !== 'queue' || (capabilities.includes('queue') && !capabilities.includes('topic'))) return;
  link.close();
  await connection.detached(link);
  throw notAQueue(nameOf(address));
}

/** Rejects with a Fault. */
export async function attachSender(
  connection: AmqpConnection,
  address: Address,
  chosenByMessage: boolean,
): Promise<Sender> {
  const link = connection.openSender({
    name: address.name,
    target: terminusOf(address),
    snd_settle_mode: UNSETTLED,
  });
  await confirm(connection, link, address, chosenByMessage);
  return link;
}

/**
 * Gives the connection up when the server detaches the link. rhea would answer by closing the link, which deletes
 * a durable subscription. Call the result before detaching it from this end.
 */
function loseWith(
  connection: AmqpConnection,
  link: Receiver,
  object: string,
  isAnswer = () => false,
): () => void {
  const lose = (): void => {
    if (!isAnswer()) connection.lose(refusal(errorOf(link), object, false));
  };
  observersOf(link).on('receiver_close', lose);
  return () => observersOf(link).off('receiver_close', lose);
}

export type Reading =
  { kind: 'queue'; name: string } | ({ kind: 'topic'; durable: boolean } & SubscriptionName);

export const addressOf = (input: Reading): Address => ({
  kind: input.kind,
  name: input.kind === 'queue' ? input.name : input.filter,
});

function sourceOf(input: Reading): Source {
  const terminus = terminusOf(addressOf(input));
  if (input.kind === 'queue') return terminus;
  if (input.shareGroup !== undefined) terminus.capabilities = [input.kind, 'shared', 'global'];
  return input.durable ? { ...terminus, ...DURABLE } : terminus;
}

/** `remove` closes the link, and so deletes its subscription. Both reject with a Fault. */
export async function attachReceiver(
  connection: AmqpConnection,
  input: Reading,
): Promise<{ link: Receiver; remove(): Promise<void> }> {
  const address = addressOf(input);
  const name = input.kind === 'queue' ? input.name : linkNameOf(input);
  const link = connection.openReceiver({ name, source: sourceOf(input), snd_settle_mode: UNSETTLED });
  const expectDetach = loseWith(connection, link, nameOf(address));
  await confirm(connection, link, address, false);
  if (link.snd_settle_mode === SETTLED) {
    const reason = `the server would remove the messages of ${nameOf(address)} as it sends them`;
    throw new Fault('config', 'AMQP_AT_MOST_ONCE', reason, 'Have it allow unsettled deliveries.');
  }
  return {
    link,
    async remove() {
      expectDetach();
      link.close();
      await connection.detached(link);
      if (errorOf(link)) throw refusal(errorOf(link), nameOf(address), false);
    },
  };
}

/** Asks as JMS clients do, by an attach with no source. Rejects with a Fault if the server does not tell. */
export async function hasSubscription(connection: AmqpConnection, name: SubscriptionName): Promise<boolean> {
  const link = connection.openReceiver({ name: linkNameOf(name) });
  const expectDetach = loseWith(connection, link, name.filter, () => errorOf(link)?.condition === NOT_FOUND);
  const isThere = (await connection.attached(link)) !== undefined;
  if (connection.fault) throw connection.fault;
  if (!isThere) return false;
  expectDetach();
  link.detach();
  await connection.detached(link);
  return true;
}
