import { MAX_MESSAGE_BYTES } from '../../lib/message/message';
import { checkMqName } from '../../lib/rules/names';
import { choice, integer, text, type Field, type Fields, type ValuesOf } from '../../lib/settings/fields';

const MAX_COUNT = 999_999_999;

const objectName: Field<string> = {
  default: '',
  expected: 'a name of at most 48 of A-Z, a-z, 0-9 and . _ / %',
  parse: (saved) => (typeof saved === 'string' && (saved === '' || !checkMqName(saved)) ? saved : undefined),
};

/** The attributes that the sandbox honours, under their MQSC keywords. */
export const QUEUE_ATTRIBUTES = {
  DESCR: text(),
  MAXDEPTH: integer(5000, 0, MAX_COUNT),
  MAXMSGL: integer(4 * 1024 * 1024, 0, MAX_MESSAGE_BYTES),
  PUT: choice('ENABLED', 'DISABLED'),
  GET: choice('ENABLED', 'DISABLED'),
  DEFPSIST: choice('NO', 'YES'),
  DEFPRTY: integer(0, 0, 9),
  MSGDLVSQ: choice('PRIORITY', 'FIFO'),
  BOQNAME: objectName,
  /** As in MQ, only a number for applications to read. */
  BOTHRESH: integer(0, 0, MAX_COUNT),
};

export const QUEUE_MANAGER_ATTRIBUTES = {
  DESCR: text(),
  /** As in MQ, only a name for applications to read. */
  DEADQ: objectName,
  MAXMSGL: integer(MAX_MESSAGE_BYTES, 32768, MAX_MESSAGE_BYTES),
  MAXUMSGS: integer(10000, 1, MAX_COUNT),
  MAXHANDS: integer(256, 0, MAX_COUNT),
};

export const CHANNEL_ATTRIBUTES = {
  DESCR: text(),
  CHLTYPE: choice('SVRCONN'),
  TRPTYPE: choice('TCP'),
  MAXMSGL: integer(MAX_MESSAGE_BYTES, 32768, MAX_MESSAGE_BYTES),
  /** When set, a client must ask for TLS. Nothing is encrypted. */
  SSLCIPH: text(),
};

export type QueueAttributes = ValuesOf<typeof QUEUE_ATTRIBUTES>;
export type ChannelAttributes = ValuesOf<typeof CHANNEL_ATTRIBUTES>;

export function defaultsOf<Table extends Fields>(table: Table): ValuesOf<Table> {
  return Object.fromEntries(
    Object.entries(table).map(([keyword, field]) => [keyword, field.default]),
  ) as ValuesOf<Table>;
}
