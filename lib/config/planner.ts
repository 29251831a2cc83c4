import { error, quote, warning } from '../common/diagnostics';
import { rootOf, sharesAddress, stemOf, subtreeFilter } from '../rules/names';
import { filterOf, isWithin, type Mapping } from '../rules/routing';
import { checkRuleSet, type Member, type SetFinding } from '../rules/rule-set';
import type { Side } from '../rules/rule-types';
import { checkRetention } from '../rules/validate';
import { effectiveValues } from '../topology/inheritance';
import { capabilitiesOf, sideSupports } from './capabilities';
import { checkChannels } from './channel-checks';
import { clustersOf, TopicReach, type Clusters, type Site } from './clusters';
import { checkCounts } from './count-checks';
import { planDefinitions } from './definitions';
import { checkExactClientIds } from './exact-client-id';
import { checkFollowing } from './follow-checks';
import { FlowGraph, type FlowNode, type SavedNode } from './graph';
import { checkGuarantees, setQos2 } from './guarantee-checks';
import { inputSpecsOf, type InputSpec } from './inputs';
import { canStart, type Plan, type Planned, type PlannedEnd, type PlannedRule } from './plan';
import { checkMqttTopics } from './mqtt-topic-checks';
import { originsIn } from './origins';
import { arrivalOf, checkTargets } from './remote-queues';
import { checkReplyQueues, planRequest } from './requests';
import { readDuplicate } from './schemas/duplicate';
import { problemAt, type Saved } from './schemas/fields';
import { concurrencyNeedsQueue, readInNode, type InSettings } from './schemas/in-node';
import { isInService, mappingOfSettings, readRule, type RuleSettings } from './schemas/mapping-rule';
import { readGetNode } from './schemas/mq-get';
import {
  DUPLICATE_NODE,
  GET_NODE,
  IN_NODES,
  OUT_NODES,
  REQUEST_NODE,
  SERVER_FIELDS,
  sideOf,
} from './schemas/node-types';
import { readOutNode, type OutSettings } from './schemas/out-node';
import { routingOf } from './schemas/queue-routing';
import { checkMqSelectors } from './selector-checks';
import { checkEnforcement, checkSelection, serverInfoOf } from './server-info';
import { checkStateQueues } from './state-queue-checks';
import { checkLockQueues, setLockIds } from './locks';
import type { RecordedSubscription } from './subscription';
import { checkTopics } from './topic-checks';
import {
  checkCopyLinks,
  checkRulesReader,
  checkRuleWiring,
  checkRuleWriter,
  checkWriterOutput,
  describeNode,
  isRule,
  neighboursOf,
  outNodesOf,
  sharedSubscription,
} from './wiring';

const IF_CLUSTERED =
  'That holds only if the queue managers on that path share a cluster, which the flow does not say.';

type Hop = Member['hops'][number];
type Writer = PlannedEnd<OutSettings>;

/** The clusters that a queue manager is assumed to be in. */
type Membership = (site: Site) => string[];

/** A cluster counts as one more server: its members publish shared topics to it, and subscribe from it. */
const addressOfCluster = (cluster: string): string => `cluster ${cluster}`;

function serversRead(reader: PlannedEnd<InSettings>, mapping: Mapping, clustersOf: Membership): string[] {
  if (!capabilitiesOf(reader).topicObjects) return reader.addresses;
  const filter = reader.settings.kind === 'topic' ? reader.settings.source : filterOf(mapping);
  const isLocal =
    mapping.type.from.kind !== 'queue' &&
    effectiveValues(stemOf(filter), reader.topics).subscope.value === 'QMGR';
  return isLocal ? reader.addresses : [...reader.addresses, ...clustersOf(reader).map(addressOfCluster)];
}

/** An out-node can override the rule, with its own destination or with msg.topic, which is the source's. */
function mappingThrough(mapping: Mapping, { side, settings: { kind, destination } }: Writer): Mapping {
  if (kind === 'rule') return mapping;
  const keepsLevels = !destination && kind === 'topic' && mapping.type.from.kind === 'subtree';
  const type = { ...mapping.type, to: { side, kind: keepsLevels ? ('subtree' as const) : kind } };
  return { type, source: mapping.source, destination: destination || mapping.source };
}

/** A hop to the cluster for each branch of the destination that the writer's queue manager shares. */
function clusterHops({ mapping, from }: Hop, { topics }: Writer): Hop[] {
  const isSubtree = mapping.type.to.kind === 'subtree';
  const root = isSubtree ? rootOf(mapping.destination) : mapping.destination;
  const reach = new TopicReach(isSubtree ? subtreeFilter(root) : root, topics);
  const branches = [root, ...reach.below.map(({ topicString }) => topicString)].map((name) => {
    const { cluster, pubscope } = reach.valuesAt(name);
    return { name, cluster: pubscope.value === 'QMGR' ? '' : cluster.value };
  });
  return branches
    .filter(({ cluster }) => cluster !== '')
    .map(({ name, cluster }) => ({
      mapping:
        name === root
          ? mapping
          : { ...mapping, source: rootOf(mapping.source) + name.slice(root.length), destination: name },
      from,
      to: [addressOfCluster(cluster)],
      withheld: branches
        .filter((other) => other.cluster !== cluster && isWithin(other.name, name))
        .map((other) => other.name),
    }));
}

/** The ways in which a rule moves messages, from the in-nodes before it to where its out-nodes' puts arrive. */
function hopsOf(plan: Plan, rule: PlannedRule, clustersOf: Membership): Hop[] {
  const own = rule.mapping;
  if (!own) return [];
  const from = plan.graph
    .upstream(rule.node.id, (node) => !isRule(node))
    .flatMap(({ id }) => plan.readers.get(id) ?? [])
    .filter(({ side, node }) => side === own.type.from.side && !node.disabled)
    .flatMap((reader) => serversRead(reader, own, clustersOf));
  return rule.writers.flatMap((writer) => {
    if (writer.node.disabled) return [];
    const hop = { mapping: mappingThrough(own, writer), from, to: writer.addresses };
    const { topicObjects, remoteQueues } = capabilitiesOf(writer);
    if (hop.mapping.type.to.kind !== 'queue')
      return topicObjects ? [hop, ...clusterHops(hop, writer)] : [hop];
    if (!remoteQueues) return [hop];
    const routing = routingOf(writer.settings.kind === 'rule' ? rule.settings : {}, writer.settings);
    return [{ ...hop, to: arrivalOf(plan, writer, routing.targetQueueManager) }];
  });
}

/**
 * Checks names, the limit on rules, loops and chains. In a conflict, the rules in `runningIds` win over
 * new ones.
 */
function checkAcrossRules(plan: Plan, clusters: Clusters, runningIds: ReadonlySet<string>): void {
  const precedence = ({ node }: PlannedRule): number => (runningIds.has(node.id) ? 0 : 1);
  // A node that is disabled in the editor is ignored, so that a disabled copy of a tab breaks nothing.
  const rules = [...plan.rules.values()]
    .filter(({ node }) => !node.disabled)
    .sort((one, other) => precedence(one) - precedence(other));
  const findingsWith = (membership: Membership): SetFinding<Member & { rule: PlannedRule }>[] =>
    checkRuleSet(
      rules.map((rule) => ({
        rule,
        name: rule.settings.name,
        allowChain: rule.settings.allowChain,
        hops: isInService(rule.settings) && canStart(rule) ? hopsOf(plan, rule, membership) : [],
      })),
    );

  for (const { member, field, finding } of findingsWith((site) => clusters.of(site)))
    member.rule.problems.push(problemAt(field.toLowerCase(), finding));

  // A queue manager can be in a cluster without the flow showing it.
  if (clusters.all.length === 0) return;
  for (const { member, field, finding } of findingsWith(() => clusters.all)) {
    if (field !== 'Destination') continue;
    const { reason, cure } = finding;
    const possible = warning('POSSIBLY_TRANSITIVE', reason, `${cure} ${IF_CLUSTERED}`);
    member.rule.problems.push(problemAt('destination', possible));
  }
}

const groupOf = ({ input }: InputSpec): string | undefined =>
  input.kind === 'topic' ? input.shareGroup : undefined;
const keyOf = ({ input }: InputSpec): string =>
  input.kind === 'topic' ? JSON.stringify([input.shareGroup, input.filter, input.selector]) : '';

/** Two members of one share group in one flow would each get only some of the messages. */
function checkShareGroups(plan: Plan): void {
  const members = [...plan.readers.values()].flatMap((reader) => inputSpecsOf(plan, reader)).filter(groupOf);
  members.forEach((member, index) => {
    const { reader, rule } = member;
    const owner = rule ?? reader;
    const duplicate = members
      .slice(0, index)
      .find(
        (other) => keyOf(other) === keyOf(member) && sharesAddress(other.reader.addresses, reader.addresses),
      );
    if (!duplicate || !canStart(owner)) return;
    const reason = `${quote(groupOf(member))} would split this source with ${describeNode((duplicate.rule ?? duplicate.reader).node)}`;
    const cure = 'Give each a group of its own.';
    owner.problems.push(problemAt('shareGroup', error('SHARE_GROUP_CONFLICT', reason, cure)));
  });
}

export interface PlanOptions {
  /** A node's properties with its environment variables filled in, where that is known. */
  resolve?: (id: string) => Saved | undefined;
  /** Rules that are running. They win over new rules in a conflict of names, or at the limit of 64. */
  runningIds?: ReadonlySet<string>;
  instance?: string;
  /** The subscriptions that this Node-RED has made. */
  subscriptions?: readonly RecordedSubscription[];
}

export function planFlow(saved: readonly SavedNode[], options: PlanOptions = {}): Plan {
  const { resolve, runningIds = new Set<string>(), instance = '', subscriptions = [] } = options;
  const graph = new FlowGraph(saved);
  const recorded = subscriptions.map((each) => ({
    subscription: { ...each },
    hasOwner: graph.nodes.has(each.owner),
  }));
  const propertiesOf = (id: string): Saved => resolve?.(id) ?? graph.nodes.get(id)?.saved ?? {};
  const plan: Plan = {
    graph,
    propertiesOf,
    ...planDefinitions(graph, propertiesOf),
    readers: new Map(),
    lookups: new Map(),
    writers: new Map(),
    requests: new Map(),
    rules: new Map(),
    duplicates: new Map(),
  };

  function planEnd<S extends InSettings | OutSettings>(
    node: FlowNode,
    side: Side,
    reading: Omit<Planned<S>, 'node'>,
  ): PlannedEnd<S> {
    const server = reading.settings[SERVER_FIELDS[side]];
    const info = serverInfoOf(side, server, graph.nodes.has(server) ? propertiesOf(server) : undefined);
    const picked = plan.topics.get(reading.settings.clusterTopic)?.settings;
    return { ...reading, ...info, node, side, server, instance, recorded, topics: [], picked };
  }

  for (const node of graph.nodes.values()) {
    const [readSide, writeSide] = [sideOf(node.type, IN_NODES), sideOf(node.type, OUT_NODES)];
    if (readSide) {
      const reader = planEnd(node, readSide, readInNode(readSide, propertiesOf(node.id)));
      if (reader.settings.kind === 'rules') reader.problems.push(...checkRulesReader(graph, node));
      else reader.problems.push(...checkSelection(reader.settings.selector, reader.settings.kind, [reader]));
      plan.readers.set(node.id, reader);
    } else if (node.type === GET_NODE) {
      const getter = planEnd(node, 'mq', readGetNode(propertiesOf(node.id)));
      (getter.settings.mode === 'get' ? plan.readers : plan.lookups).set(node.id, getter);
    } else if (writeSide) {
      const writer = planEnd(node, writeSide, readOutNode(writeSide, propertiesOf(node.id)));
      if (writer.settings.kind === 'rule') writer.problems.push(...checkRuleWriter(graph, node));
      writer.problems.push(...checkWriterOutput(graph, node, writer.settings.outputs));
      plan.writers.set(node.id, writer);
    } else if (node.type === REQUEST_NODE) {
      plan.requests.set(node.id, planRequest(plan, node));
    } else if (node.type === DUPLICATE_NODE) {
      plan.duplicates.set(node.id, { ...readDuplicate(propertiesOf(node.id)), node });
    } else if (isRule(node)) {
      const reading = readRule(propertiesOf(node.id));
      const mapping = mappingOfSettings(reading.settings);
      plan.rules.set(node.id, { ...reading, node, mapping, readers: [], writers: [] });
    }
  }
  for (const reader of plan.readers.values()) {
    if (reader.settings.kind !== 'rules') reader.rulesFed = rulesFedBy(plan, reader.node);
    else for (const { id } of neighboursOf(graph, reader.node)) plan.rules.get(id)?.readers.push(reader);
  }
  for (const rule of plan.rules.values()) {
    rule.writers = outNodesOf(graph, rule.node).flatMap(({ id }) => plan.writers.get(id) ?? []);
    checkWiring(plan, rule);
  }
  const needsRule = (id: string): boolean => plan.writers.get(id)?.settings.kind === 'rule';
  for (const { node, settings, problems } of plan.duplicates.values())
    problems.push(...checkCopyLinks(graph, node, settings, needsRule));
  checkChannels(plan);
  const clusters = clustersOf(plan);
  for (const end of [...plan.readers.values(), ...plan.writers.values()]) end.topics = clusters.topicsAt(end);
  checkMqttTopics(plan);
  setLockIds(plan);
  checkTopics(plan, clusters);
  checkTargets(plan);
  const origins = originsIn(plan);
  checkCounts(plan, origins, saved);
  checkFollowing(plan, origins);
  setQos2(plan);
  checkGuarantees(plan);
  checkStateQueues(plan);
  checkLockQueues(plan);
  checkReplyQueues(plan);
  checkShareGroups(plan);
  checkMqSelectors(plan);
  checkExactClientIds(plan, runningIds);
  checkAcrossRules(plan, clusters, runningIds);
  return plan;
}

function rulesFedBy({ graph, rules }: Plan, { wires }: FlowNode): RuleSettings[] {
  return graph
    .downstream(wires[0] ?? [], ({ disabled }) => !disabled)
    .flatMap(({ id, disabled }) => (disabled ? [] : (rules.get(id)?.settings ?? [])))
    .filter(isInService);
}

function shareNames(one: PlannedEnd<unknown>, other: PlannedEnd<unknown>): boolean {
  return one.prefix === other.prefix && sharesAddress(one.addresses, other.addresses);
}

function checkWiring(plan: Plan, rule: PlannedRule): void {
  if (!rule.mapping) return;
  const { type } = rule.mapping;
  const enabled = rule.readers.filter(({ node }) => !node.disabled);
  const readers = enabled.map(({ node }) => node);
  const writers = rule.writers.filter(({ settings }) => settings.kind === 'rule').map(({ node }) => node);
  rule.problems.push(
    ...checkRuleWiring(plan.graph, rule.node, { type, outputs: rule.settings.outputs, readers, writers }),
  );
  const readsSeveral = readers.length > 1 && type.from.side === 'mq';
  const retention =
    readsSeveral && rule.settings.retainedMessages === 'All' && checkRetention(type, readers.length);
  if (retention) rule.problems.push(problemAt('retainedMessages', retention));
  const conflicting = enabled.find((reader, index) =>
    enabled.slice(0, index).some((other) => shareNames(reader, other)),
  );
  // Readers of an MQ queue use no client id or subscription name, so they cannot collide.
  if (conflicting && (type.from.kind !== 'queue' || sideSupports(type.from.side, 'clientIds')))
    rule.problems.push(sharedSubscription(conflicting.node));
  const concurrent = enabled.find(({ side, settings }) => side === 'mq' && settings.concurrency > 1);
  if (concurrent && type.from.side === 'mq' && type.from.kind !== 'queue') {
    const subject = `is a topic, but ${describeNode(concurrent.node)} has a concurrency above 1`;
    rule.problems.push(problemAt('source', concurrencyNeedsQueue(subject)));
  }
  rule.problems.push(
    ...checkSelection(rule.settings.selector, type.from.kind, enabled),
    ...checkEnforcement(rule.settings, type, enabled),
  );
}
