import { isError, warning, type FieldProblem } from '../common/diagnostics';
import { uniqueBy } from '../common/records';
import { overlap } from '../rules/names';
import { filterOf, takes } from '../rules/routing';
import { capabilitiesOf } from './capabilities';
import type { FlowGraph } from './graph';
import { guaranteeOfNode } from './guarantee';
import type { Plan } from './plan';
import { readBroker } from './schemas/broker';
import { readConnection } from './schemas/connection';
import { givesUpSubscription } from './schemas/mapping-rule';
import { SERVER_FIELDS, SERVER_NODES } from './schemas/node-types';
import {
  isGroupSubscription,
  overlapsSuccessor,
  type RecordedSubscription,
  type Subscription,
} from './subscription';
import { dispositionsIn, successorOf, type Disposition } from './subscription-disposition';
import { describeNode, WIRES } from './wiring';

/** A notice that a deploy ends a durable subscription, at the edit that causes it. */
export interface BacklogChange extends FieldProblem {
  /** The id of the rule or in-node whose subscription it is. */
  owner: string;
  /** The id of the node that has `field`. */
  edited: string;
}

interface Cause {
  edited: string;
  field: string;
  /** Completes "…, because". */
  because: string;
}

const MAY_REPEAT = ' What is published during the change can arrive twice, so stop its publishers first.';
const PREFIX_FIELDS = { amlen: 'clientId', mq: 'subscriptionPrefix' };
const ADDRESS_FIELDS = { amlen: ['host', 'port'], mq: ['ccdtUrl', 'queueManager', 'connectionName'] };

function causeOfEnd({ owner, reader }: Subscription, plan: Plan): Cause {
  const rule = plan.rules.get(owner);
  const at = (field: string, because: string): Cause => ({ edited: owner, field, because });
  const settings = (rule ?? plan.readers.get(owner))?.settings;
  if (!settings) return at(WIRES, `the ${owner === reader ? 'node' : 'rule'} is deleted`);
  if (rule && givesUpSubscription(rule.settings)) {
    return rule.settings.standby
      ? at('standby', 'it is on standby, and set to remove it then')
      : at('whenDisabled', 'it is not enabled, and set to remove it then');
  }
  if (!settings.durable) return at('durable', 'it is no longer durable');
  return at(rule ? 'ruleType' : 'kind', 'it no longer reads a topic');
}

function causeOfChange(old: Subscription, next: Subscription, plan: Plan, before: FlowGraph): Cause {
  const { owner, reader, side } = next;
  const server = plan.readers.get(reader)?.server ?? '';
  const edited = (id: string, field: string): boolean => {
    const [now, was] = [plan.graph, before].map(({ nodes }) => JSON.stringify(nodes.get(id)?.saved[field]));
    return now !== was;
  };
  const atOwner = (field: string, because: string): Cause => ({ edited: owner, field, because });
  const atServer = (field: string, because: string): Cause => {
    if (old.reader !== reader) {
      return edited(reader, WIRES)
        ? { edited: reader, field: WIRES, because: 'another in-node reads for it' }
        : { edited: old.reader, field: WIRES, because: 'one of its in-nodes no longer reads for it' };
    }
    return edited(reader, SERVER_FIELDS[side])
      ? { edited: reader, field: SERVER_FIELDS[side], because }
      : { edited: server, field, because };
  };
  if (old.side !== side || old.filter !== next.filter)
    return atOwner(edited(owner, 'source') ? 'source' : 'ruleType', 'the source that it reads changes');
  if (old.selector !== next.selector) return atOwner('selector', 'its selector changes');
  if (old.group !== next.group) {
    const id = edited(owner, 'shareGroup') ? owner : reader;
    return { edited: id, field: 'shareGroup', because: 'its share group changes' };
  }
  if (old.protocol !== next.protocol)
    return atServer(side === 'mq' ? 'driver' : 'protocol', 'its protocol changes');
  if (old.level !== next.level) {
    if (next.protocol === 'mqtt' && [old.level, next.level].includes(2))
      return atOwner('delivery', 'its guarantee changes, and so its QoS');
    return capabilitiesOf(next).subLevels
      ? atOwner('subLevel', 'its subscription level changes')
      : { edited: reader, field: 'qos', because: 'its QoS changes' };
  }
  if (old.name !== next.name) return atServer(PREFIX_FIELDS[side], 'the prefix of its name changes');
  return atServer(ADDRESS_FIELDS[side].find((field) => edited(server, field)) ?? WIRES, 'its server changes');
}

function outcomeOf({ owner, filter }: Subscription, disposition: Disposition, plan: Plan): string {
  if (disposition.kind === 'ownerless') return 'Its backlog is saved, and listed in the sidebar.';
  const mapping = plan.rules.get(owner)?.mapping;
  if (mapping && !takes(mapping, filter)) {
    return overlap(filter, filterOf(mapping))
      ? 'Its backlog is saved. What the rule still matches is delivered first, and the rest is listed in the sidebar.'
      : 'Its backlog is saved, and listed in the sidebar when the rule runs, since the rule no longer matches it.';
  }
  const condition =
    disposition.kind === 'moved' ? ' Nothing changes if the new address reaches the same server.' : '';
  return `Its backlog is saved, and delivered first when it runs.${condition}`;
}

function isValidServer({ graph, propertiesOf }: Plan, id: string): boolean {
  const node = graph.nodes.get(id);
  if (!node || node.disabled) return false;
  const read = node.type === SERVER_NODES.mq ? readConnection : readBroker;
  return !read(propertiesOf(id)).problems.some(isError);
}

/** What the runtime will do with `recorded` when `plan`, which was made with them, replaces the flow `before`. */
export function findBacklogChanges(
  recorded: readonly RecordedSubscription[],
  plan: Plan,
  before: FlowGraph,
  subject = 'Deploying',
): BacklogChange[] {
  const dispositionOf = dispositionsIn(plan, before, (id) => isValidServer(plan, id));
  const changes = recorded.flatMap((old) => {
    const disposition = dispositionOf(old);
    const node = plan.graph.nodes.get(old.owner) ?? before.nodes.get(old.owner);
    if (
      !node ||
      old.doomed ||
      isGroupSubscription(old) ||
      !('isIntended' in disposition) ||
      !disposition.isIntended
    )
      return [];
    const next = successorOf(disposition);
    const { edited, field, because } = next ? causeOfChange(old, next, plan, before) : causeOfEnd(old, plan);
    const reason = `${subject} ends the subscription of ${describeNode(node)}, because ${because}`;
    const repeats =
      next && overlapsSuccessor(old, next) && guaranteeOfNode(plan, old.owner).delivery === 'exactly-once'
        ? MAY_REPEAT
        : '';
    const finding = warning('SUBSCRIPTION_ENDS', reason, outcomeOf(old, disposition, plan) + repeats);
    return { ...finding, owner: old.owner, edited, field };
  });
  // One edit can end a rule's subscriptions on several servers.
  return uniqueBy(changes, (change) => JSON.stringify(change));
}
