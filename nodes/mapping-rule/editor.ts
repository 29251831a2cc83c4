import { quote } from '../../lib/common/diagnostics';
import { deadLetterKind, sideSupports, usesMqtt } from '../../lib/config/capabilities';
import { inputSpecOf } from '../../lib/config/inputs';
import type { PlannedRule } from '../../lib/config/plan';
import { isVariable } from '../../lib/config/schemas/fields';
import { limitPolicy } from '../../lib/config/schemas/limit-policy';
import {
  mappingOfSettings,
  readRule,
  RULE_FIELDS,
  type RuleSettings,
} from '../../lib/config/schemas/mapping-rule';
import { RULE_NODE, SERVER_NODES, TOPIC_NODE } from '../../lib/config/schemas/node-types';
import { checkEnd, rootOf } from '../../lib/rules/names';
import { route, type Mapping } from '../../lib/rules/routing';
import {
  canRetain,
  describeEnd,
  RULE_TYPES,
  ruleTypeOf,
  usesMaxMessages,
  usesSubLevel,
  type EndKind,
  type RuleType,
  type Side,
} from '../../lib/rules/rule-types';
import { runsAs } from '../editor/flows';
import { optionOf, type Form } from '../editor/form';
import { DELIVERY_OPTIONS, showGuarantee } from '../editor/guarantee-view';
import { BIND_OPTIONS, showTargetPreview, TopicPicker } from '../editor/mq-routing';
import type { EditedFlow, NodeSpec, Update } from '../editor/node-spec';
import { namesForEnd, type NameSource } from '../editor/queues/name-list';

/** Until the rule is wired there is no broker to ask, and a broker's default is MQTT. */
function isOnMqtt(rule: PlannedRule): boolean {
  if (!rule.mapping) return false;
  const { from, to } = rule.mapping.type;
  const [{ kind }, ends] = from.side === 'amlen' ? [from, rule.readers] : [to, rule.writers];
  const brokers = ends.filter(({ side }) => side === 'amlen');
  return brokers.length > 0 ? brokers.some((broker) => usesMqtt(kind, broker)) : kind !== 'queue';
}

function policyText(rule: PlannedRule): string {
  const [reader] = rule.readers;
  const input = reader && inputSpecOf(reader, rule).input;
  if (input?.kind !== 'topic')
    return 'The policy is shown here once the rule is wired from an amlen in node.';
  if (input.shareGroup)
    return 'There is none: a share group is limited by the policy that Amlen applies to it.';
  const { session: clientId, filter } = input;
  const { json, obstacle } = limitPolicy({ clientId, filter, maxMessages: rule.settings.maxMessages });
  return obstacle ? `There is none: ${obstacle.reason}. ${obstacle.cure}` : json;
}

/** Shows what depends on the rule's broker: what MQTT loses, and the policy that would limit the backlog. */
function showBrokerNotes(form: Form, flow: EditedFlow): void {
  const rule = [...flow.plan.rules.values()].find(({ node }) => runsAs(flow.id, node.id));
  const unenforced =
    rule?.mapping !== undefined && usesMaxMessages(rule.mapping.type) && !rule.settings.enforceMaxMessages;
  form.part('mqtt-note').toggle(rule !== undefined && isOnMqtt(rule));
  form.part('policy-note').toggle(unenforced);
  if (unenforced) form.part('policy').text(policyText(rule));
}

const exampleFor = ({ type, source }: Mapping): string =>
  type.from.kind === 'subtree' ? `${rootOf(source)}/a/b` : source;

function hasValidEnds({ type, source, destination }: Mapping): boolean {
  const findings = [checkEnd(source, type.from, 'source'), checkEnd(destination, type.to, 'destination')];
  return findings.every((finding) => finding?.severity !== 'error');
}

function outcomeOf(mapping: Mapping, sample: string): string {
  if (isVariable(mapping.source) || isVariable(mapping.destination))
    return 'Depends on an environment variable, which only the runtime knows.';
  const result = route(mapping, sample);
  switch (result.outcome) {
    case 'mapped': {
      const { side, kind } = mapping.type.to;
      const place = describeEnd({ side, kind: kind === 'subtree' ? 'topic' : kind });
      return `Lands on ${place} ${quote(result.destination)}.`;
    }
    case 'unmatched':
      return 'This rule does not take it.';
    case 'undeliverable':
      return `Undeliverable: ${result.reason}. ${result.cure}`;
  }
}

/** Says where the sample topic lands, or an example while none is typed. */
function showPreview(form: Form, mapping: Mapping | undefined): void {
  const complete = mapping !== undefined && hasValidEnds(mapping);
  const sample = form.part('sample');
  sample.closest('.form-row').toggle(complete);
  if (!complete) return;
  const example = exampleFor(mapping);
  sample.attr('placeholder', example);
  form.part('landing').text(outcomeOf(mapping, String(sample.val()) || example));
}

function fill(list: JQuery, types: readonly RuleType[], end: 'from' | 'to', chosen?: RuleType): void {
  const choices = [...new Set(types.map((type) => describeEnd(type[end])))];
  list.empty().append(choices.map((words) => optionOf(words, words)));
  if (!chosen) list.prepend(optionOf('', 'Choose…'));
  list.val(chosen ? describeEnd(chosen[end]) : '');
}

/** Drives the rule's hidden type number from two lists, "From" and "To". */
function createTypePicker(form: Form): void {
  const [from, to] = [form.part('from'), form.part('to')];
  const typesFromChosen = (): RuleType[] =>
    RULE_TYPES.filter((type) => describeEnd(type.from) === from.val());

  function show(): void {
    const value = form.input('ruleType').val();
    const type = ruleTypeOf(Number(value));
    fill(from, RULE_TYPES, 'from', type);
    fill(to, typesFromChosen(), 'to', type);
    form.part('type-number').text(isVariable(value) ? value : type ? `Type ${type.number}` : '');
  }

  from.add(to).on('change', () => {
    const candidates = typesFromChosen();
    const chosen = candidates.find((type) => describeEnd(type.to) === to.val()) ?? candidates[0];
    if (chosen) form.enter('ruleType', chosen.number);
    show();
  });
  show();
}

const PLACEHOLDERS: Record<EndKind, string> = {
  topic: 'Topic',
  subtree: 'Root of the subtree, without /#',
  queue: 'Queue name',
};

/** The field that names an MQ topic, if any does. */
function mqTopicField({ from, to }: RuleType): 'source' | 'destination' | undefined {
  const [{ kind }, field] = from.side === 'mq' ? [from, 'source' as const] : [to, 'destination' as const];
  return kind === 'queue' ? undefined : field;
}

function applies({ ruleType, durable }: RuleSettings): Partial<Record<keyof RuleSettings, boolean>> {
  const type = ruleTypeOf(ruleType);
  // Without a type, as when a variable gives it, nothing can be ruled out.
  if (!type) return {};
  const putsOnQueue = type.to.kind === 'queue' && sideSupports(type.to.side, 'remoteQueues');
  return {
    clusterTopic: mqTopicField(type) !== undefined,
    targetQueueManager: putsOnQueue,
    bind: putsOnQueue,
    maxMessages: usesMaxMessages(type),
    enforceMaxMessages: usesMaxMessages(type),
    retainedMessages: canRetain(type),
    subLevel: usesSubLevel(type),
    outputs: type.to.side === 'mq',
    durable: type.from.kind !== 'queue',
    whenDisabled: type.from.kind !== 'queue' && durable,
    shareQueue: type.from.kind === 'queue',
    shareGroup: type.from.kind !== 'queue',
  };
}

function names(
  { ruleType }: RuleSettings,
  { plan, id }: EditedFlow,
): Partial<Record<keyof RuleSettings, NameSource>> {
  const type = ruleTypeOf(ruleType);
  if (!type) return {};
  const rule = [...plan.rules.values()].find(({ node }) => runsAs(id, node.id));
  // Until the rule is wired, a flow's only server of that side is the likely one.
  const serverOf = (side: Side, ends: readonly { side: Side; server: string }[] = []): string => {
    const [only, other] = [...plan.graph.nodes.values()].filter((node) => node.type === SERVER_NODES[side]);
    return ends.find((end) => end.side === side)?.server ?? (only && !other ? only.id : '');
  };
  const { from, to } = type;
  const origin = serverOf(from.side, rule?.readers);
  return {
    source: namesForEnd(origin, from.kind, 'read'),
    destination: namesForEnd(serverOf(to.side, rule?.writers), to.kind, 'write'),
    deadLetter: namesForEnd(origin, deadLetterKind(from.side, from.kind), 'write'),
  };
}

function prepare(form: Form): Update<RuleSettings> {
  createTypePicker(form);
  form.showText(
    'shared-settings',
    "Each of these three that is left at its default takes the in-node's value.",
  );
  const picker = new TopicPicker(form);
  return (settings, flow) => {
    showBrokerNotes(form, flow);
    showGuarantee(form, flow);
    const mapping = mappingOfSettings(settings);
    showPreview(form, mapping);
    showTargetPreview(form, settings.targetQueueManager, flow);
    picker.update(settings.clusterTopic, mapping && mqTopicField(mapping.type), flow);
    if (!mapping) return;
    const { from, to } = mapping.type;
    form.input('source').attr('placeholder', PLACEHOLDERS[from.kind]);
    form.input('destination').attr('placeholder', PLACEHOLDERS[to.kind]);
    const kind = deadLetterKind(from.side, from.kind);
    form.input('deadLetter').attr('placeholder', `An ${describeEnd({ side: from.side, kind })} (optional)`);
  };
}

export const mappingRule: NodeSpec<RuleSettings> = {
  type: RULE_NODE,
  fields: RULE_FIELDS,
  read: readRule,
  look: { paletteLabel: 'mapping rule', color: '#e6d577', icon: 'amlen-mq-rule.svg', inputs: 1, outputs: 1 },
  initial: { ruleType: '' },
  references: { clusterTopic: TOPIC_NODE },
  options: {
    bind: BIND_OPTIONS,
    delivery: DELIVERY_OPTIONS,
    retainedMessages: { None: 'None', All: 'All: retain each message at the destination' },
    whenDisabled: {
      keep: 'Keep the subscription and its backlog',
      remove: 'Save the backlog, and miss new publications',
    },
  },
  applies,
  names,
  describe: ({ source, destination }) =>
    source && destination ? `${source} → ${destination}` : 'mapping rule',
  inputLabel({ ruleType, source }) {
    const type = ruleTypeOf(ruleType);
    return type && `from ${describeEnd(type.from)} ${source}`;
  },
  outputLabel({ ruleType, destination, outputs }, port) {
    const type = ruleTypeOf(ruleType);
    const connection = outputs > 1 ? `, by connection ${port + 1}` : '';
    return type && `to ${describeEnd(type.to)} ${destination}${connection}`;
  },
  prepare,
};
