import { Fault } from '../../common/errors';
import { NoDeadLetter, type Received } from '../../engine/source';
import { ORIGINAL_TOPIC, type Address } from '../../message/message';
import { reasonProperty } from '../broker/dead-letters';
import { filterMatches } from '../broker/topic';
import {
  BODY_TYPE,
  bytes,
  decodeProperties,
  encodeProperties,
  FLAG,
  int32,
  string,
  SYSTEM_PROPERTY,
  type Property,
} from './codec';
import type { NativeMessage } from './convert';
import { describeAddress } from './faults';
import type { Job } from './sink';

/** A dead letter has another topic, never expires and is not retained. */
const DROPPED_PROPERTIES: ReadonlySet<string | number> = new Set([
  SYSTEM_PROPERTY.topic,
  SYSTEM_PROPERTY.expiresAt,
  SYSTEM_PROPERTY.serverTime,
  SYSTEM_PROPERTY.serverId,
]);

type Original = Received & { frame: NativeMessage };

/** A property block that we cannot decode could harm the server, so it is sent as one bytes property. */
function keptProperties({ properties }: NativeMessage): Property[] {
  try {
    return decodeProperties(properties).filter(({ name }) => !DROPPED_PROPERTIES.has(name));
  } catch {
    return properties ? [{ name: 'OriginalProperties', ...bytes(properties) }] : [];
  }
}

function deadLetterOf(
  { frame, unreadable }: Original,
  origin: Address,
  destination: Address,
  why: Fault,
): NativeMessage {
  const [reasonName, reason] = reasonProperty(why);
  const originName = origin.kind === 'topic' ? ORIGINAL_TOPIC : 'OriginalQueue';
  // A dead letter that is sent back and fails again must not grow.
  const properties = keptProperties(frame).filter(
    ({ name, value }) => name !== reasonName && !(name === originName && value === origin.name),
  );
  if (destination.kind === 'topic')
    properties.unshift({ name: SYSTEM_PROPERTY.topic, ...string(destination.name) });
  properties.push({ name: reasonName, ...string(reason) }, { name: originName, ...string(origin.name) });
  // The original body type would make the dead letter unreadable too.
  if (unreadable) properties.push({ name: 'OriginalBodyType', ...int32(frame.bodyType) });
  return {
    flags: FLAG.persistent | (frame.flags & FLAG.reliability),
    bodyType: unreadable ? BODY_TYPE.bytes : frame.bodyType,
    priority: frame.priority,
    properties: encodeProperties(properties),
    body: frame.body ?? null,
  };
}

/** `name` is a queue or a topic, like `source`. Throws a Fault if it cannot take the source's dead letters. */
export function deadLetterJob(original: Original, source: Address, name: string, why: Fault): Job {
  const { kind } = source;
  const destination = { kind, name };
  if (name === '') {
    const cure = 'Set a dead-letter destination, or mend what fails the message.';
    throw new NoDeadLetter(`there is no dead-letter ${kind}`, cure);
  }
  if (kind === 'topic' ? filterMatches(source.name, name) : source.name === name) {
    const reason = `dead letters in ${describeAddress(destination)} would be read again`;
    throw new Fault('config', 'DEAD_LETTER_LOOP', reason, `Choose a dead-letter ${kind} outside the source.`);
  }
  const message = deadLetterOf(original, original.message.origin ?? source, destination, why);
  return { message, destination, chosenByMessage: false };
}
