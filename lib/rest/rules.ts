// The checks of values copy Amlen's, so that a script gets the answers that it expects.
import { isError, quote, type Problem } from '../common/diagnostics';
import { uniqueBy } from '../common/records';
import type { FlowNode } from '../config/graph';
import type { Plan, Planned } from '../config/plan';
import { readBroker } from '../config/schemas/broker';
import { RULE_FIELDS } from '../config/schemas/mapping-rule';
import { SERVER_NODES } from '../config/schemas/node-types';
import { describeNode } from '../config/wiring';
import { byName, connectionNamesOf } from '../import/model/configuration';
import type { RuleView } from '../import/model/from-flow';
import { putRule, removeRule, type RuleOptions } from '../import/model/to-flow';
import { checkDepth } from '../rules/names';
import { canRetain, MAX_RULES, ruleTypeOf, usesSubLevel, type Rule } from '../rules/rule-types';
import { validateRule } from '../rules/validate';
import { Rejection, type AnswerCode } from './answers';
import { whyUnusable } from './connections';
import { expectComplete, RULE, type Posted, type RuleFields } from './post-body';
import type { Edited, Snapshot } from './snapshot';

const HOW_TO_DISABLE = 'Post "Enabled": false by itself first.';
const MAX_CONNECTIONS = RULE_FIELDS.outputs.range?.most ?? Infinity;

const enabledNodes = ({ rules, readers, writers }: Plan): Planned<unknown>[] =>
  [...rules.values(), ...readers.values(), ...writers.values()].filter(({ node }) => !node.disabled);

/** An in-node with no out-node after it acknowledges all that it reads. */
function expectNoDrain(before: Plan, after: Plan): void {
  const drain = [...after.readers.values()].find(
    ({ node: { id, disabled }, settings }) =>
      !disabled &&
      settings.kind !== 'rules' &&
      before.graph.leadsToAnyCommit(id) &&
      !after.graph.leadsToAnyCommit(id),
  );
  if (!drain) return;
  const reason = `The ${describeNode(drain.node)} would go on reading, with nowhere to deliver`;
  throw new Rejection('SOURCE_WITHOUT_DESTINATION', reason, 'Delete or rewire it in the editor first.');
}

/**
 * Refuses an edit after which a node could not start, or messages would be thrown away. Existing errors
 * are ignored, except in the rule with the id `starting`.
 */
function expectNoNewError(before: Plan, after: Plan, starting?: string): void {
  const known = new Map(
    enabledNodes(before).map(({ node, problems }) => [node.id, problems.filter(isError)]),
  );
  known.delete(starting ?? '');
  // A loop is an error in each of its rules, so report it for the rule that the caller posted.
  const isPosted = ({ node }: Planned<unknown>): number => Number(node.id === starting);
  const nodes = enabledNodes(after).sort((one, other) => isPosted(other) - isPosted(one));
  for (const { node, problems } of nodes) {
    const isNew = (field: string): boolean => !known.get(node.id)?.some((old) => old.field === field);
    const error = problems.find((problem) => isError(problem) && isNew(problem.field));
    if (!error) continue;
    const code = error.field === 'destination' ? 'BAD_END' : 'CANNOT_START';
    const { reason, cure } = error;
    throw new Rejection(code, `The ${describeNode(node)} could not start: ${reason}`, cure);
  }
  expectNoDrain(before, after);
}

/** The only `amlen-broker`, or else the one that is marked as the default. */
function defaultBroker({ flow, view, options }: Snapshot): FlowNode {
  const brokers = flow
    .filter(({ type }) => type === SERVER_NODES.amlen)
    .flatMap(({ id }) => view.plan.graph.nodes.get(id) ?? [])
    .filter(({ disabled }) => !disabled);
  const marked = brokers.filter(({ id }) => readBroker(options.resolve(id) ?? {}).settings.isDefault);
  const [broker, another] = brokers.length > 1 ? marked : brokers;
  if (broker && !another) return broker;
  if (brokers.length === 0)
    throw new Rejection('NO_BROKER', 'The flow has no amlen-broker', 'Add one in the editor, and deploy.');
  const reason = `The flow has ${brokers.length} amlen-broker nodes, and ${marked.length || 'none'} are marked as the default`;
  throw new Rejection('NO_BROKER', reason, 'Tick "Default for the REST API" on just one, and deploy.');
}

/**
 * The tab that a rule must be on, since a configuration node can be scoped to one tab. `own` is where the
 * rule is already. Undefined if any will do.
 */
function tabFor({ flow }: Snapshot, servers: readonly FlowNode[], own?: string): string | undefined {
  const scoped = servers.filter(({ saved }) => saved.z);
  const tab = own ?? scoped[0]?.saved.z;
  const isTab = flow.some(({ id, type }) => id === tab && type === 'tab');
  const outOfReach = scoped.find(({ saved }) => saved.z !== tab || !isTab);
  if (!outOfReach) return tab;
  const reason = `The ${describeNode(outOfReach)} is kept to a tab or subflow that this rule cannot be on`;
  throw new Rejection('CANNOT_START', reason, 'In its dialog, make it available on all flows.');
}

type PostedRule = Posted<RuleFields>;

export function listRules({ view }: Snapshot): Record<string, object> {
  const shown = view.rules.map(({ rule, planned }) => ({
    ...rule,
    ...(planned.settings.allowChain && { AllowChain: true }),
  }));
  // Of two rules with one name, calls reach the first.
  return byName(uniqueBy(shown, ({ Name }) => Name));
}

const isOnly = ({ fields }: PostedRule, field: keyof RuleFields): boolean =>
  Object.keys(fields).join() === field;

function expectUnlocked(posted: PostedRule, { rule }: RuleView): void {
  // AllowChain can change on an enabled rule: disabling it would cost its backlog, only to let another rule
  // join its chain.
  if (!rule.Enabled || isOnly(posted, 'AllowChain')) return;
  if (posted.fields.Enabled !== false)
    posted.reject('RULE_ENABLED', 'It is enabled, so it is locked', HOW_TO_DISABLE);
  if (!isOnly(posted, 'Enabled'))
    posted.reject('EDIT_WHILE_DISABLING', 'It cannot be disabled and changed at once', HOW_TO_DISABLE);
}

/** The code that Amlen gives to what `validateRule` found. */
function codeOf({ field }: Problem, rule: Rule): AnswerCode {
  const type = ruleTypeOf(rule.RuleType);
  if (!type) return 'BAD_VALUE';
  if (field === 'Source' || field === 'Destination') {
    const text = rule[field];
    if (text.startsWith(' ') || text.endsWith(' ')) return 'BAD_VALUE';
    const tooDeep =
      field === 'Source' ? checkDepth(text, type.from, 'source') : checkDepth(text, type.to, 'destination');
    return tooDeep ? 'DEEP_TOPIC' : 'BAD_END';
  }
  if (field === 'RetainedMessages' && rule.RetainedMessages === 'All')
    return canRetain(type) ? 'RETAINED_ON_SEVERAL' : 'RETAINED_ON_QUEUE';
  return field === 'SubLevel' && !usesSubLevel(type) ? 'NEEDLESS_SUB_LEVEL' : 'BAD_VALUE';
}

function checkConnections(posted: Posted<RuleFields>, rule: Rule, snapshot: Snapshot): void {
  if (rule.QueueManagerConnection === '')
    posted.reject('EMPTY_LIST', 'QueueManagerConnection is empty', 'Name a connection.');
  const unknown = connectionNamesOf(rule).find((name) => !snapshot.connection(name));
  if (unknown === undefined) return;
  const cure = /^$|^ | $/.test(unknown)
    ? 'Put just one comma between names, and no space.'
    : 'Create it first.';
  posted.reject('NO_SUCH_OBJECT', `There is no connection ${quote(unknown)}`, cure);
}

/** Checks a rule as it would be after the POST, and returns the warnings. */
function checkRuleValues(posted: Posted<RuleFields>, rule: Rule, snapshot: Snapshot): string[] {
  // A rule that was drawn in the editor may have no connection, as when another kind of node is wired to it.
  const problems = validateRule(rule).filter(({ field }) => field !== 'QueueManagerConnection');
  const error = problems.find(isError);
  if (error) posted.reject(codeOf(error, rule), error.reason, error.cure);
  if ('QueueManagerConnection' in posted.fields) checkConnections(posted, rule, snapshot);
  return problems.map(({ message }) => message);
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

/** Why a rule that is saved as enabled will not move messages yet. */
function whyIdle(snapshot: Snapshot, { rule, planned }: RuleView): string[] {
  const connections = [...new Set(connectionNamesOf(rule))];
  return [
    ...(planned.settings.standby ? [`${quote(rule.Name)} is on standby. End that in the editor.`] : []),
    ...connections.flatMap((name) => whyUnusable(snapshot, name)),
  ];
}

/** As in Amlen, a value that is wrong by itself is named before a field that is missing. */
function expectNewRule(posted: PostedRule): void {
  const wrong = validateRule(posted.fields).find(
    ({ field, code }) =>
      code === 'VALUE_INVALID' &&
      ['RuleType', 'MaxMessages', 'RetainedMessages'].includes(field) &&
      field in posted.fields,
  );
  if (wrong) posted.reject('BAD_VALUE', wrong.reason, wrong.cure);
  expectComplete(RULE, posted);
}

export function postRule(before: Snapshot, posted: PostedRule): Edited {
  const old = before.rule(posted.name);
  if (old) expectUnlocked(posted, old);
  else expectNewRule(posted);
  const rule = merged(posted, old);
  // A rule can be disabled even if it is invalid.
  const isStop = isOnly(posted, 'Enabled') && rule.Enabled === false;
  const warnings = isStop ? [] : checkRuleValues(posted, rule, before);
  if (!isStop && connectionNamesOf(rule).length > MAX_CONNECTIONS)
    posted.reject('BAD_VALUE', 'QueueManagerConnection is too long', `List at most ${MAX_CONNECTIONS}.`);
  if (!old && before.view.rules.length >= MAX_RULES)
    posted.reject('RULE_LIMIT', `There are ${MAX_RULES} rules already, enabled or not`, 'Delete one.');

  const snapshot = before.after(
    putRule(before.flow, rule, { ...before.options, ...placeOf(before, rule, old) }),
  );
  const saved = snapshot.rule(posted.name);
  const running = saved?.rule.Enabled ? saved : undefined;
  if (!isStop) expectNoNewError(before.view.plan, snapshot.view.plan, running?.planned.node.id);
  const verb = isOnly(posted, 'Enabled') ? (running ? 'enabled' : 'disabled') : old ? 'changed' : 'created';
  return {
    snapshot,
    actions: [`${verb} the rule ${quote(posted.name)}`],
    notes: [...warnings, ...(running ? whyIdle(snapshot, running) : [])],
  };
}

export function deleteRule(before: Snapshot, name: string): Edited {
  const old = before.rule(name);
  if (!old) throw new Rejection('NOT_FOUND', `There is no rule ${quote(name)}`, 'Check the name.');
  if (old.rule.Enabled)
    throw new Rejection('RULE_ENABLED', `The rule ${quote(name)} is enabled`, HOW_TO_DISABLE);
  const snapshot = before.after(removeRule(before.flow, name, before.options));
  expectNoNewError(before.view.plan, snapshot.view.plan);
  return { snapshot, actions: [`deleted the rule ${quote(name)}`], notes: [] };
}
