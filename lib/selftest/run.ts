// Runs the checks one after another, each within its time, and cleans up after each.
import { AssertionError } from 'node:assert';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { testConnectionNode } from '../check/node-tests';
import { BridgeError, Fault, textOf, type Explanation } from '../common/errors';
import type { Configured } from '../config/flow-scopes';
import { readConnection } from '../config/schemas/connection';
import { mqiDriverOf } from '../connectors/mq/process/mqi-driver';
import { openSession } from '../connectors/mq/process/open-session';
import { faultOfMq, mqrcOf, REASONS } from '../connectors/mq/reasons';
import { MqError, type MqTarget } from '../connectors/mq/session';
import { NotRun, Tools, type Check } from './checks/check';
import { survey, type ServerFacts, type Survey } from './survey';
import { Workspace, type Leftover, type Names } from './workspace';

export interface CheckResult extends Partial<Explanation> {
  id: string;
  title: string;
  state: 'passed' | 'failed' | 'not run';
  /** MQ's reason code, if a verb failed. */
  mqrc?: number;
  /** What the failure means for the bridge. */
  meaning?: string;
}

export interface Run {
  server: ServerFacts;
  /** Why no check was started. */
  refusal?: Explanation;
  /** Why the later checks were not run. */
  stopped?: Explanation;
  checks: CheckResult[];
  leftovers: Leftover[];
}

interface RunOptions {
  names: Names;
  checks: readonly Check[];
  /** Its reason is a BridgeError. The run still cleans up. */
  signal: AbortSignal;
  onResult(result: CheckResult): void;
}

type Verdict = Omit<CheckResult, 'id' | 'title'>;

export const CALL_TIMEOUTS_PER_CHECK = 4;
/** For a check to notice that its connections are closed. */
const UNWIND_MS = 5000;
const MAX_VALUE_LENGTH = 300;
/** A limit that the site has chosen, which says nothing of the bridge. */
const SITE_LIMITS = ['MSG_TOO_BIG_FOR_Q', 'MSG_TOO_BIG_FOR_Q_MGR', 'DATA_LENGTH_ERROR', 'Q_FULL'];

const NOT_CLEAN: Explanation = {
  code: 'NOT_CLEANED_UP',
  reason: 'the test could not clean up after an earlier check',
  cure: 'Mend that failure, and run the test again.',
};

const plain = ({ code, reason, cure }: Explanation): Explanation => ({ code, reason, cure });

export function targetOf({ saved, credentials }: Configured): MqTarget {
  const { user, password, token, keyRepositoryPassword } = credentials;
  const secrets = { user, password, token, keyRepositoryPassword };
  return { settings: readConnection(saved, secrets).settings, secrets };
}

/** Two long lists are shown from their first difference. */
function differenceOf({ actual, expected, generatedMessage, message }: AssertionError): string {
  if (!generatedMessage) return message.split('\n')[0] ?? '';
  const show = (value: unknown): string =>
    inspect(value, { breakLength: Infinity, compact: true, maxArrayLength: 12 }).slice(0, MAX_VALUE_LENGTH);
  if (!Array.isArray(actual) || !Array.isArray(expected))
    return `expected ${show(expected)}, but got ${show(actual)}`;
  const at = expected.findIndex((item, place) => show(item) !== show(actual[place]));
  if (at < 0) return `expected ${expected.length} items, but also got ${show(actual.slice(expected.length))}`;
  return `expected ${show(expected[at])} as item ${at + 1}, but got ${show(actual[at])}`;
}

function verdictOn(thrown: unknown, { meaning }: Check, { lastFailure }: Workspace): Verdict {
  if (thrown instanceof NotRun) return { state: 'not run', ...plain(thrown) };
  const error = thrown instanceof MqError ? faultOfMq(thrown, thrown.verb) : thrown;
  if (error instanceof BridgeError) {
    const mqrc = error instanceof Fault ? mqrcOf(error) : undefined;
    if (SITE_LIMITS.some((name) => error.code === `MQRC_${name}`))
      return { state: 'not run', ...plain(error), mqrc };
    const isLast = lastFailure && lastFailure.mqrc === mqrc && thrown === error;
    const reason = isLast ? `${error.reason}, from ${lastFailure.verb}` : error.reason;
    // Its cure is for a running rule, and may promise a reconnection.
    const cure = error instanceof Fault && error.kind === 'connection' ? '' : error.cure;
    return { state: 'failed', code: error.code, reason, cure, mqrc, meaning };
  }
  const isWrong = error instanceof AssertionError;
  let reason = isWrong ? differenceOf(error) : textOf(error);
  if (lastFailure) {
    const { verb, mqrc } = lastFailure;
    reason += `, after ${verb} gave ${mqrc} ${REASONS.get(mqrc)?.name ?? ''}`.trimEnd();
  }
  const code = isWrong ? 'WRONG_RESULT' : 'UNEXPECTED';
  return { state: 'failed', code, reason, cure: '', mqrc: lastFailure?.mqrc, meaning };
}

async function runCheck(
  check: Check,
  workspace: Workspace,
  found: Survey,
  stop: AbortSignal,
): Promise<Verdict> {
  const unmet = check.needs?.map((need) => found.unmet[need]).find(Boolean);
  if (unmet) return { state: 'not run', ...plain(unmet) };

  const seconds = CALL_TIMEOUTS_PER_CHECK * workspace.target.settings.callTimeout;
  const cure = "On a slow link, raise the connection's callTimeout.";
  const ending = new AbortController();
  const end = (): void => ending.abort(new BridgeError('CHECK_OVERDUE', `it took over ${seconds} s`, cure));
  const timer = setTimeout(end, seconds * 1000);
  stop.addEventListener('abort', end);
  const tools = new Tools(workspace, found.server, ending.signal);
  workspace.lastFailure = undefined;
  const running = check.run(tools);
  try {
    await Promise.race([running, once(ending.signal, 'abort')]);
    ending.signal.throwIfAborted();
    await tools.adapters.closeAll();
    const [loss] = tools.adapters.losses;
    if (loss) throw loss;
    return { state: 'passed' };
  } catch (error) {
    if (stop.aborted) return { state: 'not run', ...plain(stop.reason as BridgeError) };
    return verdictOn(error, check, workspace);
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', end);
    end();
    await Promise.all([workspace.closeSessions(), tools.adapters.closeAll()]);
    await Promise.race([running.catch(() => undefined), sleep(UNWIND_MS, undefined, { ref: false })]);
  }
}

async function connectAndSurvey(
  node: Configured,
  workspace: Workspace,
  signal: AbortSignal,
): Promise<Survey> {
  const refused = (why: Explanation): Survey => ({ server: {}, refusal: plain(why), unmet: {} });
  const close = (): void => void workspace.closeSessions();
  signal.addEventListener('abort', close);
  try {
    mqiDriverOf(workspace.target.settings);
    const reached = await testConnectionNode(node, signal);
    if (!reached.ok) return refused(reached);
    const found = await survey(
      await openSession(workspace.target, { signal, onLost: () => undefined }),
      workspace,
    );
    signal.throwIfAborted();
    return found;
  } catch (error) {
    return refused(signal.aborted ? (signal.reason as BridgeError) : faultOfMq(error, 'the connection'));
  } finally {
    signal.removeEventListener('abort', close);
    await workspace.closeSessions();
  }
}

/** Tests the queue manager of an `mq-connection` node. */
export async function runSelftest(node: Configured, options: RunOptions): Promise<Run> {
  const { names, checks, signal } = options;
  const workspace = new Workspace(targetOf(node), names);
  const run: Run = { server: {}, checks: [], leftovers: [] };
  try {
    const found = await connectAndSurvey(node, workspace, signal);
    Object.assign(run, { server: found.server, refusal: found.refusal });
    for (const check of found.refusal ? [] : checks) {
      if (!run.stopped && !signal.aborted && !(await workspace.isReady())) run.stopped = NOT_CLEAN;
      const why = run.stopped ?? (signal.aborted ? plain(signal.reason as BridgeError) : undefined);
      const verdict: Verdict = why
        ? { state: 'not run', ...why }
        : await runCheck(check, workspace, found, signal);
      const result = { id: check.id, title: check.title, ...verdict };
      run.checks.push(result);
      if (!why) options.onResult(result);
    }
    if (signal.aborted) run.stopped ??= plain(signal.reason as BridgeError);
  } finally {
    run.leftovers = await workspace.close();
  }
  return run;
}
