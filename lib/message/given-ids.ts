// Shows in a `msg` the ids that it was sent with, or the headers of its reply, without making them part of what
// a later out-node sends.
import { isRecord } from '../common/records';
import type { FlowMessage } from './flow-message';
import { isUnchanged } from './plain-values';

/** A symbol, because Node-RED's clones keep one and no debug pane or JSON shows it. */
const GIVEN = Symbol('given ids');

type Group = 'jms' | 'mqmd';
type Fields = Record<string, unknown>;
/** For `msg.jms` and `msg.mqmd`: the fields that an out-node set, and what was there before. */
type Given = Partial<Record<Group, { ids: Fields; before: Fields | undefined }>>;
type Marked = FlowMessage & { [GIVEN]?: Given };

const GROUPS: readonly Group[] = ['jms', 'mqmd'];

const fieldsIn = (value: unknown): Fields | undefined => (isRecord(value) ? value : undefined);

/** The message as it would be had no out-node given it ids. An id that the flow has changed since stays. */
export function withoutGivenIds(msg: Marked): FlowMessage {
  const given = msg[GIVEN];
  if (!given) return msg;
  const plain: Marked = { ...msg, [GIVEN]: undefined };
  for (const group of GROUPS) {
    const [now, { ids, before } = {}] = [fieldsIn(msg[group]), given[group]];
    if (!now || !ids) continue;
    // A descriptor from MQ has a BackoutCount, so the flow has put one of its own in its place.
    if ('BackoutCount' in ids && now.BackoutCount === undefined) continue;
    const fields = Object.entries(now).flatMap(([name, value]): [string, unknown][] => {
      if (!Object.hasOwn(ids, name) || !isUnchanged(value, ids[name])) return [[name, value]];
      return before?.[name] === undefined ? [] : [[name, before[name]]];
    });
    plain[group] = before || fields.length > 0 ? Object.fromEntries(fields) : undefined;
  }
  return plain;
}

/** For a `msg` whose fields are now those of another message. */
export function forgetGivenIds(msg: Marked): void {
  Reflect.deleteProperty(msg, GIVEN);
}

export function giveIds(msg: Marked, sentIds: Partial<Record<Group, Fields>>): void {
  const plain = withoutGivenIds(msg);
  const given = { ...msg[GIVEN] };
  for (const group of GROUPS) {
    const ids = sentIds[group];
    if (!ids) continue;
    given[group] = { ids, before: fieldsIn(plain[group]) };
    // Nodes can change a Buffer in place.
    const copies = Object.entries<unknown>(ids).map(([name, id]): [string, unknown] => [
      name,
      Buffer.isBuffer(id) ? Buffer.from(id) : id,
    ]);
    msg[group] = { ...fieldsIn(plain[group]), ...Object.fromEntries(copies) };
  }
  msg[GIVEN] = given;
}
