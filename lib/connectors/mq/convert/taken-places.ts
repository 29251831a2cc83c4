// A place in a group can be filled only once, though a flow may send its member to one queue many times.
import type { Original } from '../../../message/flow-message';
import { GROUP_FLAGS, GROUP_PROPERTIES, isInGroup, placeOf } from '../../../message/group';
import type { Address, Message } from '../../../message/message';

const PROPERTY_NAMES: readonly string[] = Object.values(GROUP_PROPERTIES);

/** For each pass of a member through a flow, the queues on which its place is taken. */
const taken = new WeakMap<Original, Set<string>>();

function outsideGroup(message: Message): Message {
  const { mqmd, properties } = message;
  return {
    ...message,
    mqmd: { ...mqmd, MsgFlags: (mqmd?.MsgFlags ?? 0) & ~GROUP_FLAGS },
    properties: properties.filter(({ name }) => !PROPERTY_NAMES.includes(name)),
  };
}

/**
 * The first message for a queue keeps the place that it was read with, and any other is taken out of the
 * group. The first gets a function, to call if it is not committed.
 */
export function takePlace(
  outgoing: { message: Message; destination: Address },
  original: Original | undefined,
  connection: string,
): (() => void) | undefined {
  const read = original?.message.mqmd;
  const { message, destination } = outgoing;
  if (!original || !read || !isInGroup(read) || destination.kind !== 'queue') return undefined;
  if (placeOf(message.mqmd) !== placeOf(read)) return undefined;
  const pass = original.first ?? original;
  const queues = taken.get(pass) ?? new Set();
  taken.set(pass, queues);
  const queue = JSON.stringify([connection, destination.queueManager ?? '', destination.name]);
  if (queues.has(queue)) {
    outgoing.message = outsideGroup(message);
    return undefined;
  }
  queues.add(queue);
  return () => void queues.delete(queue);
}
