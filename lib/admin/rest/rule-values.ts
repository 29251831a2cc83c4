import { checkDepth } from '../../rules/names';
import { isError, quote, type Problem } from '../../rules/problem';
import type { Rule } from '../../rules/rule';
import { canRetain, ruleTypeOf, usesSubLevel } from '../../rules/rule-types';
import { validateRule } from '../../rules/validate-rule';
import { connectionNamesOf } from '../model/configuration';
import type { Meaning } from './answers';
import type { ObjectType, Posted } from './posted';
import type { Snapshot } from './snapshot';

export type RuleFields = Omit<Rule, 'Name'>;

export const RULE: ObjectType<RuleFields> = {
  noun: 'rule',
  shapes: {
    QueueManagerConnection: { type: 'text', required: true },
    RuleType: { type: 'integer', required: true },
    Source: { type: 'text', required: true },
    Destination: { type: 'text', required: true },
    MaxMessages: { type: 'integer' },
    RetainedMessages: { type: 'text' },
    Enabled: { type: 'flag' },
    SubLevel: { type: 'integer' },
    AllowChain: { type: 'flag' },
  },
};

/** The code that Amlen gives to what `validateRule` found. */
function meaningOf({ field }: Problem, rule: Rule): Meaning {
  const type = ruleTypeOf(rule.RuleType);
  if (!type) return 'badValue';
  if (field === 'Source' || field === 'Destination') {
    const text = rule[field];
    if (text.startsWith(' ') || text.endsWith(' ')) return 'badValue';
    const tooDeep =
      field === 'Source' ? checkDepth(text, type.from, 'source') : checkDepth(text, type.to, 'destination');
    return tooDeep ? 'deepTopic' : 'badEnd';
  }
  if (field === 'RetainedMessages' && rule.RetainedMessages === 'All')
    return canRetain(type) ? 'retainedOnSeveral' : 'retainedOnQueue';
  return field === 'SubLevel' && !usesSubLevel(type) ? 'needlessSubLevel' : 'badValue';
}

function checkConnections(posted: Posted<RuleFields>, rule: Rule, snapshot: Snapshot): void {
  if (rule.QueueManagerConnection === '')
    posted.reject('emptyList', 'QueueManagerConnection is empty. Name a connection.');
  const unknown = connectionNamesOf(rule).find((name) => !snapshot.connection(name));
  if (unknown === undefined) return;
  const cure = /^$|^ | $/.test(unknown)
    ? 'Put just one comma between names, and no space.'
    : 'Create it first.';
  posted.reject('noSuchObject', `There is no connection ${quote(unknown)}. ${cure}`);
}

/** Judges a rule as it would be after the POST, and gives the warnings. */
export function checkRuleValues(posted: Posted<RuleFields>, rule: Rule, snapshot: Snapshot): string[] {
  // A rule that was drawn in the editor may have no connection, as when another kind of node feeds it.
  const problems = validateRule(rule).filter(({ field }) => field !== 'QueueManagerConnection');
  const error = problems.find(isError);
  if (error) posted.reject(meaningOf(error, rule), error.message);
  if ('QueueManagerConnection' in posted.fields) checkConnections(posted, rule, snapshot);
  return problems.map(({ message }) => message);
}
