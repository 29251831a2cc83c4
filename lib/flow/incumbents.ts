import { canStart, type Plan } from './plan';

/** The rules that run under a plan and keep their name in the next. A renamed rule must not oust its new namesake. */
export function incumbentsIn({ rules }: Plan, nextNameOf: (id: string) => unknown): Set<string> {
  const running = [...rules.values()].filter((rule) => canStart(rule) && !rule.node.disabled);
  const kept = running.filter(({ node, settings }) => String(nextNameOf(node.id)) === settings.name);
  return new Set(kept.map(({ node }) => node.id));
}
