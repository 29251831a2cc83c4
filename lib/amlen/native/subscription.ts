// How each kind of input becomes a consumer.
import { createHash } from 'node:crypto';
import { Fault } from '../../delivery/fault';
import type { Address } from '../../message/message';
import { flawOfString } from '../topic';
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

/** The name of a client id's one private durable subscription, or the start of it. */
const PRIVATE_NAME = 'amlen-mq';
const DIGEST_LENGTH = 12;
const PRIVATE_NAMES = new RegExp(`^${PRIVATE_NAME}(-[\\da-f]{${DIGEST_LENGTH}})?$`);

interface Listed {
  name: string;
  filter: string;
}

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

function digestOf(...texts: string[]): string {
  return createHash('sha256').update(JSON.stringify(texts)).digest('hex').slice(0, DIGEST_LENGTH);
}

// The server empties a subscription that is asked for with another filter or selector. So whichever
// of the two it will not tell us is made part of the name.

function privateName({ selector }: requests.Consuming): string {
  return selector ? `${PRIVATE_NAME}-${digestOf(selector)}` : PRIVATE_NAME;
}

export function sharedName(group: string, { source, selector }: requests.Consuming): string {
  return `${group}-${digestOf(source.name, selector)}`;
}

/** The private durable subscriptions that the bridge has made under this client id: one at most. */
async function listPrivate({ link, id }: Session): Promise<Listed[]> {
  const { body } = await link.demand(requests.listSubscriptions(id), 'to list the subscriptions');
  const list = new Decoder(body ?? Buffer.alloc(0));
  const all: Listed[] = [];
  while (!list.isDone) {
    // Each is noLocal, a null in place of the selector, the name and the filter.
    const [, , name, filter] = [list.value(), list.value(), list.value(), list.value()];
    all.push({ name: stringOf(name), filter: stringOf(filter) });
  }
  return all.filter(({ name }) => PRIVATE_NAMES.test(name));
}

function inTheWay({ name, filter }: Listed, wanted: Address): Fault {
  const difference = filter === wanted.name ? ' with another selector' : '';
  return new Fault(
    'config',
    `this client id has a subscription to ${describe({ kind: 'topic', name: filter })}${difference}, which may hold a backlog`,
    `Undo the change, use another client id, or remove the subscription "${name}" of this client id in Amlen.`,
  );
}

/** Starts the deliveries. Tells whether a durable subscription was there already, which is unknown for a shared one. */
export async function consume(
  session: Session,
  { input, selector }: NativeSourceOptions,
  burst: number,
): Promise<boolean | undefined> {
  const { link, id } = session;
  const consuming = { source: addressOfInput(input), selector: selector.trim(), burst };
  const what = `to let us read ${describe(consuming.source)}`;
  if (input.kind === 'topic' && input.shareGroup) {
    const sharing = input.durable ? SHARING.global : SHARING.withinClientNonDurable;
    await link.demand(
      requests.subscribe(id, consuming, sharedName(input.shareGroup, consuming), sharing),
      what,
    );
    return input.durable ? undefined : false;
  }
  if (input.kind === 'queue' || !input.durable) {
    await link.demand(requests.createConsumer(id, consuming), what);
    return false;
  }
  const name = privateName(consuming);
  const existing = await listPrivate(session);
  const other = existing.find((listed) => listed.name !== name || listed.filter !== input.filter);
  if (other) throw inTheWay(other, consuming.source);
  await link.demand(requests.subscribe(id, consuming, name), what);
  return existing.length > 0;
}

export async function removePrivate(session: Session): Promise<void> {
  for (const { name } of await listPrivate(session))
    await session.link.demand(requests.unsubscribe(session.id, name), 'to remove the subscription');
}
