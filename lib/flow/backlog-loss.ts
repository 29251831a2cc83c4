import { warning, type FieldProblem } from '../rules/problem';
import { filterOf } from '../rules/routing';
import { usesSubLevel } from '../rules/rule-types';
import { meet } from '../rules/transitive';
import { readBroker } from '../settings/broker';
import { readConnection } from '../settings/connection';
import { isVariable, type Saved } from '../settings/fields';
import type { InSettings } from '../settings/in-node';
import { givesUpSubscription } from '../settings/mapping-rule';
import { SERVER_FIELDS } from '../settings/node-types';
import { intakesOf, isCommon, shareGroupOf, subscriptionOf } from './intakes';
import type { Plan, PlannedEnd, PlannedRule } from './plan';
import type { FlowNode } from './saved-flow';
import { fatesIn } from './subscription-fate';
import { describeNode, WIRES } from './wiring';

/** A warning that a deploy removes a durable subscription, at the edit that causes it. */
export interface BacklogLoss extends FieldProblem {
  /** The id of the rule or in-node whose subscription it is. */
  owner: string;
  /** The id of the node that has `field`. */
  edited: string;
}

type Reader = PlannedEnd<InSettings>;

interface Cause {
  edited: string;
  field: string;
  /** Completes "…, because". */
  because: string;
  /** The subscription stays if the new address turns out to reach it. */
  uncertain?: boolean;
}

const PREFIX_FIELDS = { amlen: 'clientId', mq: 'subscriptionPrefix' } as const;
const ADDRESS_FIELDS = {
  amlen: ['host', 'port'],
  mq: ['ccdtUrl', 'queueManager', 'connectionName'],
} as const;

function serverOf({ graph }: Plan, { side, server }: Reader): Saved {
  const saved: Saved = graph.nodes.get(server)?.saved ?? {};
  const { settings } = side === 'mq' ? readConnection(saved) : readBroker(saved);
  // A port that a variable gives reads as the default, which would hide a change of it.
  return isVariable(saved.port) ? { ...settings, port: saved.port } : settings;
}

/** A QoS of 2 subscribes at 1. */
const qosOf = ({ protocol, settings }: Reader): number =>
  protocol === 'mqtt' ? Math.min(settings.qos, 1) : 1;

/** Why the in-node, as it is now, no longer reaches the subscription that it made. */
function moveOf(deployed: Plan, before: Reader, current: Plan, after: Reader): Cause | undefined {
  const { side } = before;
  const at = (field: string): Pick<Cause, 'edited' | 'field'> =>
    before.server === after.server
      ? { edited: after.server, field }
      : { edited: after.node.id, field: SERVER_FIELDS[side] };
  if (before.protocol !== after.protocol) return { ...at('protocol'), because: 'its protocol changes' };
  if (qosOf(before) !== qosOf(after))
    return { edited: after.node.id, field: 'qos', because: 'its QoS changes' };
  if (before.prefix !== after.prefix)
    return { ...at(PREFIX_FIELDS[side]), because: 'the prefix of its name changes' };
  const [old, now] = [serverOf(deployed, before), serverOf(current, after)];
  if (meet(before.addresses, after.addresses) && old.port === now.port) return undefined;
  const field = ADDRESS_FIELDS[side].find((name) => old[name] !== now[name]) ?? WIRES;
  return { ...at(field), because: 'its server changes', uncertain: true };
}

const isDurable = ({ settings }: Reader): boolean => settings.kind === 'topic' && settings.durable;

function readerCause(deployed: Plan, before: Reader, current: Plan): Cause | undefined {
  const edited = before.node.id;
  const after = current.readers.get(edited);
  if (!after) return { edited, field: WIRES, because: 'the node is deleted' };
  const names = {
    kind: 'kind',
    source: 'topic',
    durable: 'durability',
    selector: 'selector',
    shareGroup: 'share group',
  };
  for (const field of ['kind', 'source', 'durable', 'selector', 'shareGroup'] as const) {
    if (before.settings[field] !== after.settings[field])
      return { edited, field, because: `its ${names[field]} changes` };
  }
  return moveOf(deployed, before, current, after);
}

/** The side and topic filter that the rule subscribes to, if it does. */
function topicOf({ mapping }: PlannedRule): string | undefined {
  if (!mapping || mapping.type.from.kind === 'queue') return undefined;
  return `${mapping.type.from.side} ${filterOf(mapping)}`;
}

const subscribersOf = ({ readers, mapping }: PlannedRule): Reader[] =>
  readers.filter(({ side, addresses }) => side === mapping?.type.from.side && addresses.length > 0);

function maySubscribe(plan: Plan, rule: PlannedRule): boolean {
  if (topicOf(rule) === undefined || givesUpSubscription(rule.settings)) return false;
  // A rule with nothing before it keeps what it had when its last in-node was deleted.
  return subscribersOf(rule).length > 0 || plan.graph.upstream(rule.node.id).length === 0;
}

function editOf(before: PlannedRule, after: PlannedRule): Omit<Cause, 'edited'> | undefined {
  const [old, now] = [before.settings, after.settings];
  if (old.name !== now.name) return { field: 'name', because: 'its name changes' };
  if (topicOf(before) !== topicOf(after))
    return {
      field: old.source === now.source ? 'ruleType' : 'source',
      because: 'the source that it reads changes',
    };
  if (before.mapping && usesSubLevel(before.mapping.type) && old.subLevel !== now.subLevel)
    return { field: 'subLevel', because: 'its subscription level changes' };
  if (old.selector !== now.selector) return { field: 'selector', because: 'its selector changes' };
  if (!givesUpSubscription(now)) return undefined;
  return now.standby
    ? { field: 'standby', because: 'it is on standby, and set to remove it then' }
    : { field: 'whenDisabled', because: 'it is not enabled, and set to remove it then' };
}

/** True when another rule takes its subscriptions over, as after cut and paste. */
function hasHeir(deployed: Plan, rule: PlannedRule, current: Plan): boolean {
  const fateOf = fatesIn(current, () => true);
  const fates = subscribersOf(rule).map((reader) => {
    const intake = intakesOf(deployed, reader).find((other) => other.rule === rule);
    const subscription = intake && subscriptionOf(intake);
    return subscription && fateOf(subscription).kind;
  });
  return fates.length > 0 && fates.every((kind) => kind === 'wanted');
}

function ruleCauses(deployed: Plan, before: PlannedRule, current: Plan): Cause[] {
  const edited = before.node.id;
  const after = current.rules.get(edited);
  if (!after)
    return hasHeir(deployed, before, current)
      ? []
      : [{ edited, field: WIRES, because: 'the rule is deleted' }];
  const edit = editOf(before, after);
  if (edit) return [{ edited, ...edit }];

  const remaining = subscribersOf(after);
  if (remaining.length === 0) return [];
  return subscribersOf(before).flatMap((reader) => {
    const heir = remaining.find((other) => !moveOf(deployed, reader, current, other));
    if (heir && shareGroupOf(reader, before) === shareGroupOf(heir, after)) return [];
    if (heir) {
      const changed = before.settings.shareGroup === after.settings.shareGroup ? heir : after;
      return { edited: changed.node.id, field: 'shareGroup', because: 'its share group changes' };
    }
    const same = remaining.find(({ node }) => node.id === reader.node.id);
    const because = `${describeNode(reader.node)} no longer reads for it`;
    return (
      (same && moveOf(deployed, reader, current, same)) ?? { edited: reader.node.id, field: WIRES, because }
    );
  });
}

function lossOf(owner: FlowNode, { edited, field, because, uncertain }: Cause): BacklogLoss {
  const loss = `Deploying removes the subscription of ${describeNode(owner)} and its backlog, because ${because}.`;
  const proviso = uncertain ? ' They are kept if the new address reaches the same server.' : '';
  return { ...warning(loss + proviso), owner: owner.id, edited, field };
}

/**
 * The durable subscriptions that deploying `current` in place of `deployed` removes. Unlike `fatesIn`,
 * it judges disabled and invalid nodes too: their edits take effect once they run, when it is too late to warn.
 */
export function findBacklogLosses(deployed: Plan, current: Plan): BacklogLoss[] {
  const isOwn = (reader: Reader, rule?: PlannedRule): boolean =>
    !isCommon({ protocol: reader.protocol, group: shareGroupOf(reader, rule) });
  const ofRules = [...deployed.rules.values()]
    .filter((rule) => maySubscribe(deployed, rule))
    .filter((rule) => rule.readers.length === 0 || rule.readers.some((reader) => isOwn(reader, rule)))
    .flatMap((rule) => ruleCauses(deployed, rule, current).map((cause) => lossOf(rule.node, cause)));
  const ofReaders = [...deployed.readers.values()]
    .filter((reader) => isDurable(reader) && isOwn(reader) && reader.addresses.length > 0)
    .flatMap((reader) => {
      const cause = readerCause(deployed, reader, current);
      return cause ? [lossOf(reader.node, cause)] : [];
    });
  return [...ofRules, ...ofReaders];
}
