import type { Message, NamedValue } from './message';

const reachesMq = ({ type }: NamedValue): boolean => type !== 'char';
const reachesAmlen = ({ type, name }: NamedValue): boolean => type !== 'null' && !/^JMS(?!X)/.test(name);

/** What Amlen's bridge would send on to that side. Without an origin, no sink adds `OriginalTopic`. */
export function asAmlenCarries(message: Message, towards: 'amlen' | 'mq'): Message {
  const headers = { ...message.headers, messageId: undefined };
  if (towards === 'mq') headers.timestamp = undefined;
  const properties = message.properties.filter(towards === 'mq' ? reachesMq : reachesAmlen);
  return { ...message, origin: undefined, headers, properties };
}
