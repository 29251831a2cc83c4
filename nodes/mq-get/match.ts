// Which message a trigger asks for.
import { isError } from '../../lib/common/diagnostics';
import { ContentError } from '../../lib/common/errors';
import { isRecord } from '../../lib/common/records';
import type { GetSettings } from '../../lib/config/schemas/mq-get';
import { checkMqSelector } from '../../lib/config/schemas/selector';
import { isBlankId } from '../../lib/connectors/mq/codec/mqmd';
import { correlIdOf } from '../../lib/connectors/mq/convert/descriptor';
import type { IdMatch } from '../../lib/connectors/mq/session';
import { fieldsOf, type FlowMessage, type Original } from '../../lib/message/flow-message';
import type { Descriptor } from '../../lib/message/message';
import { withoutGivenIds } from '../../lib/message/given-ids';
import { isUnchanged } from '../../lib/message/plain-values';

const KEYS = { MsgId: 'msgId', CorrelId: 'correlId', GroupId: 'groupId' } as const;
const HEX_ID = /^[\da-f]{48}$/i;

type IdField = keyof typeof KEYS;

const FIELDS = Object.keys(KEYS) as IdField[];

/** How other MQ clients and tools write each field. */
const SPELLINGS: Record<IdField, RegExp> = {
  MsgId: /^(jms)?(msg|message)_?id$/i,
  CorrelId: /^(jms)?corr(el|elation)?_?id$/i,
  GroupId: /^(jmsx)?group_?id$/i,
};

function invalidId(field: IdField, what: string): ContentError {
  const cure = 'Give a Buffer or text of up to 24 bytes, or 48 hex digits.';
  return new ContentError('MQ_GET_ID_INVALID', `msg.mqmd.${field} ${what}`, cure);
}

/** Undefined if it is blank. */
function idOf(mqmd: FlowMessage, field: IdField): Buffer | undefined {
  const value = mqmd[field] ?? '';
  let id: Buffer | undefined;
  if (typeof value === 'string') id = HEX_ID.test(value) ? Buffer.from(value, 'hex') : correlIdOf(value);
  else if (value instanceof Uint8Array) id = correlIdOf(Buffer.from(value));
  if (!id) throw invalidId(field, 'is no id');
  return isBlankId(id) ? undefined : id;
}

/** An id that is ignored would get another caller's message. */
function refuseMisspelt(mqmd: FlowMessage): void {
  for (const name of Object.keys(mqmd)) {
    const field = FIELDS.find((each) => each !== name && SPELLINGS[each].test(name));
    if (field)
      throw new ContentError(
        'MQ_GET_ID_INVALID',
        `msg.mqmd.${name} is no field of the descriptor`,
        `Write msg.mqmd.${field}.`,
      );
  }
}

/** A descriptor that came with a message has that message's ids, and no other message would match them all. */
function fieldsMeant(
  msg: FlowMessage,
  mqmd: FlowMessage,
  source: string,
  read?: Partial<Descriptor>,
): IdField[] {
  if (mqmd.BackoutCount === undefined) return FIELDS.filter((field) => field in mqmd);
  const changed = FIELDS.filter((field) => {
    const id = idOf(mqmd, field);
    return id ? !read?.[field]?.equals(id) : field in mqmd && read?.[field] && !isBlankId(read[field]);
  });
  if (read && read.PutDate === mqmd.PutDate && read.PutTime === mqmd.PutTime) return changed;
  // It was browsed on this queue.
  if (msg.topic === source) return FIELDS;
  throw new ContentError(
    'MQ_GET_MATCH_UNCLEAR',
    'msg.mqmd came with an earlier message, so it is not clear which of its ids to match',
    'Choose one as Match on the node, or replace msg.mqmd with an object that has just the ids.',
  );
}

/** `read` is the descriptor with which an in-node read the trigger. Throws a ContentError. */
export function idsOf(msg: FlowMessage, { match, source }: GetSettings, read?: Partial<Descriptor>): IdMatch {
  if (match === 'none') return {};
  // The ids that an out-node has shown are those of the message that it put.
  const { mqmd = {} } = match === 'auto' ? withoutGivenIds(msg) : msg;
  if (!isRecord(mqmd))
    throw new ContentError('MQ_GET_ID_INVALID', 'msg.mqmd is not an object', 'Correct it, or delete it.');
  if (match === 'auto') refuseMisspelt(mqmd);
  const fields = match === 'auto' ? fieldsMeant(msg, mqmd, source, read) : [match];
  const ids: IdMatch = {};
  for (const field of fields) ids[KEYS[field]] = idOf(mqmd, field);
  // An id that a flow failed to fill in must not get another caller's message.
  if (fields[0] && !Object.values(ids).some(Boolean)) throw invalidId(fields[0], 'is blank');
  return ids;
}

/** The ids that an out-node accepts outside `msg.mqmd`: where each is, its field there, and its value. */
function headerIdsOf({ jms, correlationData }: FlowMessage): [string, IdField, unknown][] {
  const { messageId, correlationId } = isRecord(jms) ? jms : ({} as FlowMessage);
  return [
    ['jms.messageId', 'MsgId', messageId],
    ['jms.correlationId', 'CorrelId', correlationId],
    ['correlationData', 'CorrelId', correlationData],
  ];
}

/**
 * For a trigger that would take the first message. Throws a ContentError if the flow seems to have asked for
 * another. `original` is what an in-node read for the trigger.
 */
export function refuseHeaderIds(msg: FlowMessage, original?: Original): void {
  const read = headerIdsOf(original ? fieldsOf(original) : {});
  for (const [index, [path, field, value]] of headerIdsOf(withoutGivenIds(msg)).entries()) {
    if (value === undefined || isUnchanged(value, read[index]?.[2])) continue;
    throw new ContentError(
      'MQ_GET_MATCH_UNCLEAR',
      `msg.${path} is set, but only the ids in msg.mqmd are matched`,
      `Set msg.mqmd.${field} instead. To take the first message, set Match to "No id".`,
    );
  }
}

/** Blank if it has none. Throws a ContentError. */
export function selectorOf(msg: FlowMessage, { mode }: GetSettings): string {
  if (!('selector' in msg)) return '';
  const selector = typeof msg.selector === 'string' ? msg.selector.trim() : '';
  if (selector === '')
    throw new ContentError(
      'SELECTOR_INVALID',
      'msg.selector is blank, or is not text',
      'Correct it, or delete it.',
    );
  const finding = checkMqSelector(selector, mode === 'get');
  if (finding && isError(finding))
    throw new ContentError(finding.code, `msg.selector ${finding.reason}`, finding.cure);
  return selector;
}
