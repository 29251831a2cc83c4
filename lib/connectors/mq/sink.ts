import { Fault, faultOf } from '../../common/errors';
import { MIB } from '../../common/sizes';
import { beginCommit, CANCELLED, isCancelled, noteCommitRefused } from '../../engine/cancellation';
import type { OpenSink, Outcome, Outgoing, Sink } from '../../engine/sink';
import type { Amount } from '../../engine/source';
import type { Address } from '../../message/message';
import { checkMqName } from '../../rules/names';
import { excerpt } from './codec/faults';
import { MQC } from './constants';
import type { PutSettings, ToMqOptions } from './convert/to-mq';
import type { PendingRequests } from './pending-requests';
import { Load } from './process/load';
import { IDLE_CLOSE_MS } from './process/movable-connection';
import { closedFault, connect } from './process/open-session';
import { adaptReply, convert, faultOfRefused, nameOf, rememberRequests, type ReadyPut } from './puts';
import { faultOfMq, hasReason, REASONS } from './reasons';
import type { MqSession, MqTarget, PutResult } from './session';

interface MqSinkOptions extends PutSettings {
  requests: PendingRequests;
}

export const BATCH_LIMIT: Amount = { count: 100, bytes: 4 * MIB };
/** A queue manager that is stopping waits for its applications, and tells one only in answer to a call. */
export const IDLE_PROBE_MS = 10_000;

/** A message that is ready to put, with its place in the batch. */
interface Item extends ReadyPut {
  index: number;
}

/** Outlasts a connection, since the next may have nothing to write. */
interface History {
  /** The destination of the latest commit, which the user is known to have the authority for. */
  destination?: Address;
}

export function mqSink(target: MqTarget, options: MqSinkOptions): OpenSink {
  const history: History = {};
  const sharing = { load: new Load(), idleCloseMs: IDLE_CLOSE_MS };
  return async (context) => {
    if (options.replyToQueue && checkMqName(options.replyToQueue)) {
      const reason = `the reply-to queue ${excerpt(options.replyToQueue)} is no MQ name`;
      const cure = 'Use at most 48 letters, digits, dots, underscores, "/" and "%".';
      throw new Fault('config', 'MQ_NAME_INVALID', reason, cure);
    }
    let sink: MqSink | undefined;
    const onLost = (fault: Fault): void => sink?.lose(fault);
    return connect(target, { signal: context.signal, onLost, sharing }, 'the connection', (session) => {
      sink = new MqSink(session, options, history, target.settings.pipelinePuts, (fault) =>
        context.onLost(fault),
      );
      return sink;
    });
  };
}

class MqSink implements Sink {
  batchLimit = BATCH_LIMIT;
  /** Set once the connection is lost or closed. */
  #ended: Fault | undefined;
  #isWriting = false;
  readonly #idle = setTimeout(() => void this.#probe(), IDLE_PROBE_MS).unref();
  readonly #session: MqSession;
  readonly #options: MqSinkOptions;
  readonly #history: History;
  readonly #pipeline: boolean;
  readonly #onLost: (fault: Fault) => void;

  constructor(
    session: MqSession,
    options: MqSinkOptions,
    history: History,
    pipeline: boolean,
    onLost: (fault: Fault) => void,
  ) {
    this.#session = session;
    this.#options = options;
    this.#history = history;
    this.#pipeline = pipeline;
    this.#onLost = onLost;
  }

  async write(batch: readonly Outgoing[]): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    const waiting: Item[] = [];
    this.#isWriting = true;
    try {
      if (this.#ended) throw this.#ended;
      const options = this.#conversion();
      for (const [index, outgoing] of batch.entries()) {
        const converted = convert(outgoing, options);
        if (converted instanceof Fault) outcomes[index] = converted;
        else waiting.push({ put: converted.put, request: converted.request, index, outgoing });
      }
      await rememberRequests(this.#options.requests, waiting);
      while (dropCancelled(waiting, outcomes) > 0) await this.#putSome(waiting, outcomes);
      return outcomes;
    } catch (error) {
      const fault = faultOf(error);
      if (fault.kind === 'connection') this.lose(fault);
      // Messages after the failure get that fault too, even invalid ones, so that outcomes stay in order.
      const stoppedAt = waiting[0]?.index ?? 0;
      return batch.map((_, index) => (index < stoppedAt ? outcomes[index] : undefined) ?? fault);
    } finally {
      this.#isWriting = false;
      if (!this.#ended) this.#idle.refresh();
    }
  }

  async tryDestination(destination: Address): Promise<Fault | undefined> {
    try {
      if (this.#ended) return this.#ended;
      await this.#session.tryOutput(destination);
      return undefined;
    } catch (error) {
      return faultOfMq(error, nameOf(destination));
    }
  }

  close(): Promise<void> {
    this.#ended ??= closedFault();
    clearTimeout(this.#idle);
    return this.#session.close();
  }

  lose(fault: Fault): void {
    if (this.#ended) return;
    this.#ended = fault;
    this.#onLost(fault);
  }

  async #probe(): Promise<void> {
    if (this.#ended || this.#isWriting) return;
    try {
      await this.#session.probe(this.#history.destination);
      this.#idle.refresh();
    } catch (error) {
      this.lose(Fault.from('connection', faultOfMq(error, 'the connection')));
    }
  }

  #conversion(): ToMqOptions {
    return { ...this.#options, queueManager: this.#session.queueManager, now: Date.now() };
  }

  /** Commits as many as MQ takes, and moves them from `waiting` to `outcomes`. Throws if the rest must wait. */
  async #putSome(waiting: Item[], outcomes: Outcome[]): Promise<void> {
    const { done, failure, resolved, msgIds } = await this.#putAndCommit(
      waiting.slice(0, this.batchLimit.count),
    );
    for (const [place, { index, outgoing }] of waiting.splice(0, done).entries()) {
      outcomes[index] = 'committed';
      outgoing.resolved = resolved[place];
      outgoing.sentId = msgIds[place];
      this.#history.destination = outgoing.destination;
    }

    const [refused] = waiting;
    if (!failure || !refused) return;
    if (failure.mqrc === MQC.MQRC_SYNCPOINT_LIMIT_REACHED && done > 0) {
      this.batchLimit = { ...this.batchLimit, count: done };
      return;
    }
    if (adaptReply(refused, failure, this.#conversion())) return;
    // An unknown code counts as a refusal only if the connection still works.
    if (!REASONS.has(failure.mqrc)) await this.#back();
    const fault = faultOfRefused(refused, failure, this.#session.queueManager);
    if (fault.kind !== 'message') throw fault;
    outcomes[refused.index] = fault;
    waiting.shift();
  }

  async #putAndCommit(items: readonly Item[]): Promise<PutResult> {
    const puts = items.map(({ put }) => put);
    try {
      const canCancel = items.some(({ outgoing }) => outgoing.cancellation);
      const result = await this.#session.put(puts, { commit: !canCancel, pipeline: this.#pipeline });
      if (!canCancel || result.done === 0) return result;
      const messages = items.slice(0, result.done).map(({ outgoing }) => outgoing);
      return (await this.#commitUnlessCancelled(messages)) ? result : { done: 0, resolved: [], msgIds: [] };
    } catch (error) {
      const [first] = puts;
      const fault = faultOfMq(error, first ? nameOf(first.destination) : 'the connection');
      // What a failed commit left uncommitted must not be included in the next commit.
      if (fault.kind !== 'connection') await this.#back();
      throw fault;
    }
  }

  /** A call of its own, so that a put that MQ was slow to answer can still be backed out. */
  async #commitUnlessCancelled(messages: readonly Outgoing[]): Promise<boolean> {
    if (!beginCommit(messages)) {
      await this.#back();
      return false;
    }
    try {
      await this.#session.commit();
      return true;
    } catch (error) {
      if (hasReason(error, MQC.MQRC_BACKED_OUT)) noteCommitRefused(messages);
      throw error;
    }
  }

  async #back(): Promise<void> {
    try {
      await this.#session.back();
    } catch (error) {
      throw Fault.from('connection', faultOfMq(error, 'the connection'));
    }
  }
}

/** Returns how many are left. */
function dropCancelled(waiting: Item[], outcomes: Outcome[]): number {
  for (const item of waiting.filter(({ outgoing }) => isCancelled(outgoing))) {
    outcomes[item.index] = CANCELLED;
    waiting.splice(waiting.indexOf(item), 1);
  }
  return waiting.length;
}
