import { isRecord } from '../../../lib/common/records';
import { SCALAR_TYPES } from '../../../lib/queues/test-message';
import { MAX_KEYS, type Selection, type TestMessage } from '../../../lib/queues/views';
import { argumentsOf, HttpError } from './route-support';

export const argument = argumentsOf({
  connection: 'the node id of an mq-connection',
  queue: "a queue's name",
  key: 'the key of a message in amlen-mq/queues/messages',
  to: 'the queue that the messages are to go to',
  id: 'the id of a run',
});

export const invalid = (name: string, cure: string): HttpError =>
  new HttpError(400, 'INVALID_ARGUMENT', `The "${name}" is not understood`, cure);

const isText = (value: unknown): value is string => typeof value === 'string';

/** Nothing is taken to mean all messages, except `"all": true` by itself. */
export function selectionIn({ keys, all, atMost }: Record<string, unknown>): Selection {
  if (all === true && keys === undefined) {
    if (atMost === undefined) return { all };
    if (typeof atMost === 'number' && Number.isSafeInteger(atMost) && atMost >= 0) return { all, atMost };
    throw invalid('atMost', 'Give a whole number, or leave it out.');
  }
  if (all === undefined && Array.isArray(keys) && keys.length > 0 && keys.length <= MAX_KEYS)
    if (keys.every(isText)) return { keys: [...new Set(keys)] };
  const cure = `Give either "keys", with 1 to ${MAX_KEYS} keys from amlen-mq/queues/messages, or "all": true.`;
  throw new HttpError(400, 'INVALID_ARGUMENT', 'The request does not say which messages', cure);
}

const FIELD_TYPES: Record<keyof TestMessage, string> = { ...SCALAR_TYPES, properties: 'object' };

/** Checks only the types. The queue tools check the values. */
export function testMessageIn(message: unknown): TestMessage {
  const fields = new Map(Object.entries(FIELD_TYPES));
  if (!isRecord(message)) throw invalid('message', 'Give an object, such as { "text": "Hello" }.');
  for (const [name, value] of Object.entries(message)) {
    const type = fields.get(name);
    if (!type) throw invalid('message', `Give only ${[...fields.keys()].join(', ')}.`);
    if (type === 'object' && !(isRecord(value) && Object.values(value).every(isText)))
      throw invalid(name, 'Give an object whose values are strings.');
    if (typeof value !== type) throw invalid(name, `Give a ${type}.`);
  }
  return message;
}
