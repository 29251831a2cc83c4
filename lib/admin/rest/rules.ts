import { uniqueBy } from '../../basics/unique-by';
import { quote } from '../../rules/problem';
import { MAX_RULES, type Rule } from '../../rules/rule';
import { ruleTypeOf, usesSubLevel } from '../../rules/rule-types';
import { RULE_FIELDS } from '../../settings/mapping-rule';
import { byName, connectionNamesOf } from '../model/configuration';
import type { RuleView } from '../model/from-flow';
import { putRule, removeRule, type RuleOptions } from '../model/to-flow';
import { Rejection } from './answers';
import { flawsOf } from './connections';
import { expectNoHarm } from './harm';
import { defaultBroker, tabFor } from './placement';
import { expectComplete, type Posted } from './posted';
import { checkRuleValues, RULE, type RuleFields } from './rule-values';
import type { Edited, Snapshot } from './snapshot';

type PostedRule = Posted<RuleFields>;

const HOW_TO_DISABLE = 'Post "Enabled": false by itself first.';
const MOST_CONNECTIONS = RULE_FIELDS.outputs.range?.most ?? Infinity;

export function listRules({ view }: Snapshot): Record<string, object> {
  const shown = view.rules.map(({ rule, planned }) => ({
    ...rule,
    ...(planned.settings.allowChain && { AllowChain: true }),
  }));
  // Of two with one name, the first is the one that calls reach.
  return byName(uniqueBy(shown, ({ Name }) => Name));
}

const isOnly = ({ fields }: PostedRule, field: keyof RuleFields): boolean =>
  Object.keys(fields).join() === field;

function expectUnlocked(posted: PostedRule, { rule }: RuleView): void {
  // Disabling a rule costs its backlog, which is too much to ask for letting another rule join its chain.
  if (!rule.Enabled || isOnly(posted, 'AllowChain')) return;
  if (posted.fields.Enabled !== false)
    posted.reject('ruleEnabled', `It is enabled, so it is locked. ${HOW_TO_DISABLE}`);
  if (!isOnly(posted, 'Enabled'))
    posted.reject('editWhileDisabling', `It cannot be disabled and changed at once. ${HOW_TO_DISABLE}`);
}

function merged({ name, fields }: PostedRule, old: RuleView | undefined): Rule {
  const rule = { ...old?.rule, ...fields, Name: name } as Rule;
  const type = ruleTypeOf(rule.RuleType);
  if (type && !usesSubLevel(type) && !('SubLevel' in fields)) delete rule.SubLevel;
  if (rule.AllowChain === null) rule.AllowChain = false;
  return rule;
}

function placeOf(
  snapshot: Snapshot,
  rule: Rule,
  old: RuleView | undefined,
): Pick<RuleOptions, 'broker' | 'tab'> {
  const had = connectionNamesOf(old?.rule ?? {});
  const connections = connectionNamesOf(rule)
    .filter((name) => !had.includes(name))
    .flatMap((name) => snapshot.connection(name)?.node ?? []);
  const ownBroker = [old?.sources ?? [], ...(old?.sinks ?? [])].flat().find(({ side }) => side === 'amlen');
  const keepsEnds =
    old?.rule.QueueManagerConnection === rule.QueueManagerConnection &&
    old.planned.mapping?.type.from.side === ruleTypeOf(rule.RuleType)?.from.side;
  const broker = ownBroker || keepsEnds ? undefined : defaultBroker(snapshot);
  const tab = tabFor(snapshot, broker ? [broker, ...connections] : connections, old?.planned.node.saved.z);
  return { broker: broker?.id ?? '', tab };
}

/** Why a rule that is saved as enabled will move nothing yet. */
function obstaclesTo(snapshot: Snapshot, { rule, planned }: RuleView): string[] {
  const connections = [...new Set(connectionNamesOf(rule))];
  return [
    ...(planned.settings.standby ? [`${quote(rule.Name)} is on standby. End that in the editor.`] : []),
    ...connections.flatMap((name) => flawsOf(snapshot, name)),
  ];
}

export function postRule(before: Snapshot, posted: PostedRule): Edited {
  const old = before.rule(posted.name);
  if (old) expectUnlocked(posted, old);
  else expectComplete(RULE, posted);
  const rule = merged(posted, old);
  // However wrong a rule is, it can be switched off.
  const isStop = isOnly(posted, 'Enabled') && rule.Enabled === false;
  const warnings = isStop ? [] : checkRuleValues(posted, rule, before);
  if (!isStop && connectionNamesOf(rule).length > MOST_CONNECTIONS)
    posted.reject('badValue', `QueueManagerConnection is too long. List at most ${MOST_CONNECTIONS}.`);
  if (!old && before.view.rules.length >= MAX_RULES)
    posted.reject('ruleLimit', `There are ${MAX_RULES} rules already, enabled or not. Delete one.`);

  const snapshot = before.after(
    putRule(before.flow, rule, { ...before.options, ...placeOf(before, rule, old) }),
  );
  const saved = snapshot.rule(posted.name);
  const running = saved?.rule.Enabled ? saved : undefined;
  if (!isStop) expectNoHarm(before.view.plan, snapshot.view.plan, running?.planned.node.id);
  const verb = isOnly(posted, 'Enabled') ? (running ? 'enabled' : 'disabled') : old ? 'changed' : 'created';
  return {
    snapshot,
    deeds: [`${verb} the rule ${quote(posted.name)}`],
    notes: [...warnings, ...(running ? obstaclesTo(snapshot, running) : [])],
  };
}

export function deleteRule(before: Snapshot, name: string): Edited {
  const old = before.rule(name);
  if (!old) throw new Rejection('notFound', `There is no rule ${quote(name)}. Check the name.`);
  if (old.rule.Enabled)
    throw new Rejection('ruleEnabled', `The rule ${quote(name)} is enabled. ${HOW_TO_DISABLE}`);
  const snapshot = before.after(removeRule(before.flow, name, before.options));
  expectNoHarm(before.view.plan, snapshot.view.plan);
  return { snapshot, deeds: [`deleted the rule ${quote(name)}`], notes: [] };
}
