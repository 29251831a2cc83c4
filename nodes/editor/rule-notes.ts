import { intakeOf } from '../../lib/flow/intakes';
import type { Plan, PlannedRule } from '../../lib/flow/plan';
import { usesMqtt } from '../../lib/flow/server-facts';
import { usesMaxMessages } from '../../lib/rules/rule-types';
import { limitPolicy } from '../../lib/settings/limit-policy';
import { runsAs } from './flows';
import type { Form } from './form';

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
  const input = reader && intakeOf(reader, rule).input;
  if (input?.kind !== 'topic')
    return 'The policy is shown here once the rule is wired from an amlen in node.';
  if (input.shareGroup)
    return 'There is none: a share group is limited by the policy that Amlen applies to it.';
  const { json, obstacle } = limitPolicy({
    clientId: input.session,
    filter: input.filter,
    maxMessages: rule.settings.maxMessages,
  });
  return obstacle ? `There is none: ${obstacle.reason}. ${obstacle.cure}` : json;
}

/** Shows what depends on the rule's broker: what MQTT loses, and the policy that would limit the backlog. */
export function showBrokerNotes(form: Form, flow: { plan: Plan; id: string } | undefined): void {
  const rule = flow && [...flow.plan.rules.values()].find(({ node }) => runsAs(flow.id, node.id));
  const unenforced =
    rule?.mapping !== undefined && usesMaxMessages(rule.mapping.type) && !rule.settings.enforceMaxMessages;
  form.part('mqtt-note').toggle(rule !== undefined && isOnMqtt(rule));
  form.part('policy-note').toggle(unenforced);
  if (unenforced) form.part('policy').text(policyText(rule));
}
