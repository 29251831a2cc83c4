import { error, warning, type Finding } from '../../common/diagnostics';
import { checkEnd, checkFilter } from '../../rules/names';
import { matchesFilter } from '../../rules/routing';
import { CONVERSIONS, type End, type Side } from '../../rules/rule-types';
import { deadLetterKind } from '../capabilities';
import {
  checkChosen,
  choice,
  flag,
  integer,
  readFields,
  seconds,
  text,
  type Reading,
  type Saved,
  type ValuesOf,
} from './fields';
import { checkIdempotencyKey } from './idempotency-key';
import { SERVER_FIELDS } from './node-types';
import { checkSelector } from './selector';
import { checkTraceKey, TRACE_FIELDS } from './trace';

/** How many messages are read, and what happens to one that fails. In-nodes and rules both have these. */
export const CONSUMER_FIELDS = {
  /** On the source's side: a topic for an Amlen topic, else a queue. */
  deadLetter: text(),
  maxAttempts: integer(3, 1, 100),
  /** The first delay before another attempt. It doubles up to `maxRetryDelay`. */
  retryDelay: seconds(0.1, 0.01, 3600),
  maxRetryDelay: seconds(5, 0.01, 3600),
  /** MQ's default limit on a unit of work is the most. */
  maxInFlight: integer(500, 1, 10_000),
  delivery: choice('auto', 'exactly-once', 'at-least-once'),
  /** A property of `msg`. A message with the value of a recent one is not delivered again. */
  idempotencyKey: text(),
  ...TRACE_FIELDS,
};

/** For a setting that a rule and its in-node both have. The rule's applies, unless it is the default. */
export function settingInForce<Value extends number | undefined>(
  name: 'retryDelay' | 'maxRetryDelay' | 'maxInFlight',
  ofRule: Partial<Record<typeof name, Value>> | undefined,
  ofInNode: Value,
): Value {
  const value = ofRule?.[name];
  return value === undefined || value === CONSUMER_FIELDS[name].default ? ofInNode : value;
}

/** Safe as a level of an MQTT filter, and in the name of a subscription on Amlen or MQ. */
const GROUP_NAME = /^[A-Za-z][\w.-]{0,63}$/;

/** `source` is the queue name or topic filter that is read. */
export function checkDeadLetter(deadLetter: string, from: End, source: string): Finding | undefined {
  if (deadLetter === '') return undefined;
  const kind = deadLetterKind(from.side, from.kind);
  const feedsItself =
    from.kind === 'queue' ? deadLetter === source : kind === 'topic' && matchesFilter(source, deadLetter);
  if (!feedsItself) return checkEnd(deadLetter, { side: from.side, kind }, 'destination');
  const reason = 'is part of the source, so dead letters would be read again';
  return error('DEAD_LETTER_LOOP', reason, 'Choose one outside it.');
}

export function checkShareGroup(group: string): Finding | undefined {
  if (group === '' || GROUP_NAME.test(group)) return undefined;
  const cure = 'Use a letter, and then up to 63 letters, digits, ".", "-" or "_".';
  return error('NAME_INVALID', 'is not a valid name', cure);
}

export function concurrencyNeedsQueue(subject: string): Finding {
  const reason = `${subject}, and MQ lets only one connection read a subscription`;
  const cure = 'Use an mq-in whose concurrency is 1, or subscribe a queue to the topic and read that.';
  return error('CONCURRENCY_NEEDS_QUEUE', reason, cure);
}

function checkConcurrency({ concurrency, kind, logicalOrder, delivery }: InSettings): Finding | undefined {
  if (concurrency === 1) return undefined;
  if (kind === 'topic') return concurrencyNeedsQueue('is above 1');
  if (logicalOrder) {
    const cure = 'Choose 1, or do not read groups in logical order.';
    return error(
      'CONCURRENCY_WITH_LOGICAL_ORDER',
      'is above 1, which cannot keep the order of a group',
      cure,
    );
  }
  const [lost, wanted] =
    delivery === 'at-least-once' ? ['order', 'order'] : ['order and exactly once,', 'either'];
  const reason = `is above 1, which gives up ${lost} and lets other programs read the queue too`;
  return warning('CONCURRENCY_GIVES_UP_ORDER', reason, `Choose 1 if ${wanted} matters.`);
}

const COMMON_FIELDS = {
  name: text(),
  kind: choice('rules', 'topic', 'queue'),
  /** A queue name or a topic filter. Kind `rules` takes it from each rule. */
  source: text(),
  selector: text(),
  payloadAs: choice('auto', 'text', 'buffer', 'json'),
  /** For kind `topic`. A rule has a setting of its own. */
  durable: flag(true),
  /** For a topic. Kind `rules` gives it to each rule that has none. */
  shareGroup: text(),
  shareQueue: flag(false),
  whenDropped: choice('retry', 'acknowledge'),
  /** Seconds for which a message that vanished may reappear before it is tried again. */
  dropTimeout: integer(2, 1, 3600),
  ...CONSUMER_FIELDS,
};

export const IN_FIELDS = {
  amlen: { ...COMMON_FIELDS, broker: text(), qos: integer(1, 0, 2) },
  mq: {
    ...COMMON_FIELDS,
    connection: text(),
    /** The id of a `cluster-topic` that the source lies within. */
    clusterTopic: text(),
    conversion: choice(...CONVERSIONS),
    /** Reads EBCDIC's new line as a line feed, and not as U+0085. */
    nelAsLineFeed: flag(false),
    /** The number of independent units of work. Above 1 it gives up order. */
    concurrency: integer(1, 1, 16),
    /** Reads a queue's groups only when complete, each in the order of its sequence numbers. */
    logicalOrder: flag(false),
  },
};

const ALL_FIELDS = { ...IN_FIELDS.amlen, ...IN_FIELDS.mq };

export type InSettings = ValuesOf<typeof ALL_FIELDS>;

export function readInNode(side: Side, saved: Saved): Reading<InSettings> {
  return readFields(ALL_FIELDS, saved, (settings, report) => {
    const { kind, source } = settings;
    report(SERVER_FIELDS[side], checkChosen(settings[SERVER_FIELDS[side]]));
    report('idempotencyKey', checkIdempotencyKey(settings.idempotencyKey));
    report('traceKey', checkTraceKey(settings.traceKey));
    report('shareGroup', checkShareGroup(settings.shareGroup));
    if (side === 'mq') report('concurrency', checkConcurrency(settings));
    if (kind === 'rules') return;
    if (settings.shareGroup && /^\$share/i.test(source)) {
      const cure = 'Give just the topic filter.';
      report('source', error('SHARE_GROUP_IN_FILTER', 'names a share group of its own', cure));
    }
    report(
      'source',
      kind === 'topic' ? checkFilter(source, side) : checkEnd(source, { side, kind }, 'source'),
    );
    report('selector', checkSelector(settings.selector, { side, kind }));
    report('deadLetter', checkDeadLetter(settings.deadLetter, { side, kind }, source));
  });
}
