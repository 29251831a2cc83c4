// Takes the fields of an entry from a message, in bounded copies.
import { correlationIdOf, jmsIdOf } from '../connectors/mq/convert/descriptor';
import type { Message } from '../message/message';
import { TRACE_LIMITS } from './record';

/** V8 copies a shorter part of a string. A longer one points into the whole, and keeps it alive. */
const SHORTEST_SLICE = 13;

const TRACEPARENT_LENGTH = 55;
/** A later version may have more fields. */
const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:$|-)/;

/** At most `limit` characters, which share no memory with a longer string such as a payload or a header. */
export function boundedCopy(text: string, limit: number): string {
  if (text.length < SHORTEST_SLICE) return text;
  const cut = text.length > limit ? `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;
  return ` ${cut}`.slice(1);
}

/** Most messages have the topic or queue of the one before, and then share its copy. */
export class Names {
  #latest = '';

  copyOf(name: string): string {
    if (name !== this.#latest) this.#latest = boundedCopy(name, TRACE_LIMITS.name);
    return this.#latest;
  }
}

export function idCopyOf(id: string | Buffer | undefined): string | undefined {
  if (id === undefined) return undefined;
  return boundedCopy(typeof id === 'string' ? id : jmsIdOf(id.subarray(0, TRACE_LIMITS.id)), TRACE_LIMITS.id);
}

/** With `conversion: amlen` only the descriptor has it. That of a publication is its subscription's. */
export function correlationIdIn({ headers, mqmd, origin }: Message): string | Buffer | undefined {
  if (headers.correlationId !== undefined) return headers.correlationId;
  return mqmd?.CorrelId && origin?.kind === 'queue' ? correlationIdOf(mqmd.CorrelId) : undefined;
}

/** Not yet checked: `traceIdOf` does that, and only for an entry that is shown. */
export function traceparentIn({ properties }: Message): string | undefined {
  for (const { name, value } of properties)
    if (name === 'traceparent' && typeof value === 'string')
      return boundedCopy(value, TRACEPARENT_LENGTH + 2);
  return undefined;
}

/** Undefined unless it is valid by W3C Trace Context. */
export function traceIdOf(traceparent: string | undefined): string | undefined {
  return traceparent === undefined ? undefined : TRACEPARENT.exec(traceparent)?.[1];
}
