// Refuses the settings that a connection's driver cannot honour.
import { error } from '../common/diagnostics';
import { SUB_LEVEL } from '../rules/rule-types';
import { capabilitiesOf, USE_CLIENT, type Capabilities } from './capabilities';
import type { Plan, Planned, PlannedEnd } from './plan';
import { problemAt } from './schemas/fields';
import { OUT_FIELDS } from './schemas/out-node';
import { GET_NODE } from './schemas/node-types';
import { serverInfoOf } from './server-info';

/** A field, whether it is in use, and the capability that it then needs. */
type Use = [field: string, isUsed: boolean, needs: keyof typeof LACKS];

const LACKS = {
  units: 'has no units of work',
  descriptors: "cannot reach MQ's message descriptor",
  remoteQueues: 'cannot name another queue manager, or a bind option',
  subLevels: 'has no subscription levels',
  retains: 'cannot retain a publication',
  commands: 'cannot send PCF commands',
} satisfies Partial<Record<keyof Capabilities, string>>;

const DESCRIPTOR_FIELDS = [
  'answerRequests',
  'conversion',
  'deferPriority',
  'deferPersistence',
  'ccsid',
  'format',
  'lineFeedAsNel',
  'replyToQueue',
] as const;

type End = Pick<PlannedEnd<unknown>, 'side' | 'protocol'>;

function check(
  { problems }: Planned<unknown>,
  ends: readonly End[],
  uses: Use[],
  step = 'Change it back',
): void {
  for (const [field, isUsed, needs] of uses) {
    if (!isUsed || ends.every((end) => end.side !== 'mq' || capabilitiesOf(end)[needs])) continue;
    const reason = `cannot be used over AMQP, which ${LACKS[needs]}`;
    problems.push(problemAt(field, error('NEEDS_MQ_CLIENT', reason, `${step}, or ${USE_CLIENT}.`)));
  }
}

const routingUses = ({ targetQueueManager, bind }: { targetQueueManager: string; bind: string }): Use[] => [
  ['targetQueueManager', targetQueueManager !== '', 'remoteQueues'],
  ['bind', bind !== 'asQueue', 'remoteQueues'],
];

/** Selectors and exactly once have checks of their own. */
export function checkChannels(plan: Plan): void {
  const readers = [...plan.readers.values()];
  const getters = readers.filter(({ node }) => node.type === GET_NODE);
  for (const end of [...getters, ...plan.lookups.values(), ...plan.requests.values()])
    check(end, [end], [['connection', true, 'descriptors']], 'Use mq-in and mq-out');
  for (const reader of readers.filter((one) => !getters.includes(one))) {
    const { concurrency, logicalOrder, conversion, nelAsLineFeed } = reader.settings;
    const uses: Use[] = [
      ['concurrency', concurrency > 1, 'units'],
      ['logicalOrder', logicalOrder, 'descriptors'],
      ['conversion', conversion !== 'full', 'descriptors'],
      ['nelAsLineFeed', nelAsLineFeed, 'descriptors'],
    ];
    check(reader, [reader], uses);
  }
  for (const writer of plan.writers.values()) {
    const { settings } = writer;
    const isSet = (field: (typeof DESCRIPTOR_FIELDS)[number]): boolean =>
      settings[field] !== OUT_FIELDS.mq[field].default;
    const uses = DESCRIPTOR_FIELDS.map((field): Use => [field, isSet(field), 'descriptors']);
    check(writer, [writer], [...uses, ...routingUses(settings)]);
  }
  for (const rule of plan.rules.values()) {
    const { settings, mapping } = rule;
    const enabled = <One extends PlannedEnd<unknown>>(ends: One[]): One[] =>
      ends.filter(({ node }) => !node.disabled);
    const readsTopic = mapping?.type.from.kind !== 'queue';
    check(rule, enabled(rule.readers), [
      ['subLevel', readsTopic && settings.subLevel !== SUB_LEVEL.default, 'subLevels'],
    ]);
    const retains = settings.retainedMessages === 'All' && mapping?.type.to.side === 'mq';
    check(rule, enabled(rule.writers), [['retainedMessages', retains, 'retains'], ...routingUses(settings)]);
  }
  for (const definition of [...plan.topics.values(), ...plan.aliases.values()]) {
    const { server, settings } = definition;
    const end: End = { side: 'mq', ...serverInfoOf('mq', server, plan.propertiesOf(server)) };
    check(definition, [end], [['manage', settings.manage !== 'off', 'commands']], 'Turn it off');
  }
}
