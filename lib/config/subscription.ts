import { overlap, sharesAddress } from '../rules/names';
import type { Side } from '../rules/rule-types';
import { capabilitiesOf, type Protocol } from './capabilities';

/** A durable subscription, as the state file records it. */
export interface Subscription {
  side: Side;
  protocol: Protocol;
  addresses: string[];
  /** The client id on Amlen, or the MQ subscription name. */
  name: string;
  filter: string;
  selector: string;
  /** The QoS or SubLevel, neither of which a subscription can change and keep its backlog. */
  level: number;
  /** True if a policy of ours limits it on Amlen. */
  limited: boolean;
  /** Absent unless it has a share group. */
  group?: string;
  /** The id of its rule, or of its in-node if that reads for itself. */
  owner: string;
  reader: string;
  /**
   * Its owner's name, and the prefix of its own name. Absent in an entry from format 1 until a flow uses
   * it again.
   */
  ownerName?: string;
  prefix?: string;
}

export interface RecordedSubscription extends Subscription {
  /** False until the server has confirmed it. It is recorded before that, in case of a crash in between. */
  established: boolean;
  /** A deploy removed it from the flow, and it is not yet removed from its server. */
  doomed: boolean;
  /** Its removal has started, so a deploy can no longer resume it. */
  ending?: boolean;
  /** It was there before this Node-RED first asked for it, so another may depend on it. */
  adopted?: boolean;
  /** Its MQTT session has another subscription too, whose filter is not known. */
  hasStrays?: boolean;
  /** For a topic in-node's own subscription: the sources of the rules that its backlog may be meant for. */
  ruleFilters?: string[];
  /** Only the holder of this lock may touch it. */
  lock?: string;
}

/** True when a server would treat the two as the same subscription. */
export function isSameSlot(one: Subscription, other: Subscription): boolean {
  return one.side === other.side && one.name === other.name && sharesAddress(one.addresses, other.addresses);
}

/** True when one can be resumed as the other, with its backlog. */
export function canResumeAs(one: Subscription, other: Subscription): boolean {
  return (['protocol', 'name', 'filter', 'selector', 'level', 'group'] as const).every(
    (field) => one[field] === other[field],
  );
}

/** True if `next` would replace `old`, and one publication could reach both while both exist. */
export function overlapsSuccessor(old: Subscription, next: Subscription): boolean {
  return (
    old.side === next.side &&
    sharesAddress(old.addresses, next.addresses) &&
    !canResumeAs(old, next) &&
    !isGroupSubscription(old) &&
    overlap(old.filter, next.filter)
  );
}

/** True if the whole share group uses one subscription. Over MQTT each member has a session of its own. */
export const isGroupSubscription = ({ protocol, group }: Pick<Subscription, 'protocol' | 'group'>): boolean =>
  group !== undefined && capabilitiesOf({ protocol }).groupSubscriptions;
