import type { Explanation } from '../../common/errors';
import { siteOf } from '../../../sandbox/mqsc/commands';
import { MqscError } from '../../../sandbox/mqsc/syntax';
import { error, prefixed, quote, warning, type Finding } from '../../common/diagnostics';
import { checkObjectName } from '../../rules/names';
import { MAX_MESSAGES } from '../../rules/rule-types';
import { integer, readFields, text, type Field, type Reading, type Saved, type ValuesOf } from './fields';

const PORT = integer(5672, 1, 65535);
const OPTIONAL_PORT: Field<number | ''> = {
  ...PORT,
  label: 'AMQP port',
  default: '',
  expected: `${PORT.expected}, or leave it blank`,
  parse: (saved) => (saved === '' ? saved : PORT.parse(saved)),
};

export const SANDBOX_FIELDS = {
  name: text(),
  amlenPort: integer(18830, 1, 65535),
  mqPort: integer(14140, 1, 65535),
  /** Blank: it has no AMQP channel. */
  amqpPort: OPTIONAL_PORT,
  /** Amlen queues besides DemoQueue: `NAME` or `NAME:MAX`, with commas between. */
  amlenQueues: text(),
  /** The MQ objects, and any queue managers besides QM1. */
  mqsc: { ...text(), label: 'MQSC' },
};

export type SandboxSettings = ValuesOf<typeof SANDBOX_FIELDS>;

/** How many kinds of skipped MQSC the dialog names. */
const MAX_SHOWN = 3;
const QUEUE_LIMIT = integer(MAX_MESSAGES.default, MAX_MESSAGES.least, MAX_MESSAGES.most);

/** Reads `NAME[:MAX]`. The limit follows the last colon, so a name with a colon needs one. */
export function readAmlenQueue(item: string): { name: string; maxMessages: number; flaw?: Finding } {
  const [, name = item, limit = ''] = /^(.*):(.*)$/s.exec(item) ?? [];
  const maxMessages = QUEUE_LIMIT.parse(limit);
  const badName = checkObjectName(name);
  let flaw = badName && prefixed(`holds ${quote(item)}, whose name`, badName);
  if (maxMessages === undefined) {
    const cure = `Use ${QUEUE_LIMIT.expected}.`;
    flaw ??= error('VALUE_INVALID', `holds ${quote(item)}, whose limit is not valid`, cure);
  }
  return { name, maxMessages: maxMessages ?? QUEUE_LIMIT.default, flaw };
}

export function amlenQueuesOf({ amlenQueues }: SandboxSettings): ReturnType<typeof readAmlenQueue>[] {
  return amlenQueues
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean)
    .map(readAmlenQueue);
}

export function readSandbox(saved: Saved): Reading<SandboxSettings> {
  return readFields(SANDBOX_FIELDS, saved, (settings, report) => {
    if (settings.amlenPort === settings.mqPort)
      report('mqPort', error('PORT_CONFLICT', 'is the same as the Amlen port', 'Give each its own.'));
    if (settings.amqpPort === settings.amlenPort || settings.amqpPort === settings.mqPort)
      report('amqpPort', error('PORT_CONFLICT', 'is the same as another port', 'Give each its own.'));
    for (const { flaw } of amlenQueuesOf(settings)) report('amlenQueues', flaw);
    report('mqsc', checkMqsc(settings.mqsc));
  });
}

function checkMqsc(mqsc: string): Finding | undefined {
  try {
    const { skipped } = siteOf(mqsc);
    if (skipped.length === 0) return undefined;
    const more = skipped.length > MAX_SHOWN ? ['The log names the rest.'] : [];
    return warning(
      'MQSC_SKIPPED',
      'is used only in part',
      [...skipped.slice(0, MAX_SHOWN), ...more].join(' '),
    );
  } catch (thrown) {
    if (!(thrown instanceof MqscError)) throw thrown;
    return error(thrown.code, thrown.reason, thrown.cure);
  }
}

/** The topic on which the runtime tells editors of the sandboxes that are not running. */
export const SANDBOX_FAULTS = 'amlen-mq/sandbox-faults';

export interface SandboxFault extends Explanation {
  /** Of the node that asks for it. */
  id: string;
  amlenPort: number;
  mqPort: number;
  field: 'amlenPort' | 'mqPort';
}
