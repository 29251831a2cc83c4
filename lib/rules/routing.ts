import { prefixed, quote } from '../common/diagnostics';
import type { Explanation } from '../common/errors';
import { checkComputedTopic, rootOf, subtreeFilter } from './names';
import { ruleTypeOf, type Rule, type RuleType } from './rule-types';

/** The part of a rule that decides where messages go. */
export interface Mapping {
  type: RuleType;
  source: string;
  destination: string;
}

export type Route =
  | { outcome: 'unmatched' }
  | { outcome: 'mapped'; destination: string }
  /** The rule matches the message, but the destination name would be invalid. */
  | ({ outcome: 'undeliverable' } & Explanation);

/** Subtrees match by whole level, and include their root. */
export function isWithin(topic: string, root: string): boolean {
  return topic.startsWith(root) && (topic.length === root.length || topic[root.length] === '/');
}

export function takes({ type, source }: Mapping, arrivedOn: string): boolean {
  return type.from.kind === 'subtree'
    ? arrivedOn !== '' && isWithin(arrivedOn, rootOf(source))
    : arrivedOn === source;
}

/** The destination for a name that the mapping matches. */
export function mapName({ type, source, destination }: Mapping, arrivedOn: string): string {
  const below = type.to.kind === 'subtree' ? arrivedOn.slice(rootOf(source).length) : '';
  return below ? rootOf(destination) + below : destination;
}

export function route(mapping: Mapping, arrivedOn: string): Route {
  if (!takes(mapping, arrivedOn)) return { outcome: 'unmatched' };
  const destination = mapName(mapping, arrivedOn);
  const { to } = mapping.type;
  const finding = to.kind === 'subtree' ? checkComputedTopic(destination, to.side) : undefined;
  if (!finding) return { outcome: 'mapped', destination };
  const { code, reason, cure } = prefixed(`the topic ${quote(destination)}`, finding);
  return { outcome: 'undeliverable', code, reason, cure };
}

/** The topic filter, or queue name, that reads everything that the mapping matches. */
export function filterOf({ type, source }: Mapping): string {
  return type.from.kind === 'subtree' ? subtreeFilter(rootOf(source)) : source;
}

function endOfLevel(name: string, start: number): number {
  const slash = name.indexOf('/', start);
  return slash < 0 ? name.length : slash;
}

/** It splits neither name, since it runs for every message. */
export function matchesFilter(filter: string, topic: string): boolean {
  let at = 0;
  for (let start = 0; start <= filter.length;) {
    const wanted = filter.slice(start, endOfLevel(filter, start));
    if (wanted === '#') return true;
    if (at > topic.length) return false;
    const end = endOfLevel(topic, at);
    if (wanted !== '+' && (end - at !== wanted.length || !topic.startsWith(wanted, at))) return false;
    start += wanted.length + 1;
    at = end + 1;
  }
  return at > topic.length;
}

export function mappingOf(rule: Rule): Mapping | undefined {
  const type = ruleTypeOf(rule.RuleType);
  // Programs in plain JavaScript can pass anything.
  const named = [rule.Source, rule.Destination].every((name: unknown) => typeof name === 'string');
  return type && named ? { type, source: rule.Source, destination: rule.Destination } : undefined;
}

/**
 * Where the rule sends a message that arrived on this topic or queue. Null when the rule is disabled,
 * does not match the message, or would make a topic that cannot exist.
 */
export function destinationFor(rule: Rule, arrivedOn: string): string | null {
  const mapping = rule.Enabled === false ? undefined : mappingOf(rule);
  const result = mapping && route(mapping, arrivedOn);
  return result?.outcome === 'mapped' ? result.destination : null;
}
