import { stemOf, subtreeFilter } from '../rules/filters';
import { rootOf } from '../rules/names';
import { filterOf, isWithin, type Mapping } from '../rules/routing';
import type { Member } from '../rules/rule-set';
import type { InSettings } from '../settings/in-node';
import type { OutSettings } from '../settings/out-node';
import { routingOf } from '../settings/queue-routing';
import { effectiveValues } from '../topology/inheritance';
import type { Site } from './clusters';
import type { Plan, PlannedEnd, PlannedRule } from './plan';
import { arrivalOf } from './remote-queues';
import { TopicReach } from './topic-reach';
import { isRule } from './wiring';

type Hop = Member['hops'][number];
type Writer = PlannedEnd<OutSettings>;

/** The clusters that a queue manager is taken to be in. */
export type Membership = (site: Site) => string[];

/** A cluster counts as one more server: its members' shared topics lead there, and their readers read it. */
const addressOfCluster = (cluster: string): string => `cluster ${cluster}`;

function serversRead(reader: PlannedEnd<InSettings>, mapping: Mapping, clustersOf: Membership): string[] {
  if (reader.side !== 'mq') return reader.addresses;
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
export function hopsOf(plan: Plan, rule: PlannedRule, clustersOf: Membership): Hop[] {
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
    if (writer.side !== 'mq') return [hop];
    if (hop.mapping.type.to.kind !== 'queue') return [hop, ...clusterHops(hop, writer)];
    const routing = routingOf(writer.settings.kind === 'rule' ? rule.settings : {}, writer.settings);
    return [{ ...hop, to: arrivalOf(plan, writer, routing.targetQueueManager) }];
  });
}
