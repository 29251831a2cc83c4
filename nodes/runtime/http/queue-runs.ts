import { randomUUID } from 'node:crypto';
import { quote } from '../../../lib/common/diagnostics';
import { faultOf } from '../../../lib/common/errors';
import { counted } from '../../../lib/common/words';
import { pause } from '../../../lib/engine/retry';
import type { RunOptions } from '../../../lib/queues/queues';
import { explanationOf } from '../../../lib/queues/tally';
import type { Outcome } from '../../../lib/queues/views';
import type { ActionLog, User } from './operations';
import { hasEnded, type Action, type Run } from './queue-views';
import { HttpError } from './route-support';

const MAX_RUNNING = 4;
const MAX_KEPT = 50;
/** How long an answer waits for the end of its run. Short enough to show progress. */
const WAIT_MS = 500;
const MAX_LOGGED_DESTINATIONS = 10;

const PAST: Record<Action, string> = { move: 'moved', discard: 'discarded', replay: 'replayed' };

interface Entry {
  run: Run;
  /** Names its queue and queue manager, for the log. */
  place: string;
  controller: AbortController;
  ended: Promise<void>;
}

function describeOutcome({ run, place }: Pick<Entry, 'run' | 'place'>, outcome: Outcome): string {
  const { done, total, gone, inDoubt, causes, destinations, stopped } = outcome;
  const notes = [
    ...destinations.slice(0, MAX_LOGGED_DESTINATIONS).map(({ name, count }) => `${count} to ${quote(name)}`),
    destinations.length > MAX_LOGGED_DESTINATIONS && 'the rest to other destinations',
    ...causes.map(({ count, code }) => `${count} left with ${code}`),
    gone > 0 && `${gone} already gone`,
    inDoubt > 0 && `${inDoubt} in doubt`,
    stopped && `stopped by ${stopped.code}`,
  ].filter((note) => typeof note === 'string');
  const details = notes.length > 0 ? ` (${notes.join(', ')})` : '';
  return `${PAST[run.action]} ${done} of ${counted(total, 'message')} of ${place}${details}`;
}

/** The moves, discards and replays. Each goes on without its caller, since it can outlast a page or a proxy. */
export class QueueRuns {
  readonly #entries = new Map<string, Entry>();
  readonly #log: ActionLog;

  constructor(log: ActionLog) {
    this.#log = log;
  }

  /** `what` says which messages. Throws an HttpError if it may not begin now. */
  start(
    subject: Omit<Run, 'id' | 'progress'>,
    { what, place }: { what: string; place: string },
    work: (options: RunOptions) => Promise<Outcome>,
  ): Promise<Run> {
    this.#makeRoom(subject);
    const { action, user, to } = subject;
    const progress = { phase: 'counting', total: 0, done: 0, left: 0 } as const;
    const run: Run = { id: randomUUID(), ...subject, progress };
    const controller = new AbortController();
    // Before any change, so that a crash cannot hide who made it.
    this.#log('info', user, `began to ${action} ${what} of ${place}${to ? ` to ${quote(to)}` : ''}`);
    const ended = work({ signal: controller.signal, onProgress: (now) => (run.progress = { ...now }) }).then(
      (outcome) => {
        run.outcome = outcome;
        this.#log('warn', user, describeOutcome({ run, place }, outcome));
      },
      (error: unknown) => {
        run.failure = explanationOf(faultOf(error));
        this.#log('info', user, `could not ${action} ${what} of ${place} (${run.failure.code})`);
      },
    );
    this.#entries.set(run.id, { run, place, controller, ended });
    return this.watch(run.id);
  }

  list(): Run[] {
    return [...this.#entries.values()].map(({ run }) => run);
  }

  /** Resolves at its end, or after a moment. */
  async watch(id: string): Promise<Run> {
    const { run, ended } = this.#entry(id);
    const over = new AbortController();
    await Promise.race([ended, pause(WAIT_MS, over.signal)]);
    over.abort();
    return run;
  }

  stop(id: string, user: User): Promise<Run> {
    const { run, place, controller } = this.#entry(id);
    if (!hasEnded(run) && !controller.signal.aborted) {
      this.#log('info', user, `stopped the ${run.action} of messages of ${place}`);
      controller.abort();
    }
    return this.watch(id);
  }

  #makeRoom({ connection, queue }: Pick<Run, 'connection' | 'queue'>): void {
    const running = this.list().filter((run) => !hasEnded(run));
    const cure = 'Wait for its end, or stop it.';
    const rival = running.find((run) => run.connection === connection && run.queue === queue);
    if (rival)
      throw new HttpError(409, 'QUEUE_HAS_RUN', `A ${rival.action} is under way on ${quote(queue)}`, cure);
    if (running.length >= MAX_RUNNING)
      throw new HttpError(429, 'TOO_MANY_RUNS', `${MAX_RUNNING} runs are under way`, 'Wait for one to end.');
    const oldest = this.list().find(hasEnded);
    if (oldest && this.#entries.size >= MAX_KEPT) this.#entries.delete(oldest.id);
  }

  #entry(id: string): Entry {
    const entry = this.#entries.get(id);
    if (entry) return entry;
    throw new HttpError(
      404,
      'NO_SUCH_RUN',
      'Node-RED does not know that run, as after a restart',
      'Look at the log and at the queues to see how far it got.',
    );
  }
}
