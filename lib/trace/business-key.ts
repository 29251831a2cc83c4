import { isRecord } from '../common/records';
import { namesIn } from '../config/schemas/idempotency-key';
import { correlationIdOf } from '../connectors/mq/convert/descriptor';
import { deliveryIdOf } from '../engine/delivery-id';
import type { Received } from '../engine/source';
import { payloadOf } from '../message/body';
import { fieldsOf, Original, type FlowMessage } from '../message/flow-message';
import type { Message } from '../message/message';
import { boundedCopy } from './fields';
import { jsonValueAt, Step } from './json-value';
import { TRACE_LIMITS } from './record';

const LIMIT = TRACE_LIMITS.key;

function valueAt(root: unknown, path: readonly Step[]): unknown {
  let value = root;
  for (const { name } of path) {
    if (!(isRecord(value) || Array.isArray(value)) || !Object.hasOwn(value, name)) return undefined;
    value = (value as Record<string, unknown>)[name];
  }
  return value;
}

/** An object or a list is no key, as it would put a part of the body into the trace. */
function textOfKey(value: unknown): string | undefined {
  if (typeof value === 'string') return value === '' ? undefined : boundedCopy(value, LIMIT);
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean')
    return boundedCopy(String(value), LIMIT);
  if (!Buffer.isBuffer(value)) return undefined;
  const id = correlationIdOf(value.subarray(0, LIMIT + 1));
  return textOfKey(Buffer.isBuffer(id) ? id.toString('hex') : id);
}

/** A property of `msg` that a user has named, such as `payload.order.id`. */
export class BusinessKey {
  readonly #first: string;
  readonly #rest: readonly Step[];

  constructor(property: string) {
    const [first = '', ...rest] = namesIn(property);
    this.#first = first;
    this.#rest = rest.map((name) => new Step(name));
  }

  /** Its value in the `msg` that an in-node would make, without the cost of making one. */
  inReceived({ message, extras }: Pick<Received, 'message' | 'extras'>): string | undefined {
    return extras && Object.hasOwn(extras, this.#first)
      ? this.inMsg(extras)
      : textOfKey(this.#valueIn(message));
  }

  inMsg(msg: FlowMessage): string | undefined {
    const value = msg[this.#first];
    const isJson = this.#first === 'payload' && (typeof value === 'string' || Buffer.isBuffer(value));
    if (!isJson) return textOfKey(valueAt(value, this.#rest));
    return textOfKey(jsonValueAt(typeof value === 'string' ? Buffer.from(value) : value, this.#rest, LIMIT));
  }

  #valueIn(message: Message): unknown {
    const [first, rest] = [this.#first, this.#rest];
    const { body } = message;
    if (first === 'payload')
      return 'data' in body ? jsonValueAt(body.data, rest, LIMIT) : valueAt(payloadOf(body, 'auto'), rest);
    if (first === 'userProperties' && rest.length === 1)
      return message.properties.find(({ name }) => name === rest[0]?.name)?.value;
    if (first === 'deliveryId') return deliveryIdOf(message);
    return valueAt(fieldsOf(new Original(message, 'auto', Date.now()))[first], rest);
  }
}
