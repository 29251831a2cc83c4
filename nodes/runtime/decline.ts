import { Fault } from '../../lib/delivery/fault';
import type { Trail } from '../../lib/delivery/trail';
import { canStart, type PlannedRule } from '../../lib/flow/plan';
import type { FlowMessage } from '../../lib/message/flow-message';
import { quote } from '../../lib/rules/problem';
import { takes } from '../../lib/rules/routing';

function whyIdle(rule: PlannedRule): [state: string, cure: string] {
  if (!canStart(rule)) return ['invalid', 'Correct the rule.'];
  return rule.settings.standby ? ['on standby', 'Take it off standby.'] : ['disabled', 'Enable the rule.'];
}

/** Records that a rule which is not running passed over a message. Returns the fault if the message was its own. */
export function decline(rule: PlannedRule, msg: FlowMessage, trail: Trail): Fault | undefined {
  const { mapping, settings } = rule;
  // Without a type there is no telling, and a message must not be lost to a mistake in a rule.
  const isItsOwn = !mapping || (typeof msg.topic === 'string' && takes(mapping, msg.topic));
  const [state, cure] = whyIdle(rule);
  const fault = isItsOwn
    ? new Fault('message', `its rule ${quote(settings.name)} is ${state}`, cure)
    : undefined;
  trail.declinedByRule(rule.node.id, fault && { fault, disposal: settings });
  return fault;
}
