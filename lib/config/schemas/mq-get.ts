import { checkEnd } from '../../rules/names';
import {
  checkChosen,
  choice,
  integer,
  readFields,
  seconds,
  type Reading,
  type Saved,
  type ValuesOf,
} from './fields';
import { checkDeadLetter, IN_FIELDS, readInNode, type InSettings } from './in-node';
import { checkMqSelector } from './selector';
import { checkTraceKey, TRACE_FIELDS } from './trace';

const { mq } = IN_FIELDS;

export const GET_FIELDS = {
  name: mq.name,
  connection: mq.connection,
  source: mq.source,
  mode: choice('get', 'browse', 'depth'),
  /** Which of the ids in `msg.mqmd` a message must have. */
  match: choice('auto', 'MsgId', 'CorrelId', 'GroupId', 'none'),
  selector: mq.selector,
  wait: seconds(0, 0, 3600),
  payloadAs: mq.payloadAs,
  whenDropped: mq.whenDropped,
  dropTimeout: mq.dropTimeout,
  maxAttempts: mq.maxAttempts,
  retryDelay: mq.retryDelay,
  maxRetryDelay: mq.maxRetryDelay,
  maxInFlight: mq.maxInFlight,
  /** The most connections, each with a unit of work. */
  concurrency: integer(4, 1, 16),
  deadLetter: mq.deadLetter,
  conversion: mq.conversion,
  nelAsLineFeed: mq.nelAsLineFeed,
  ...TRACE_FIELDS,
};

/** The plan takes it for an in-node that shares its queue. */
export type GetSettings = InSettings & ValuesOf<typeof GET_FIELDS>;

const AS_IN_NODE = readInNode('mq', { kind: 'queue', shareQueue: true }).settings;
const QUEUE = { side: 'mq', kind: 'queue' } as const;

export function readGetNode(saved: Saved): Reading<GetSettings> {
  const { settings, problems } = readFields(GET_FIELDS, saved, (own, report) => {
    const { mode, source } = own;
    report('connection', checkChosen(own.connection));
    report('source', checkEnd(source, QUEUE, 'source'));
    if (mode !== 'depth') report('selector', checkMqSelector(own.selector, mode === 'get'));
    if (mode === 'get') report('traceKey', checkTraceKey(own.traceKey));
    if (mode === 'get') report('deadLetter', checkDeadLetter(own.deadLetter, QUEUE, source));
  });
  return { settings: { ...AS_IN_NODE, ...settings }, problems };
}
