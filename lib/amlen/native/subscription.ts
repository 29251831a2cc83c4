// How each kind of input becomes a consumer.
import { createHash } from 'node:crypto';
import { Fault } from '../../delivery/fault';
import type { Address } from '../../message/message';
import { flawOfString } from '../mqtt/topic';
import { Decoder, SHARING, stringOf } from './codec';
import { describe } from './faults';
import * as requests from './requests';
import type { Session } from './session';

export type Input =
  { kind: 'queue'; name: string } | { kind: 'topic'; filter: string; durable: boolean; shareGroup?: string };

export interface NativeSourceOptions {
  clientId: string;
  /** In JMS's syntax. Blank: every message. */
  selector: string;
  input: Input;
}

/** A client id has one private durable subscription, always of this name. */
export const PRIVATE_SUBSCRIPTION = 'amlen-mq';
const DIGEST_LENGTH = 12;

export function addressOfInput(input: Input): Address {
  return { kind: input.kind, name: input.kind === 'queue' ? input.name : input.filter };
}

/** The server would stop reading at a NUL, and so take other messages than those asked for. */
export function checkInput({ input, selector }: NativeSourceOptions): void {
  const source = addressOfInput(input);
  const flaw = flawOfString(source.name);
  if (flaw) throw new Fault('config', `${describe(source)} ${flaw}`, 'Correct it.');
  if (selector.includes('\0')) throw new Fault('config', 'the selector holds a NUL', 'Correct it.');
}

/** Only client ids of the form `_…_…` share a subscription that is not durable with other client ids. */
export function clientIdFor({ clientId, input }: NativeSourceOptions): string {
  return input.kind === 'topic' && input.shareGroup && !input.durable ? `_shared_${clientId}` : clientId;
}

/**
 * The server does not tell a client what a shared subscription takes, and empties one that is asked
 * for with another filter or selector. With both in its name, that cannot happen.
 */
export function sharedName(group: string, { source, selector }: requests.Consuming): string {
  const digest = createHash('sha256')
    .update(JSON.stringify([source.name, selector]))
    .digest('hex');
  return `${group}-${digest.slice(0, DIGEST_LENGTH)}`;
}

/** The filter of this client id's private subscription, if it has one. */
async function existingFilter({ link, id }: Session): Promise<string | undefined> {
  const { body } = await link.demand(requests.listSubscriptions(id), 'to list the subscriptions');
  const list = new Decoder(body ?? Buffer.alloc(0));
  while (!list.isDone) {
    // Each is noLocal, a null, the name and the filter.
    const [, , name, filter] = [list.value(), list.value(), list.value(), list.value()];
    if (stringOf(name) === PRIVATE_SUBSCRIPTION) return stringOf(filter);
  }
  return undefined;
}

/** Starts the deliveries. True if it is known that a durable subscription was there already. */
export async function consume(
  session: Session,
  { input, selector }: NativeSourceOptions,
  burst: number,
): Promise<boolean> {
  const { link, id } = session;
  const consuming = { source: addressOfInput(input), selector: selector.trim(), burst };
  const what = `to let us read ${describe(consuming.source)}`;
  if (input.kind === 'topic' && input.shareGroup) {
    const sharing = input.durable ? SHARING.global : SHARING.withinClientNonDurable;
    await link.demand(
      requests.subscribe(id, consuming, sharedName(input.shareGroup, consuming), sharing),
      what,
    );
    return false;
  }
  if (input.kind === 'queue' || !input.durable) {
    await link.demand(requests.createConsumer(id, consuming), what);
    return false;
  }
  const existing = await existingFilter(session);
  if (existing !== undefined && existing !== input.filter) {
    throw new Fault(
      'config',
      `this client id has a subscription to ${describe({ kind: 'topic', name: existing })}, whose backlog a change would discard`,
      `Read that topic again, or remove the subscription "${PRIVATE_SUBSCRIPTION}" of this client id in Amlen, or use another client id.`,
    );
  }
  await link.demand(requests.subscribe(id, consuming, PRIVATE_SUBSCRIPTION), what);
  return existing !== undefined;
}
