import { uniqueBy } from '../common/records';
import { STATES } from '../engine/health';
import { LATENCY_BOUNDS_MS } from '../engine/meter';
import { MAX_RULES } from '../rules/rule-types';
import type { SavedSet } from '../state/saved/label';
import { SEVERITIES } from '../topology/sync-status';
import {
  COUNT_NAMES,
  COUNTS,
  type DeadLetterQueueFigures,
  type DoubtFigures,
  type Figures,
  type RuleFigures,
} from './figures';
import { healthOf, STATUSES } from './health-report';

export const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** A rule's name is never longer, so only a topic is ever cut. The `id` label keeps series apart. */
const MAX_LABEL_LENGTH = 256;

type Labels = Record<string, string>;

/** A sample without a value is left out. */
interface Sample {
  value: number | undefined;
  labels?: Labels;
  suffix?: string;
}

interface Family<Subject> {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  samples: (subject: Subject) => Sample[];
}

const seconds = (ms: number | undefined): number | undefined => ms && ms / 1000;

function gauge<S>(name: string, help: string, valueOf: (subject: S) => number | undefined): Family<S> {
  return { name, type: 'gauge', help, samples: (subject) => [{ value: valueOf(subject) }] };
}

function oneOf(states: readonly string[], present: string, labels?: Labels): Sample[] {
  return states.map((state) => ({ value: Number(state === present), labels: { ...labels, state } }));
}

function ofConnections(count: 'commits' | 'rollbacks', help: string): Family<RuleFigures> {
  return {
    name: `connection_${count}_total`,
    type: 'counter',
    help,
    samples: ({ connections }) =>
      connections.map((each) => ({
        value: each[count],
        labels: { connection: each.name, connection_id: each.id },
      })),
  };
}

const OF_A_RULE: Family<RuleFigures>[] = [
  {
    name: 'info',
    type: 'gauge',
    help: 'What a rule, or an in-node that reads for itself, is set to.',
    samples: ({ kind, ruleType = '', source, destination }) => [
      { value: 1, labels: { kind, rule_type: String(ruleType), source, destination } },
    ],
  },
  {
    name: 'state',
    type: 'gauge',
    help: '1 for the state that the rule is in, and 0 for the others.',
    samples: ({ state }) => oneOf(STATES, state),
  },
  {
    name: 'delivery',
    type: 'gauge',
    help: "The rule's guarantee. For at least once, the code says why.",
    samples: ({ delivery, whyAtLeastOnce }) => [
      { value: 1, labels: { delivery, code: (delivery === 'at-least-once' && whyAtLeastOnce?.code) || '' } },
    ],
  },
  ...COUNT_NAMES.map((count): Family<RuleFigures> => ({
    name: `${count.replace(/[A-Z]/g, '_$&').toLowerCase()}_total`,
    type: 'counter',
    help: COUNTS[count].meaning,
    samples: (rule) => [{ value: rule[count] }],
  })),
  gauge('in_flight_messages', 'Messages that are read and not yet settled.', ({ inFlight }) => inFlight),
  gauge(
    'oldest_unsettled_age_seconds',
    'Since the oldest unsettled message was read, or 0 if there is none.',
    ({ oldestAge }) => seconds(oldestAge),
  ),
  gauge(
    'backlog_messages',
    'Messages that are left at the source, where that is known.',
    ({ backlog }) => backlog,
  ),
  gauge('held_messages', 'Undeliverable messages that hold the rule.', ({ held }) => held.length),
  {
    name: 'latency_seconds',
    type: 'histogram',
    help: 'From reading a message to its commit.',
    samples: ({ latency }) => [
      ...LATENCY_BOUNDS_MS.map((bound, index) => ({
        value: latency.buckets[index],
        suffix: '_bucket',
        labels: { le: String(seconds(bound)) },
      })),
      { value: latency.samples, suffix: '_bucket', labels: { le: '+Inf' } },
      { value: seconds(latency.sum), suffix: '_sum' },
      { value: latency.samples, suffix: '_count' },
    ],
  },
  gauge('last_error_timestamp_seconds', 'When the rule last met an error.', ({ lastError }) =>
    seconds(lastError?.at),
  ),
  ofConnections('commits', 'Units of work committed on a queue manager connection.'),
  ofConnections('rollbacks', 'Units of work backed out, in whole or in part, on a queue manager connection.'),
];

/**
 * A series for each owner and state. The cause is not a label, since it can name a topic that an operator
 * typed.
 */
function ofSaved(
  name: string,
  help: string,
  valueOf: (sets: SavedSet[]) => number | undefined,
): Family<Figures> {
  const labelsOf = ({ owner, isDue, hasConsumer }: SavedSet): Labels => ({
    owner: owner.name,
    id: owner.id,
    state: isDue && hasConsumer ? 'due' : 'listed',
  });
  const seriesOf = (set: SavedSet): string => JSON.stringify({ ...labelsOf(set), owner: '' });
  const samples = ({ saved: { sets } }: Figures): Sample[] =>
    uniqueBy(sets, seriesOf).map((first) => ({
      value: valueOf(sets.filter((set) => seriesOf(set) === seriesOf(first))),
      labels: labelsOf(first),
    }));
  return { name, type: 'gauge', help, samples };
}

/** A rule can have a state on each of its queue managers, and others from before an edit. The key keeps them apart. */
function ofDoubts(
  name: string,
  help: string,
  valueOf: (doubt: DoubtFigures) => number | undefined,
): Family<Figures> {
  const samples = ({ inDoubt }: Figures): Sample[] =>
    inDoubt.map((doubt) => {
      const { rule, id, queueManager, stateQueue, key } = doubt;
      return {
        value: valueOf(doubt),
        labels: { rule, id, queue_manager: queueManager, state_queue: stateQueue, key },
      };
    });
  return { name, type: 'gauge', help, samples };
}

function labelsOfQueue({ queue, server, serverId }: DeadLetterQueueFigures): Labels {
  return { queue, server, server_id: serverId };
}

const FAMILIES: Family<Figures>[] = [
  {
    name: 'health',
    type: 'gauge',
    help: '1 for the status that the health route gives, and 0 for the others.',
    samples: (figures) => {
      const present = healthOf(figures).status;
      return STATUSES.map((status) => ({ value: Number(status === present), labels: { status } }));
    },
  },
  gauge('rules', 'Rules that count against the limit.', ({ ruleCount }) => ruleCount),
  gauge('rules_limit', 'The most rules that can run.', () => MAX_RULES),
  ...OF_A_RULE.map((family): Family<Figures> => ({
    ...family,
    name: `rule_${family.name}`,
    samples: ({ rules }) =>
      rules.flatMap((rule) =>
        family
          .samples(rule)
          .map((sample) => ({ ...sample, labels: { rule: rule.name, id: rule.id, ...sample.labels } })),
      ),
  })),
  {
    name: 'rule_dead_letter_queue_info',
    type: 'gauge',
    help: 'A dead-letter or backout queue that the rule uses.',
    samples: ({ deadLetterQueues }) =>
      deadLetterQueues.flatMap((each) =>
        each.users.map(({ name, id, role }) => ({
          value: 1,
          labels: { rule: name, id, ...labelsOfQueue(each), role },
        })),
      ),
  },
  {
    name: 'dead_letter_queue_depth',
    type: 'gauge',
    help: 'Messages on a dead-letter or backout queue, where that can be read.',
    samples: ({ deadLetterQueues }) =>
      deadLetterQueues.map((each) => ({ value: each.depth, labels: labelsOfQueue(each) })),
  },
  ofSaved('saved_messages', 'Messages that are saved on disk.', (sets) =>
    sets.reduce((total, { count }) => total + count, 0),
  ),
  ofSaved('saved_oldest_timestamp_seconds', 'When the oldest of them was saved.', (sets) =>
    seconds(Math.min(...sets.map(({ savedAt }) => savedAt))),
  ),
  gauge(
    'saved_only_in_memory',
    '1 while the disk refuses some saved messages, and otherwise 0.',
    ({ saved }) => Number(saved.sets.some(({ isInMemory }) => isInMemory)),
  ),
  gauge('saved_bytes', 'The size of all saved messages.', ({ saved }) => saved.bytes),
  gauge('saved_bytes_limit', 'The size at which no more backlog is saved.', ({ saved }) => saved.limitBytes),
  gauge('leftover_subscriptions', 'Subscriptions that nothing reads.', ({ leftovers }) => leftovers.length),
  gauge('in_doubt', 'Exactly-once states that have work in doubt.', ({ inDoubt }) => inDoubt.length),
  ofDoubts('in_doubt_age_seconds', 'For how long the work has been in doubt.', ({ since }) =>
    seconds(Math.max(0, Date.now() - since)),
  ),
  ofDoubts('in_doubt_messages', 'Messages that are in doubt, where that is known.', ({ count }) => count),
  {
    name: 'definition_state',
    type: 'gauge',
    help: '1 for how a cluster topic or alias stands with its queue manager, and 0 for the other states.',
    samples: ({ definitions }) =>
      definitions.flatMap(({ id, type, object, queueManager, state }) =>
        oneOf(Object.keys(SEVERITIES), state, { object, id, type, queue_manager: queueManager }),
      ),
  },
];

/** Nothing in the result can end the label or the line. */
function escaped(text: string): string {
  return text
    .slice(0, MAX_LABEL_LENGTH)
    .replace(/["\\]/g, '\\$&')
    .replaceAll('\n', '\\n')
    .replace(/[\p{Cc}\p{Cs}\u2028\u2029]/gu, '\ufffd');
}

function lineOf(name: string, { value, labels = {}, suffix = '' }: Sample): string {
  if (value === undefined) return '';
  const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`);
  return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}\n`;
}

/** In Prometheus's text format. No error text becomes a label, so the number of series is bounded by the flow. */
export function metricsOf(figures: Figures): string {
  return FAMILIES.map(({ name: shortName, type, help, samples }) => {
    const name = `amlen_mq_${shortName}`;
    const lines = samples(figures).map((sample) => lineOf(name, sample));
    return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join('')}`;
  }).join('');
}
