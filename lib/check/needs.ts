// What the nodes of a flow ask of their servers. The probes and the lists of rights both start from this.
import { quote, type FieldProblem } from '../common/diagnostics';
import { uniqueBy } from '../common/records';
import { capabilitiesOf, deadLetterKind, usesMqtt } from '../config/capabilities';
import type { PlannedAlias, PlannedTopic } from '../config/definitions';
import { guaranteeOfNode, guaranteesAt, type Guarantee } from '../config/guarantee';
import { inputSpecOf, type Input } from '../config/inputs';
import { lockedEndsOf } from '../config/locks';
import { canStart, type Plan, type Planned, type PlannedEnd, type PlannedRule } from '../config/plan';
import { readConnection } from '../config/schemas/connection';
import type { InSettings } from '../config/schemas/in-node';
import type { GetSettings } from '../config/schemas/mq-get';
import type { OutSettings } from '../config/schemas/out-node';
import { routingOf } from '../config/schemas/queue-routing';
import type { RequestSettings } from '../config/schemas/request';
import { describeNode } from '../config/wiring';
import { DEFAULT_MODEL_QUEUE } from '../connectors/mq/codec/pcf-constants';
import type { EndKind, Side } from '../rules/rule-types';

type Reader = PlannedEnd<InSettings>;
type Writer = PlannedEnd<OutSettings>;

export interface Read {
  action: 'read';
  planned: Reader;
  input: Input;
  /** If false, an MQ source uses its backout queue. */
  hasDeadLetter: boolean;
  maxMessages?: number;
  /** Set if it takes no message. */
  lookup?: 'browse' | 'depth';
}

export interface Write {
  action: 'write';
  planned: PlannedEnd<unknown>;
  role: 'destination' | 'dead letters' | 'backout queue';
  kind: EndKind;
  /** Blank where each message names its own. */
  name: string;
  /** The target queue manager or alias of an MQ queue. */
  queueManager?: string;
}

/** Checks or applies a definition over PCF. */
export interface Manage {
  action: 'manage';
  planned: (PlannedTopic | PlannedAlias) & { side: Side };
}

/** Gets, puts and browses on its connection's state queue. */
export interface KeepState {
  action: 'state';
  planned: PlannedEnd<unknown>;
}

/** Opens its connection's lock queue for exclusive input, and gets and puts there. */
export interface HoldLock {
  action: 'lock';
  planned: PlannedEnd<unknown>;
}

/** Subscribes or publishes at QoS 2. */
export interface UseQos2 {
  action: 'qos2';
  planned: PlannedEnd<unknown>;
  /** If false, the rule goes on at least once without it. */
  isRequired: boolean;
}

/** Gets the replies to its requests. */
export interface GetReplies {
  action: 'replies';
  planned: PlannedEnd<RequestSettings>;
  /** A model, if `isTemporary`. */
  name: string;
  isTemporary: boolean;
}

export type Need = Read | Write | Manage | KeepState | HoldLock | UseQos2 | GetReplies;

/** What is asked of a broker over one of its two protocols. */
export const isMessaging = (need: Need): need is Read | Write | UseQos2 =>
  need.action === 'read' || need.action === 'write' || need.action === 'qos2';

/** A rule, a definition, or an in-node or out-node with a source or destination of its own. */
export interface NodeNeeds {
  title: string;
  problems: FieldProblem[];
  needs: Need[];
  /** Of a rule or an in-node that can start. */
  guarantee?: Guarantee;
}

const isLive = ({ node }: Planned<unknown>): boolean => !node.disabled;

function deadLetters(planned: Reader, sourceKind: EndKind, name: string): Write[] {
  const kind = deadLetterKind(planned.side, sourceKind);
  return name ? [{ action: 'write', planned, role: 'dead letters', kind, name }] : [];
}

function readingNeeds(planned: Reader, rule?: PlannedRule): Need[] {
  const { input } = inputSpecOf(planned, rule);
  const deadLetter = rule?.settings.deadLetter || planned.settings.deadLetter;
  const { maxMessages } = rule?.settings ?? {};
  return [
    { action: 'read', planned, input, hasDeadLetter: deadLetter !== '', maxMessages },
    ...deadLetters(planned, input.kind, deadLetter),
  ];
}

function lookupNeeds(planned: PlannedEnd<GetSettings>): Read[] {
  const lookup = planned.settings.mode === 'depth' ? 'depth' : 'browse';
  return [{ action: 'read', planned, input: inputSpecOf(planned).input, hasDeadLetter: false, lookup }];
}

function destination(planned: Writer, kind: EndKind, name: string, rule?: PlannedRule): Write {
  const { targetQueueManager } = routingOf(rule?.settings ?? {}, planned.settings);
  const queueManager = capabilitiesOf(planned).remoteQueues && kind === 'queue' ? targetQueueManager : '';
  return { action: 'write', planned, role: 'destination', kind, name, queueManager };
}

function ruleNeeds(rule: PlannedRule): Need[] {
  const { mapping } = rule;
  if (!mapping) return [];
  const { to } = mapping.type;
  return [
    ...rule.readers.filter(isLive).flatMap((reader) => readingNeeds(reader, rule)),
    ...rule.writers
      .filter((writer) => isLive(writer) && writer.side === to.side && writer.settings.kind === 'rule')
      .map((writer) => destination(writer, to.kind, mapping.destination, rule)),
  ].filter(({ planned }) => canStart(planned));
}

function writerNeeds(plan: Plan, writer: Writer): Write[] {
  const { kind, destination: name, answerRequests, clusterTopic } = writer.settings;
  const replies = answerRequests ? [destination(writer, 'topic', '')] : [];
  if (kind === 'rule') return replies;
  const picked = kind === 'topic' && !name ? plan.topics.get(clusterTopic) : undefined;
  if (picked) return [destination(writer, 'subtree', picked.settings.topicString)];
  return [destination(writer, kind, name), ...(name ? replies : [])];
}

function requestNeeds(plan: Plan, planned: PlannedEnd<RequestSettings>): Need[] {
  const { destination: name, targetQueueManager: queueManager, replyQueue } = planned.settings;
  const model = readConnection(plan.propertiesOf(planned.server)).settings.modelQueue || DEFAULT_MODEL_QUEUE;
  return [
    { action: 'write', planned, role: 'destination', kind: 'queue', name, queueManager },
    { action: 'replies', planned, name: replyQueue || model, isTemporary: replyQueue === '' },
  ];
}

function definitionNeeds(definition: PlannedTopic | PlannedAlias): Manage[] {
  return definition.settings.manage === 'off'
    ? []
    : [{ action: 'manage', planned: { ...definition, side: 'mq' } }];
}

/** One for each server that shares in an exactly-once commit of a rule or an in-node. */
function exactlyOnceNeeds(plan: Plan, id: string): Need[] {
  const all = guaranteesAt(plan, id).flatMap(({ reader, guarantee }) => {
    if (guarantee.delivery !== 'exactly-once') return [];
    const { source, destinations, isRequired } = guarantee.path;
    const ends = [
      { planned: reader, protocol: source },
      ...destinations.map(({ protocol, writers: [first = ''] }) => ({
        planned: plan.writers.get(first),
        protocol,
      })),
    ];
    return ends.flatMap(({ planned, protocol }): Need[] => {
      if (!planned || protocol === 'native' || !canStart(planned)) return [];
      return [protocol === 'mq' ? { action: 'state', planned } : { action: 'qos2', planned, isRequired }];
    });
  });
  return uniqueBy(all, ({ planned }) => planned.server);
}

function lockNeeds(plan: Plan, id: string): HoldLock[] {
  const ends = uniqueBy(lockedEndsOf(plan, id), ({ server }) => server);
  return ends.map((planned) => ({ action: 'lock', planned }));
}

function needsAmong<P extends Planned<unknown>>(
  plan: Plan,
  byId: ReadonlyMap<string, P>,
  needsOf: (one: P) => Need[],
  titleOf = ({ node }: P): string => describeNode(node),
): NodeNeeds[] {
  return [...byId.values()].filter(isLive).map((one) => {
    const { node, problems } = one;
    const [title, needs] = [titleOf(one), canStart(one) ? needsOf(one) : []];
    const hasGuarantee = needs.length > 0 && (plan.rules.has(node.id) || plan.readers.has(node.id));
    if (!hasGuarantee) return { title, problems, needs };
    const guarantee = guaranteeOfNode(plan, node.id);
    return {
      title,
      problems,
      needs: [...needs, ...exactlyOnceNeeds(plan, node.id), ...lockNeeds(plan, node.id)],
      guarantee,
    };
  });
}

/** Also rules that are not enabled or are on standby, since a check comes before they start. */
export function needsByNode(plan: Plan): NodeNeeds[] {
  const rules = needsAmong(plan, plan.rules, ruleNeeds, ({ settings }) => `Rule ${quote(settings.name)}`);
  const others = [
    ...needsAmong(plan, plan.readers, (reader) =>
      reader.settings.kind === 'rules' ? [] : readingNeeds(reader),
    ),
    ...needsAmong(plan, plan.lookups, lookupNeeds),
    ...needsAmong(plan, plan.writers, (writer) => writerNeeds(plan, writer)),
    ...needsAmong(plan, plan.requests, (request) => requestNeeds(plan, request)),
    ...needsAmong(plan, plan.topics, definitionNeeds, ({ settings }) => `Topic ${quote(settings.topicName)}`),
    ...needsAmong(plan, plan.aliases, definitionNeeds, ({ settings }) => `Alias ${quote(settings.alias)}`),
  ];
  return [...rules, ...others.filter(({ needs, problems }) => needs.length + problems.length > 0)];
}

export function protocolOf(need: Read | Write | UseQos2): 'mqtt' | 'native' {
  if (need.action === 'qos2') return 'mqtt';
  return usesMqtt(need.action === 'read' ? need.input.kind : need.kind, need.planned) ? 'mqtt' : 'native';
}
