import { isError, quote } from '../common/diagnostics';
import { capitalised } from '../common/words';
import type { Guarantee } from '../config/guarantee';
import { NO_STATE_QUEUE } from '../config/path-obstacles';
import { SANDBOX_NODE } from '../config/schemas/node-types';
import { describeEnd, SIDE_NAMES } from '../rules/rule-types';
import type { Caution } from './amlen-connection';
import { amlenPolicies } from './amlen-policies';
import { failedFor, type FlowCheck, type ServerCheck } from './check-flow';
import { mqAuthorities } from './mq-authorities';
import type { Need, NodeNeeds } from './needs';
import type { ProbeResult } from './probes';
import { sentenceOf } from './test-result';

interface Row {
  state: ProbeResult['state'] | Caution['state'];
  text: string;
}

interface Section {
  title: string;
  rows: Row[];
}

const MARKS = { ok: 'ok', failed: 'FAILED', untried: 'not tried', warning: 'warning', note: 'note' };
const MARK_WIDTH = 10;

/**
 * Escapes control characters, so that no name or server's answer can start a line or control the
 * terminal. Within JSON, the escape keeps the meaning.
 */
export function escapeControls(line: string): string {
  return line.replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function describeNeed(need: Need): string {
  if (need.action === 'manage') return `Command queue, to ${need.planned.settings.manage} it`;
  if (need.action === 'state') return `State queue: ${quote(need.planned.stateQueue)}`;
  if (need.action === 'lock') return `Lock queue: ${quote(need.planned.lockQueue)}`;
  if (need.action === 'replies')
    return `${need.isTemporary ? 'Model of the reply queue' : 'Reply queue'}: ${quote(need.name)}`;
  if (need.action === 'qos2') return 'QoS 2 on the broker';
  const { side } = need.planned;
  if (need.action === 'read') {
    const { input } = need;
    return `${need.lookup ? `To ${need.lookup === 'depth' ? 'count' : 'browse'}` : 'Source'}: ${describeEnd({ side, kind: input.kind })} ${quote(input.kind === 'queue' ? input.name : input.filter)}`;
  }
  const { role, kind, name, queueManager } = need;
  const what = name
    ? `${describeEnd({ side, kind })} ${quote(name)}`
    : `${SIDE_NAMES[side]} ${kind}s that messages name`;
  return `${capitalised(role)}: ${what}${queueManager ? ` at ${queueManager}` : ''}`;
}

function serverSection({ title, results, cautions = [] }: ServerCheck): Section {
  const rows = results.flatMap((result): Row[] => {
    if (!result.ok) return [{ state: 'failed', text: sentenceOf(result) }];
    const { warnings = [], ...reached } = result;
    return [
      { state: 'ok', text: sentenceOf(reached) },
      ...warnings.map((text): Row => ({ state: 'warning', text })),
    ];
  });
  return { title, rows: [...rows, ...cautions] };
}

function describeGuarantee({ probeOf }: FlowCheck, guarantee: Guarantee, needs: readonly Need[]): string {
  if (guarantee.delivery === 'at-least-once') {
    const { code, reason, cure } = guarantee.why;
    const mqsc = code === NO_STATE_QUEUE ? ' This command then prints its MQSC.' : '';
    return `at least once, as ${reason}. ${cure}${mqsc}`;
  }
  if (needs.some((need) => need.action === 'qos2' && probeOf(need).state === 'warning'))
    return 'at least once, as the broker does not allow QoS 2. Allow it in the broker.';
  const { source, idempotencyKey } = guarantee.path;
  if (source !== 'mqtt') return 'exactly once.';
  const cure = idempotencyKey
    ? 'The others are recognised by their idempotency key.'
    : 'Those at QoS 1 can repeat: set an idempotency key, or use the native protocol with Amlen.';
  return `exactly once, for messages that are published at QoS 2. ${cure}`;
}

function nodeSection(check: FlowCheck, { title, problems, needs, guarantee }: NodeNeeds): Section {
  const { servers, probeOf } = check;
  function rowOf(need: Need): Row {
    const { state, diagnostic } = probeOf(need);
    const ofSide = servers.filter(({ side }) => side === need.planned.side);
    const server = ofSide.length > 1 && ofSide.find(({ id }) => id === need.planned.server);
    return {
      state,
      text: `${describeNeed(need)}${server ? `, through ${server.title}` : ''}. ${diagnostic}`.trimEnd(),
    };
  }
  const rows = [
    ...problems.map((problem): Row => ({
      state: isError(problem) ? 'failed' : 'warning',
      text: problem.message,
    })),
    ...needs.map(rowOf),
  ];
  if (guarantee)
    rows.push({ state: 'note', text: `Delivery: ${describeGuarantee(check, guarantee, needs)}` });
  const idle: Row = { state: 'untried', text: 'No working in-node or out-node acts for it.' };
  return { title, rows: rows.length > 0 ? rows : [idle] };
}

function rightsOf({ plan }: FlowCheck, { side, title, node, needs }: ServerCheck): string[] {
  if (!node) return [];
  const { user } = node.credentials;
  if (side === 'mq')
    return ['', `MQ authorities for ${title}, as MQSC:`, '', ...mqAuthorities(plan, needs, user).split('\n')];
  const { policies, notes } = amlenPolicies(needs, user);
  const json = Object.keys(policies).length > 0 ? ['', ...JSON.stringify(policies, null, 2).split('\n')] : [];
  return ['', `Amlen policies for ${title}:`, ...notes, ...json];
}

function sandboxHint(check: FlowCheck): string[] {
  const hasSandbox = [...check.plan.graph.nodes.values()].some(({ type }) => type === SANDBOX_NODE);
  return hasSandbox && failedFor(check, 'host')
    ? ["The flow's sandbox runs only while the flow is deployed."]
    : [];
}

/** What each rule can reach, the rights to ask for, and last the totals. */
export function reportOf(check: FlowCheck): { text: string; hasFailed: boolean } {
  const sections = [
    ...check.servers.map(serverSection),
    ...check.nodes.map((node) => nodeSection(check, node)),
  ];
  const count = (state: Row['state']): number =>
    sections.flatMap(({ rows }) => rows).filter((row) => row.state === state).length;
  const lines = [
    ...sections.flatMap(({ title, rows }) => [
      title,
      ...rows.map(({ state, text }) => `  ${MARKS[state].padEnd(MARK_WIDTH)}${text}`),
    ]),
    ...check.servers.flatMap((server) => rightsOf(check, server)),
    '',
    ...sandboxHint(check),
    `${count('ok')} ok, ${count('failed')} failed, ${count('untried')} not tried.`,
  ];
  return { text: lines.map(escapeControls).join('\n'), hasFailed: count('failed') > 0 };
}
