/** A value with the type that JMS, MQ and Amlen give it. */
export type TypedValue =
  | { type: 'null'; value: null }
  | { type: 'boolean'; value: boolean }
  | { type: 'int8' | 'int16' | 'int32' | 'float32' | 'float64'; value: number }
  | { type: 'int64'; value: bigint }
  | { type: 'string' | 'char'; value: string }
  | { type: 'bytes'; value: Buffer };

export type NamedValue = TypedValue & { name: string };

export type Body =
  /** Text is always UTF-8. An object is Java serialisation, and stays opaque. */
  | { type: 'text' | 'bytes' | 'object'; data: Buffer }
  | { type: 'none' }
  | { type: 'map'; entries: NamedValue[] }
  | { type: 'stream'; values: TypedValue[] };

type BytesBody = Extract<Body, { data: Buffer }>;

export type PayloadForm = 'auto' | 'text' | 'buffer' | 'json';

export type Qos = 0 | 1 | 2;

export interface Address {
  kind: 'topic' | 'queue';
  name: string;
  queueManager?: string;
}

/** Where MQ sends a queue's messages, once it has applied aliases and chosen a cluster's instance. */
export interface ResolvedNames {
  queue: string;
  queueManager: string;
}

export interface Headers {
  /** In JMS form: `ID:` and, from MQ, 48 hex digits. */
  messageId?: string;
  correlationId?: string | Buffer;
  replyTo?: Address;
  /** JMSType, which is MQTT's content type. */
  type?: string;
  priority?: number;
  /** Milliseconds since 1970, so that time spent waiting in the bridge counts. */
  expiresAt?: number;
  timestamp?: number;
}

/** The MQ message descriptor, under MQ's own field names. Text fields have no padding. */
export interface Descriptor {
  Report: number;
  MsgType: number;
  Expiry: number;
  Feedback: number;
  Encoding: number;
  CodedCharSetId: number;
  Format: string;
  Priority: number;
  Persistence: number;
  MsgId: Buffer;
  CorrelId: Buffer;
  BackoutCount: number;
  ReplyToQ: string;
  ReplyToQMgr: string;
  UserIdentifier: string;
  AccountingToken: Buffer;
  ApplIdentityData: string;
  PutApplType: number;
  PutApplName: string;
  PutDate: string;
  PutTime: string;
  ApplOriginData: string;
  GroupId: Buffer;
  MsgSeqNumber: number;
  Offset: number;
  MsgFlags: number;
  OriginalLength: number;
}

/** The descriptor's fields that describe the bytes after it. */
export const LABEL_FIELDS = ['Format', 'CodedCharSetId', 'Encoding'] as const;

/** A body as MQ had it, behind any RFH2 or DLH. */
export interface MqBody {
  format: string;
  ccsid: number;
  encoding: number;
  /** The RFH2's `mcd.Msd`. */
  domain?: string;
  data: Buffer;
  /** Why its text cannot be converted. The message's body is then these bytes. */
  unconverted?: 'CCSID_UNKNOWN' | 'TEXT_INVALID';
  /** For `TEXT_INVALID`, the offset of the first byte that starts no character. */
  invalidAt?: number;
}

type ByteLabels = Pick<MqBody, 'format' | 'ccsid' | 'encoding' | 'unconverted'>;

/** Where bytes that no flow has converted are from: UTF-8 text, a sender with or without labels, or several that differ. */
export type ByteOrigin =
  | { kind: 'text' | 'unlabelled'; labels?: undefined }
  | { kind: 'labelled'; labels: ByteLabels }
  | { kind: 'mixed'; labels?: ByteLabels };

/** The one form that a message has between any two protocols. Treat it as immutable. */
export interface Message {
  body: Body;
  /** Where a source read it. Absent for a message made in a flow. */
  origin?: Address;
  persistent: boolean;
  qos: Qos;
  /** It is not persistent and nobody chose its QoS. `qos` is then 1, so that an MQTT broker confirms it. */
  isQosAssumed?: boolean;
  retain: boolean;
  headers: Headers;
  /** In order. A name can repeat, as MQTT allows. */
  properties: NamedValue[];
  /**
   * From MQ, the whole descriptor. Towards MQ, the fields to set: they override `headers`. Its labels and
   * its Persistence are not used, as `labels` and `persistent` decide those.
   */
  mqmd?: Partial<Descriptor>;
  /** From MQ, and only for as long as `body` is unchanged, or is a record that was edited in place. */
  mqBody?: MqBody;
  /** The labels of the record from MQ that a flow has split, joined or replaced with bytes of another length. */
  formerLabels?: Pick<MqBody, 'format' | 'ccsid' | 'encoding'>;
  /** A flow made its bytes, and so can say what CCSID they are in. */
  hasFlowBytes?: boolean;
  /** Its bytes were joined from several CCSIDs or encodings, so no label is true of them. */
  hasMixedBytes?: boolean;
  /** The labels that a flow has set in `msg.mqmd`. Not yet checked. */
  labels?: Partial<Pick<Descriptor, (typeof LABEL_FIELDS)[number]>>;
  /** On a message that was saved from a flow: the form that its unchanged payload had there. */
  payloadAs?: PayloadForm;
  /** On a reply from MQ, the response topic of the MQTT request that it answers. */
  replyTopic?: string;
  /** From MQ: it is a reply, and the bridge cannot tell whose request it answers. */
  isRequesterUnknown?: boolean;
  /** From MQ: it asks for a reply, and its sender gave it no RFH2. */
  isPlainRequest?: boolean;
  /** It is on its way to a requester. One that is `plain` goes to MQ without an RFH2. */
  reply?: 'plain' | 'full';
}

type BasicField = 'body' | 'origin' | 'persistent' | 'qos' | 'retain' | 'headers' | 'properties';

/** The property that keeps the topic a message was published on, when it moves to another name. */
export const ORIGINAL_TOPIC = 'OriginalTopic';

/** JMS's default, and what Amlen gives an MQTT message. */
export const DEFAULT_PRIORITY = 4;
export const MAX_PRIORITY = 9;

/** The JMS form: `topic://a/b` or `queue://QMGR/NAME`. */
export function formatAddress({ kind, name, queueManager = '' }: Address): string {
  return kind === 'topic' ? `topic://${name}` : `queue://${queueManager}/${name}`;
}

/** Reads the JMS form. Text without a scheme is a topic. */
export function parseAddress(text: string): Address {
  // A queue's name cannot hold "?", so what follows one is JMS options.
  const queue = /^queue:\/\/([^/]*)\/([^?]*)/.exec(text);
  if (!queue) return { kind: 'topic', name: text.replace(/^topic:\/\//, '') };
  const [, queueManager, name = ''] = queue;
  return queueManager ? { kind: 'queue', name, queueManager } : { kind: 'queue', name };
}

/**
 * Wrap every object literal that lives as long as a message in this, or use a class. Once V8 has seen
 * many of one literal's objects survive, as in a full window, it allocates the rest in its old
 * generation, where the dead ones keep their messages alive, and a message then costs twice the CPU. It
 * never does that to a spread, nor to `{}`.
 *
 * One spread for all shapes is slow, so what every message needs is built from `{}`, as below. A spread of
 * its own is no cure: V8 makes a new hidden class each time that its result is given another property.
 */
export function young<const Literal extends object>(literal: Literal): Literal {
  return { ...literal };
}

export function newAddress(kind: Address['kind'], name: string): Address {
  const address = {} as Address;
  address.kind = kind;
  address.name = name;
  return address;
}

export function newBody(type: BytesBody['type'], data: Buffer): BytesBody {
  const body = {} as BytesBody;
  body.type = type;
  body.data = data;
  return body;
}

export function newMessage(parts: Pick<Message, BasicField>): Message {
  const message = {} as Message;
  message.body = parts.body;
  message.origin = parts.origin;
  message.persistent = parts.persistent;
  message.qos = parts.qos;
  message.retain = parts.retain;
  message.headers = parts.headers;
  message.properties = parts.properties;
  return message;
}
