import type { Outcome } from '../../../lib/queues/views';
import { hasEnded, type Action, type Run } from '../../runtime/http/queue-views';
import { callAdmin } from '../admin-call';
import { exactly, plural } from '../sidebar/numbers';
import type { Panel, Report } from './panel';
import { isUnanswered, sentencesOf, wordsOf } from './widgets';

const RETRY_MS = 2000;
const MAX_LISTED = 10;

const VERBS: Record<Action, { doing: string; done: string }> = {
  move: { doing: 'Moving', done: 'Moved' },
  discard: { doing: 'Discarding', done: 'Discarded' },
  replay: { doing: 'Replaying', done: 'Replayed' },
};

const wasOrWere = (count: number): string => `${exactly(count)} ${count === 1 ? 'was' : 'were'}`;

function reportOf({ action, queue }: Run, outcome: Outcome): Report {
  const { done, total, left, gone, inDoubt, causes, destinations, stopped } = outcome;
  const isWhole = done === total && !stopped;
  const count = done === total ? plural(done, 'message') : `${exactly(done)} of ${plural(total, 'message')}`;
  const only = destinations.length === 1 ? destinations[0] : undefined;
  const perhaps = inDoubt > 0 ? `, and perhaps ${exactly(inDoubt)} more` : '';
  const unreached = total - done - left - gone - inDoubt;
  const listed = only ? [] : destinations.slice(0, MAX_LISTED);
  const others = destinations.length - MAX_LISTED;
  const lines = [
    stopped &&
      (stopped.code === 'CANCELLED'
        ? 'It was stopped.'
        : `It ended early, and will not go on by itself. ${sentencesOf(stopped)}`),
    inDoubt > 0 &&
      `${wasOrWere(inDoubt)} being committed when the connection was lost. Each is either done, or still on ${queue}.`,
    ...listed.map(({ name, count }) => `${exactly(count)} went to ${name}.`),
    others > 0 && `The rest went to ${plural(others, 'other destination')}.`,
    ...causes.map((cause) => {
      const which = cause.count === 1 ? 'It' : 'The first';
      const example = cause.examples[0] ? ` ${which} has the MsgId ${cause.examples[0]}.` : '';
      return `${wasOrWere(cause.count)} left on ${queue}. ${sentencesOf(cause)}${example}`;
    }),
    gone > 0 && `${wasOrWere(gone)} no longer there: taken by another program, or expired.`,
    unreached > 0 && `${wasOrWere(unreached)} not reached, and stayed on ${queue}.`,
  ];
  return {
    level: isWhole ? 'success' : done + inDoubt > 0 || stopped?.code === 'CANCELLED' ? 'warning' : 'error',
    headline: `${VERBS[action].done} ${count} from ${queue}${only ? ` to ${only.name}` : ''}${perhaps}.`,
    lines: lines.filter((line) => typeof line === 'string'),
  };
}

function progressOf({ action, queue, progress }: Run): [words: string, share?: number] {
  const { phase, total, done, left } = progress;
  if (phase === 'counting')
    return [`Finding the messages on ${queue}: ${exactly(total)} so far. None is changed yet.`];
  const notes =
    (left > 0 ? `, ${exactly(left)} left there` : '') +
    (phase === 'waiting' ? '. Waiting for room on a full queue.' : '');
  const words = `${VERBS[action].doing} from ${queue}: ${exactly(done)} of ${exactly(total)}${notes}`;
  return [words, total > 0 ? (done + left) / total : 0];
}

/**
 * Shows a run until it ends. `first` gives its first state, and rejects if it does not begin.
 * Resolves to false if it is certain that nothing was changed.
 */
export async function followRun(panel: Panel, action: Action, first: Promise<Run>): Promise<boolean> {
  const nothing = `Nothing was ${VERBS[action].done.toLowerCase()}.`;
  const unknown = `It is not known how far the ${action} got.`;
  const fail = (headline: string, line: string): boolean => {
    panel.report({ level: 'error', headline, lines: [line] });
    return headline === unknown;
  };
  const stop = { isWanted: false, isSent: false };
  const showProgress = panel.busy(() => {
    stop.isWanted = true;
    showProgress('Stopping…');
  });
  showProgress('Starting…');

  let run: Run;
  try {
    run = await first;
  } catch (error) {
    return fail(isUnanswered(error) ? unknown : nothing, wordsOf(error));
  }
  if (!stop.isWanted) showProgress(...progressOf(run));
  // The runtime holds each answer for a moment, which sets the pace.
  while (!hasEnded(run)) {
    const { id } = run;
    const isStopping = stop.isWanted && !stop.isSent;
    try {
      run = await (isStopping
        ? callAdmin<Run>('queues/stop', { body: { id } })
        : callAdmin<Run>('queues/run', { query: { id } }));
      stop.isSent ||= isStopping;
      if (!stop.isWanted) showProgress(...progressOf(run));
    } catch (error) {
      if (!isUnanswered(error)) return fail(unknown, wordsOf(error));
      showProgress(`Node-RED does not answer. The ${action} may be going on.`);
      await new Promise((resolve) => window.setTimeout(resolve, RETRY_MS));
    }
  }
  if (run.failure) return fail(nothing, sentencesOf(run.failure));
  if (run.outcome) panel.report(reportOf(run, run.outcome));
  return true;
}
