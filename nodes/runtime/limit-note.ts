import type { LimitState } from '../../lib/amlen/admin/limit-watch';
import type { PlannedRule } from '../../lib/flow/plan';
import { obstacleToLimit } from '../../lib/flow/server-facts';
import { quote } from '../../lib/rules/problem';
import { MAX_MESSAGES } from '../../lib/rules/rule';
import { usesMaxMessages } from '../../lib/rules/rule-types';
import { isInService } from '../../lib/settings/mapping-rule';
import type { Note } from './status-board';

export function limitNote(rule: string, { backlog, limit, lapse }: LimitState): Note {
  const details = { backlog, limit, limitInForce: !lapse };
  if (!lapse) return { text: `backlog ${backlog ?? 0} of ${limit}`, details };
  return {
    text: `${backlog === undefined ? '' : `backlog ${backlog}; `}limit of ${limit} not in force: ${lapse.reason}`,
    details,
    warning: `Rule ${quote(rule)} runs, but its Maximum Messages is not known to be in force: ${lapse.reason}. ${lapse.cure}`,
  };
}

/** For a rule whose user has shown that the limit matters, although nothing enforces it. */
export function unenforcedNote({ mapping, settings, readers }: PlannedRule): Note | undefined {
  const { enforceMaxMessages, maxMessages: limit } = settings;
  const matters = enforceMaxMessages || limit !== MAX_MESSAGES.default;
  const isEnforced = enforceMaxMessages && !obstacleToLimit(settings, readers);
  if (!isInService(settings) || !mapping || !usesMaxMessages(mapping.type) || !matters || isEnforced)
    return undefined;
  return { text: `limit of ${limit} not in force on the broker`, details: { limit, limitInForce: false } };
}
