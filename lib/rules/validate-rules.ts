import { error, isError, quote, type Problem } from './problem';
import { mappingOf } from './routing';
import type { Rule } from './rule';
import { checkRuleSet, type Member } from './rule-set';
import { problemOf, validateRule } from './validate-rule';

/** An Amlen configuration describes one broker. */
const THE_BROKER = ['Amlen'];

function hopsOf(rule: Rule): Member['hops'] {
  const mapping = mappingOf(rule);
  if (!mapping || rule.Enabled === false) return [];
  const connections = rule.QueueManagerConnection.split(',');
  const towardsMq = mapping.type.to.side === 'mq';
  return [{ mapping, from: towardsMq ? THE_BROKER : connections, to: towardsMq ? connections : THE_BROKER }];
}

/** The problems of each rule, then those between rules: repeated names, the limit of 64, loops and chains. */
export function validateRules(rules: readonly unknown[]): Problem[] {
  if (!Array.isArray(rules))
    return [problemOf(undefined, 'Rules', error(`is ${quote(rules)}. Use a list of rules.`))];
  const members = rules.map((given: unknown) => {
    const problems = validateRule(given);
    const rule = (given ?? {}) as Rule;
    return {
      rule,
      problems,
      name: typeof rule.Name === 'string' ? rule.Name : '',
      allowChain: rule.AllowChain === true,
      hops: problems.some(isError) ? [] : hopsOf(rule),
    };
  });
  return [
    ...members.flatMap(({ problems }) => problems),
    ...checkRuleSet(members).map(({ member, field, finding }) => problemOf(member.rule, field, finding)),
  ];
}
