// Container ids and link names, in the forms that MQ's AMQP channel takes.
import { createHash, randomBytes } from 'node:crypto';
import type { TopicInput } from '../../config/inputs';

export const MAX_CONTAINER_ID = 256;

const REPLACED: Partial<Record<string, string>> = { '-': '_', '=': '/' };

/** MQ allows only letters, digits and `% / . _`. Different names give different ids. */
export function containerIdOf(name: string): string {
  const escape = (character: string): string =>
    REPLACED[character] ?? Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
  const id = name.replace(/[^A-Za-z\d.]/gu, escape);
  if (id.length <= MAX_CONTAINER_ID) return id;
  const digest = createHash('sha256').update(name).digest('hex');
  return id.slice(0, MAX_CONTAINER_ID - digest.length) + digest;
}

/** For a connection that has no durable subscription of its own. A second one with its id would displace it. */
export const uniqueContainerId = (): string => `amlen_mq.${randomBytes(12).toString('hex')}`;

export type SubscriptionName = Pick<TopicInput, 'session' | 'filter' | 'shareGroup'>;

export function linkNameOf({ session, filter, shareGroup }: SubscriptionName): string {
  return shareGroup === undefined ? `private:${filter}` : `share:${containerIdOf(session)}:${filter}`;
}
