// What the health route says. It is worked out from the figures, and asks no server.
import { quote } from '../common/diagnostics';
import type { Explanation } from '../common/errors';
import type { State } from '../engine/health';
import type { Figures, NodeFigures, RuleFigures } from './figures';

/** From the best to the worst. With `warning`, all that is meant to deliver still does. */
export const STATUSES = ['ok', 'warning', 'starting', 'failing'] as const;

export type Status = (typeof STATUSES)[number];

const STATUS_OF_STATE: Readonly<Record<State, Status>> = {
  running: 'ok',
  standby: 'ok',
  disabled: 'ok',
  degraded: 'warning',
  retrying: 'warning',
  paused: 'warning',
  starting: 'starting',
  waiting: 'failing',
  held: 'failing',
  invalid: 'failing',
};

export interface Problem extends Partial<Explanation> {
  status: Status;
  kind: 'flows' | 'rule' | 'in-node' | 'out-node' | 'in-doubt' | 'saved' | 'leftover' | 'definition';
  /** Of the node that it concerns, if there is one. */
  id?: string;
  name?: string;
  state?: State;
}

export interface HealthReport {
  /** The worst of the problems. */
  status: Status;
  /** How many rules, and in-nodes that read for themselves, are in each state. */
  rules: Partial<Record<State, number>>;
  /** The worst first. */
  problems: Problem[];
}

const NOT_STARTED: Problem = {
  status: 'starting',
  kind: 'flows',
  code: 'FLOWS_NOT_STARTED',
  reason: 'the flows are starting, being deployed or stopped',
  cure: "If this lasts, see Node-RED's log, and start the flows.",
};

const SAVED_FULL: Problem = {
  status: 'failing',
  kind: 'saved',
  code: 'SAVED_LIMIT_REACHED',
  reason: 'there is no room for more saved messages',
  cure: 'Send or discard some in the sidebar, or raise amlenMq.maxSavedMiB in settings.js.',
};

const IN_MEMORY: Explanation = {
  code: 'SAVE_FAILED',
  reason: 'some saved messages are only in memory, because the disk refused them',
  cure: 'Do not restart Node-RED. Free some space, or let it write to its user directory.',
};

const LISTED: Explanation = {
  code: 'SAVED_MESSAGES_WAIT',
  reason: 'saved messages wait for an operator',
  cure: 'Send or discard them in the sidebar.',
};

function problemOfNode(node: RuleFigures | NodeFigures): Problem {
  const { kind, id, name, state, code, reason, cure } = node;
  // Nobody chose a pause that comes from a damaged file.
  const isUnchosen = state === 'paused' && 'pause' in node && node.pause?.isInDoubt === true;
  return {
    status: isUnchosen ? 'failing' : STATUS_OF_STATE[state],
    kind,
    id,
    name,
    state,
    code,
    reason,
    cure,
  };
}

function* problemsIn(figures: Figures): Generator<Problem> {
  const { rules, otherNodes, inDoubt, saved, leftovers, definitions } = figures;
  yield* [...rules, ...otherNodes].map(problemOfNode);
  for (const { id, rule: name, isGone, code, reason, cure } of inDoubt)
    yield { status: isGone ? 'warning' : 'failing', kind: 'in-doubt', id, name, code, reason, cure };
  for (const { owner, isInMemory, isDue, hasConsumer } of saved.sets) {
    const subject = { kind: 'saved', id: owner.id, name: owner.name } as const;
    if (isInMemory) yield { status: 'failing', ...subject, ...IN_MEMORY };
    else if (!isDue || !hasConsumer) yield { status: 'warning', ...subject, ...LISTED };
  }
  for (const { owner: id, name, reason, cure } of leftovers) {
    const why = { code: 'LEFTOVER_SUBSCRIPTION', reason: `it ${reason}`, cure };
    yield { status: 'warning', kind: 'leftover', id, name, ...why };
  }
  for (const { id, object: name, severity, state, reason, cure } of definitions) {
    const why = { code: `DEFINITION_${state.toUpperCase()}`, reason, cure };
    if (severity) yield { status: 'warning', kind: 'definition', id, name, ...why };
  }
}

const missing = (name: string): Problem => ({
  status: 'failing',
  kind: 'rule',
  name,
  code: 'NO_SUCH_RULE',
  reason: `there is no rule ${quote(name)}`,
  cure: "Give a deployed rule's name or node id.",
});

/** `only` limits it to the rules with these names or node ids. Give it figures that quote no message. */
export function healthOf(figures: Figures, only: readonly string[] = []): HealthReport {
  const { isStarted, saved } = figures;
  const isCalled = ({ id, name }: RuleFigures, given: string): boolean => given === id || given === name;
  const isAll = only.length === 0;
  const rules = figures.rules.filter((rule) => isAll || only.some((given) => isCalled(rule, given)));
  const unknown = only.filter((given) => !rules.some((rule) => isCalled(rule, given)));

  const rank = ({ status }: Problem): number => STATUSES.indexOf(status);
  const problems = [
    ...(isStarted ? unknown.map(missing) : [NOT_STARTED]),
    ...[...problemsIn(figures)].filter(({ id }) => isAll || rules.some((rule) => rule.id === id)),
    ...(saved.bytes >= saved.limitBytes ? [SAVED_FULL] : []),
  ]
    .filter(({ status }) => status !== 'ok')
    .sort((one, other) => rank(other) - rank(one));

  const counts: HealthReport['rules'] = {};
  for (const { state } of rules) counts[state] = (counts[state] ?? 0) + 1;
  return { status: problems[0]?.status ?? 'ok', rules: counts, problems };
}
