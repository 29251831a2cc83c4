import { quote } from '../../rules/problem';
import type { Rule } from '../../rules/rule';
import { describeEnd, ruleTypeOf, type RuleType } from '../../rules/rule-types';
import { RULE_TYPE } from '../model/configuration';

/** How one rule passes from Amlen's bridge to this one, and back. */
export interface Move {
  title: string;
  /** What the order of the steps protects. */
  why: string;
  cutOver: string[];
  wayBack: string[];
}

type Steps = Omit<Move, 'title'>;

const STAND_BY = 'Tick Standby on the rule here, and deploy.';

function inAmlen({ Name }: Rule, Enabled: boolean): string {
  const body = JSON.stringify({ [RULE_TYPE]: { [Name]: { Enabled } } });
  return `${Enabled ? 'Enable' : 'Disable'} the rule in Amlen: POST ${body} to /ima/v1/configuration.`;
}

function idleSteps(standby: boolean): Steps {
  return {
    why: 'It is disabled in Amlen, and so it is here.',
    cutOver: [
      `When you want it, tick Enabled${standby ? ' and clear Standby' : ''} on the rule here, and deploy.`,
    ],
    wayBack: ['Leave it disabled in Amlen, and delete it here.'],
  };
}

function queueSteps(rule: Rule, start: string): Steps {
  return {
    why: 'The queue keeps its messages while neither bridge reads it. Two readers at once would break their order.',
    cutOver: [inAmlen(rule, false), start],
    wayBack: [STAND_BY, inAmlen(rule, true)],
  };
}

function topicSteps(rule: Rule, { from }: RuleType, start: string): Steps {
  const backlog =
    from.side === 'amlen'
      ? 'BufferedMsgs of its subscription, in GET /ima/v1/monitor/Subscription, has been 0'
      : "the queue of its subscription (DEST in MQSC's DISPLAY SUB) has been empty on each queue manager";
  return {
    why:
      "Disabling Amlen's rule deletes its subscription with its backlog, so that comes last. While both bridges " +
      'run, each message crosses twice: if that would do harm, stop the publishers until the last step is done.',
    cutOver: [
      `${start} It then has a subscription of its own, and forwards retained messages once more.`,
      `Wait until Amlen's rule has sent its backlog: ${backlog}.`,
      inAmlen(rule, false),
    ],
    wayBack: [
      inAmlen(rule, true),
      'Wait until the rule here has sent its backlog.',
      `${STAND_BY} That deletes its subscription with any backlog.`,
    ],
  };
}

/** Undefined for a rule without a valid type. */
export function moveOf(rule: Rule, standby: boolean): Move | undefined {
  const type = ruleTypeOf(rule.RuleType);
  if (!type) return undefined;
  const ends = `${describeEnd(type.from)} ${quote(rule.Source)} to ${describeEnd(type.to)} ${quote(rule.Destination)}`;
  const title = `${quote(rule.Name)}: ${ends}`;
  if (rule.Enabled === false) return { title, ...idleSteps(standby) };
  const deploy = standby ? 'Clear Standby on the rule here, deploy,' : 'Deploy the flow,';
  const start = `${deploy} and wait until the rule's status is "running".`;
  return { title, ...(type.from.kind === 'queue' ? queueSteps(rule, start) : topicSteps(rule, type, start)) };
}
