// What a selection string sees of a message.
import { readFolders, type Folders } from '../../lib/connectors/mq/codec/folders';
import { readHeaderChain } from '../../lib/connectors/mq/codec/headers';
import { isBlankId } from '../../lib/connectors/mq/codec/mqmd';
import { MQC } from '../../lib/connectors/mq/constants';
import { contentOf } from '../../lib/connectors/mq/convert/descriptor';
import type { RawMessage } from '../../lib/connectors/mq/session';
import { isInGroup } from '../../lib/message/group';
import type { Descriptor, TypedValue } from '../../lib/message/message';
import { DESCRIPTOR_FIELDS, DESCRIPTOR_PREFIX, type JMS_NAMES } from '../../lib/rules/selector/mq-names';
import type { Operand } from '../../lib/rules/selector/operators';
import { parseSelector, type ParsedSelector } from '../../lib/rules/selector/parser';
import { SelectorError } from '../../lib/rules/selector/tokens';
import { Refusal, refuseIf } from './refusal';

export type Selector = (message: RawMessage) => boolean;

/** By its full name, such as `usr.region`. */
type Property = (name: string) => Operand;

const jmsId = (id: Buffer): Operand => (isBlankId(id) ? null : `ID:${id.toString('hex')}`);
const asInteger = (value: Operand): Operand =>
  typeof value === 'string' && /^\d+$/.test(value) ? BigInt(value) : value;

function putTimeOf({ PutDate, PutTime }: Descriptor): Operand {
  const iso = (PutDate + PutTime).replace(/^(....)(..)(..)(..)(..)(..)(..)$/, '$1-$2-$3T$4:$5:$6.$70Z');
  const time = Date.parse(iso);
  return Number.isNaN(time) ? null : BigInt(time);
}

const JMS: Record<(typeof JMS_NAMES)[number], (md: Descriptor, property: Property) => Operand> = {
  JMSCorrelationID: (md, property) => property('jms.Cid') ?? jmsId(md.CorrelId),
  JMSDeliveryMode: (md) => (md.Persistence === MQC.MQPER_PERSISTENT ? 'PERSISTENT' : 'NON_PERSISTENT'),
  JMSDestination: (_, property) => property('jms.Dst'),
  JMSExpiration: (_, property) => asInteger(property('jms.Exp')) ?? 0n,
  JMSMessageID: (md) => jmsId(md.MsgId),
  JMSPriority: (md) => BigInt(md.Priority),
  JMSRedelivered: (md) => md.BackoutCount > 0,
  JMSReplyTo: (md, property) =>
    property('jms.Rto') ?? (md.ReplyToQ ? `queue://${md.ReplyToQMgr}/${md.ReplyToQ}` : null),
  JMSTimestamp: (md, property) => asInteger(property('jms.Tms')) ?? putTimeOf(md),
  JMSType: (_, property) => property('mcd.Type'),
  JMSXAppID: (md) => md.PutApplName,
  JMSXDeliveryCount: (md) => BigInt(md.BackoutCount + 1),
  JMSXGroupID: (md, property) => property('jms.Gid') ?? (isInGroup(md) ? jmsId(md.GroupId) : null),
  JMSXGroupSeq: (md, property) =>
    asInteger(property('jms.Seq')) ?? (isInGroup(md) ? BigInt(md.MsgSeqNumber) : null),
  JMSXUserID: (md) => md.UserIdentifier,
};

function operandOf({ type, value }: TypedValue): Operand {
  if (type === 'bytes') return { hex: value.toString('hex') };
  return type === 'int8' || type === 'int16' || type === 'int32' ? BigInt(value) : value;
}

function fieldOf(md: Descriptor, field: string): Operand {
  const value = md[field as keyof Descriptor];
  if (Buffer.isBuffer(value)) return { hex: value.toString('hex') };
  return typeof value === 'number' ? BigInt(value) : value;
}

/** A damaged header has no properties. */
function foldersOf(message: RawMessage): Folders {
  try {
    return readFolders(readHeaderChain(contentOf(message)).folders);
  } catch {
    return new Map();
  }
}

function valuesIn(message: RawMessage): (name: string) => Operand {
  let folders: Folders | undefined;
  const property: Property = (name) => {
    const dot = name.indexOf('.');
    const values = (folders ??= foldersOf(message)).get(name.slice(0, dot));
    const found = values?.find((value) => value.name === name.slice(dot + 1));
    return found ? operandOf(found) : null;
  };
  return (name) => {
    if (name.startsWith(DESCRIPTOR_PREFIX)) return fieldOf(message.md, name.slice(DESCRIPTOR_PREFIX.length));
    if (Object.hasOwn(JMS, name)) return JMS[name as keyof typeof JMS](message.md, property);
    return property(name.includes('.') ? name : `usr.${name}`);
  };
}

function parsed(text: string): ParsedSelector {
  try {
    return parseSelector(text, 'mq');
  } catch (error) {
    throw error instanceof SelectorError ? new Refusal(MQC.MQRC_SELECTOR_SYNTAX_ERROR) : error;
  }
}

/** Undefined for a blank one, which takes everything. */
export function selectorOf(text = ''): Selector | undefined {
  if (text.trim() === '') return undefined;
  const { names, matches } = parsed(text);
  const isUnknownField = (name: string): boolean =>
    name.startsWith(DESCRIPTOR_PREFIX) && !DESCRIPTOR_FIELDS.includes(name.slice(DESCRIPTOR_PREFIX.length));
  refuseIf(names.some(isUnknownField), MQC.MQRC_SELECTOR_SYNTAX_ERROR);
  refuseIf(names.length === 0 && !matches(() => null), MQC.MQRC_SELECTOR_ALWAYS_FALSE);
  // Each get passes the same unwanted messages. A backout gives a message a new descriptor.
  const verdicts = new WeakMap<Descriptor, boolean>();
  return (message) => {
    const verdict = verdicts.get(message.md) ?? matches(valuesIn(message));
    verdicts.set(message.md, verdict);
    return verdict;
  };
}
