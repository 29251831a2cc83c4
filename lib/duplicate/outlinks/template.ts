import { ContentError } from '../../common/errors';
import type { FlowMessage, Original } from '../../message/flow-message';

/** Deeper values go to the slower clone, which copes with cycles. */
const MAX_DEPTH = 16;
const MAX_VALUES = 100_000;
const BYTES_PER_VALUE = 16;
/** Never leaves this file. */
const TOO_COMPLEX = new Error('too complex for the fast copy');
const TOO_DEEP = new ContentError(
  'NESTED_TOO_DEEPLY',
  'the message is nested too deeply to copy',
  'Flatten it, or pass it as text or a Buffer.',
);

/** The fields that tie a message to its delivery and its rule, which a copy must not inherit. */
const OWN_FIELDS = new Set(['_msgid', '_delivery', 'mapping']);
/** An HTTP request and its response, which Node-RED never clones. */
const SHARED_FIELDS = new Set(['req', 'res']);

type Clone = (msg: FlowMessage) => FlowMessage;

/** Also true for an object from a function node, which has an Object.prototype of its own. */
function isPlain(value: object): value is FlowMessage {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

class Copier {
  bytes = 0;
  #values = 0;
  readonly #cloneMessage: Clone;

  constructor(cloneMessage: Clone) {
    this.#cloneMessage = cloneMessage;
  }

  field(value: unknown): unknown {
    this.#values = 0;
    try {
      return this.#copy(value, 0);
    } catch (error) {
      if (error !== TOO_COMPLEX) throw error;
      return this.#clone(value);
    }
  }

  #clone(value: unknown): unknown {
    try {
      return this.#cloneMessage({ value }).value;
    } catch (error) {
      throw error instanceof RangeError ? TOO_DEEP : error;
    }
  }

  #copy(value: unknown, depth: number): unknown {
    this.bytes += BYTES_PER_VALUE + (typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0);
    if (typeof value !== 'object' || value === null) return value;
    // Node-RED's clone would share a Buffer's memory.
    if (Buffer.isBuffer(value)) return Buffer.from(value);
    if (depth > MAX_DEPTH || ++this.#values > MAX_VALUES) throw TOO_COMPLEX;
    if (Array.isArray(value)) return value.map((item) => this.#copy(item, depth + 1));
    if (!isPlain(value)) return this.#clone(value);
    const copy = { ...value };
    for (const name of Object.keys(copy)) copy[name] = this.#copy(copy[name], depth + 1);
    return copy;
  }
}

/** What each outlink's copy of one input is made from. */
export class CopyTemplate {
  /** `size` is approximate, in bytes. */
  constructor(
    readonly msg: FlowMessage,
    readonly size: number,
    readonly original: Original | undefined,
  ) {}
}

/** Its `msg` shares nothing mutable with the given one. */
export function copyOf(msg: FlowMessage, clone: Clone, original?: Original): CopyTemplate {
  const copier = new Copier(clone);
  const copy: FlowMessage = {};
  for (const name of Object.keys(msg)) {
    if (OWN_FIELDS.has(name) || name === '__proto__') continue;
    copy[name] = SHARED_FIELDS.has(name) ? msg[name] : copier.field(msg[name]);
  }
  // They tell an out-node how to read the fields, and are never changed in place.
  for (const mark of Object.getOwnPropertySymbols(msg)) Reflect.set(copy, mark, Reflect.get(msg, mark));
  return new CopyTemplate(copy, copier.bytes, original);
}
