import { quote } from '../../../lib/common/diagnostics';
import type { TraceAnswer } from '../../../lib/trace/record';
import { searchTraces } from '../../../lib/trace/search';
import type { Traces } from '../../../lib/trace/traces';
import type { ActionLog } from './operations';
import { HttpError } from './route-support';

const MAX_TEXT_LENGTH = 1024;

function ruleIdOf(traces: Traces, given: string): string {
  if (given === '' || traces.find(given)) return given;
  const named = traces.all.find(({ name }) => name === given);
  if (named) return named.id;
  const cure = "Give a deployed rule's name or node id, or none to search all.";
  throw new HttpError(404, 'NO_SUCH_RULE', `There is no rule ${quote(given)}`, cure);
}

/** Answers `GET amlen-mq/trace`. Business keys are message content, so each search is logged. */
export async function searchTrace(
  traces: Traces,
  log: ActionLog,
  query: URLSearchParams,
  user: string | undefined,
): Promise<TraceAnswer> {
  const [text = '', given = '', only = ''] = ['find', 'rule', 'only'].map((name) => query.get(name) ?? '');
  if (text.length > MAX_TEXT_LENGTH) {
    const cure = `Use at most ${MAX_TEXT_LENGTH}.`;
    throw new HttpError(400, 'VALUE_TOO_LONG', `"find" has ${text.length} characters`, cure);
  }
  if (only !== '' && only !== 'trouble')
    throw new HttpError(400, 'VALUE_INVALID', `"only" is ${quote(only)}`, 'Use "trouble", or leave it out.');
  const rule = ruleIdOf(traces, given);
  const where = rule ? `the trace of ${quote(traces.find(rule)?.name)}` : 'the trace';
  const answer = await searchTraces(traces.all, { text, rule, onlyTrouble: only !== '' });
  const what = text.trim() ? `searched ${where} for ${quote(text.trim())}` : `listed ${where}`;
  const { length } = answer.messages;
  log('info', user, `${what}, and was shown ${length} message${length === 1 ? '' : 's'}`);
  return answer;
}
