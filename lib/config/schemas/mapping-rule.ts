import { error, warning, type Finding } from '../../common/diagnostics';
import { checkEnd, checkObjectName } from '../../rules/names';
import { filterOf, type Mapping } from '../../rules/routing';
import { MAX_MESSAGES, RULE_TYPES, ruleTypeOf, SUB_LEVEL, usesSubLevel } from '../../rules/rule-types';
import { checkRetention } from '../../rules/validate';
import { sideSupports } from '../capabilities';
import { choice, flag, integer, readFields, text, type Reading, type Saved, type ValuesOf } from './fields';
import { checkIdempotencyKey } from './idempotency-key';
import { checkDeadLetter, checkShareGroup, CONSUMER_FIELDS } from './in-node';
import { checkQueueRouting, QUEUE_ROUTING_FIELDS } from './queue-routing';
import { checkSelector } from './selector';
import { checkTraceKey } from './trace';

const NO_TYPE = 0;

export const RULE_FIELDS = {
  name: text(),
  /** There is no default: a rule without a type is an error. */
  ruleType: integer(NO_TYPE, 1, RULE_TYPES.length),
  source: text(),
  destination: text(),
  /** The id of a `cluster-topic` that its MQ topic lies within. */
  clusterTopic: text(),
  ...QUEUE_ROUTING_FIELDS,
  enabled: flag(true),
  /** It reads nothing yet, as another bridge still does its work. `enabled` applies once standby ends. */
  standby: flag(false),
  /** Amlen's Maximum Messages. For an Amlen topic source it also limits the messages in flight. */
  maxMessages: integer(MAX_MESSAGES.default, MAX_MESSAGES.least, MAX_MESSAGES.most),
  /** Keeps a policy on Amlen that limits the backlog to `maxMessages`. */
  enforceMaxMessages: flag(false),
  /** For an MQ source, or an Amlen source over the native protocol. */
  selector: text(),
  retainedMessages: choice('None', 'All'),
  subLevel: integer(SUB_LEVEL.default, SUB_LEVEL.least, SUB_LEVEL.most),
  /** One for each queue manager connection, towards MQ. */
  outputs: integer(1, 1, 16),
  /** For a topic source. Without it the subscription, and what waits on it, ends with the connection. */
  durable: flag(true),
  whenDisabled: choice('keep', 'remove'),
  allowChain: flag(false),
  /** Lets other readers open the source queue, which gives up order. */
  shareQueue: flag(false),
  /** Lets other Node-RED instances use its subscription too. */
  shareGroup: text(),
  ...CONSUMER_FIELDS,
};

export type RuleSettings = ValuesOf<typeof RULE_FIELDS>;

export const isInService = ({ enabled, standby }: RuleSettings): boolean => enabled && !standby;

/** True when the rule is to have no subscription for now, so that any that it had is ended. */
export const givesUpSubscription = (settings: RuleSettings): boolean =>
  !isInService(settings) && settings.whenDisabled === 'remove';

export function mappingOfSettings({ ruleType, source, destination }: RuleSettings): Mapping | undefined {
  const type = ruleTypeOf(ruleType);
  return type && { type, source, destination };
}

/** MQ gives a publication only to the subscriptions of the highest level that match it. */
function checkSubLevel(level: number): Finding | undefined {
  const ordinary = SUB_LEVEL.default;
  if (level === ordinary) return undefined;
  if (level > ordinary) {
    const reason = `is ${level}, so the rule takes its publications away from MQ's ordinary subscribers`;
    return warning('SUB_LEVEL_INTERCEPTS', reason, `Use ${ordinary}, unless they are to get none.`);
  }
  const reason = `is ${level}, so the rule gets no publication that an ordinary MQ subscriber gets`;
  return warning('SUB_LEVEL_YIELDS', reason, `Use ${ordinary}, unless it is to get only the rest.`);
}

export function readRule(saved: Saved): Reading<RuleSettings> {
  return readFields(RULE_FIELDS, saved, (settings, report) => {
    report('name', checkObjectName(settings.name));
    report('shareGroup', checkShareGroup(settings.shareGroup));
    report('idempotencyKey', checkIdempotencyKey(settings.idempotencyKey));
    report('traceKey', checkTraceKey(settings.traceKey));
    const mapping = mappingOfSettings(settings);
    if (!mapping) {
      const cure = `Choose what the rule goes from and to, which makes a type from 1 to ${RULE_TYPES.length}.`;
      report('ruleType', error('VALUE_MISSING', 'is missing', cure));
      return;
    }
    const { type } = mapping;
    report('source', checkEnd(settings.source, type.from, 'source'));
    report('destination', checkEnd(settings.destination, type.to, 'destination'));
    checkQueueRouting(
      settings,
      type.to.kind === 'queue' && sideSupports(type.to.side, 'remoteQueues'),
      report,
    );
    report('selector', checkSelector(settings.selector, type.from));
    if (usesSubLevel(type)) report('subLevel', checkSubLevel(settings.subLevel));
    if (settings.retainedMessages === 'All')
      report('retainedMessages', checkRetention(type, settings.outputs));
    if (settings.outputs > 1 && type.to.side === 'amlen') {
      const cure = 'To read several queue managers, wire several mq-in nodes to the rule.';
      report('outputs', error('NOT_APPLICABLE', 'must be 1 towards Amlen', cure));
    }
    report('deadLetter', checkDeadLetter(settings.deadLetter, type.from, filterOf(mapping)));
  });
}
