import { Fault, faultOf } from '../../common/errors';
import { MIB } from '../../common/sizes';
import {
  beginCommit,
  CANCELLED,
  isCancelled,
  noteCommitRefused,
  type Cancellation,
} from '../../engine/cancellation';
import type { OpenSink, Outcome, Outgoing, Waiting } from '../../engine/sink';
import type { Amount } from '../../engine/source';
import type { Qos } from '../../message/message';
import { sideClientId, type BrokerTarget } from '../broker/target';
import { checkResponseTopic } from '../broker/topic';
import type { Connection } from './connection';
import { publicationOf } from './convert';
import { Dialer } from './dialer';
import { publishRefused, wasDropped } from './faults';
import { MAX_WINDOW } from './inflight';
import { fitTo, windowOf } from './limits';
import { altered, type Publication } from './packets';
import { PoisonDetector } from './poison-detector';

const TIMER_SLACK_MS = 2;
/** Half a window, so that the next batch fills while this one is confirmed. */
const BATCH_LIMIT: Amount = { count: 250, bytes: 4 * MIB };

/** Under a rate limit a batch takes at most a second, so that a stop need not cut it short. */
export const batchLimitOf = ({ settings: { maxRate } }: BrokerTarget): Amount => ({
  ...BATCH_LIMIT,
  count: Math.min(BATCH_LIMIT.count, maxRate || Infinity),
});

export class Job {
  constructor(
    readonly publication: Publication,
    readonly chosenByMessage: boolean,
    /** Its outcome if the broker says that nothing subscribes. Default: committed. */
    readonly ifNoSubscriber?: Fault,
    readonly cancellation?: Cancellation,
  ) {}

  with(publication: Publication): Job {
    return new Job(publication, this.chosenByMessage, this.ifNoSubscriber, this.cancellation);
  }
}

/** A job that is queued behind the current one. `commit` reports that it was sent early. */
interface WaitingJob {
  job: Job | Fault;
  commit(): void;
}

/** The state of one `write`. */
class Batch {
  readonly outcomes: (Outcome | undefined)[] = [];
  /** The indexes of QoS 0 messages that the broker is not yet known to have read. */
  readonly unconfirmed: number[] = [];
  /** How many pipelined messages have no outcome yet. */
  unanswered = 0;
  lastQos: Qos = 0;
  stop: Fault | undefined;
  /** Why the broker closed, if a message is known to have caused it. */
  blockingFault: Fault | undefined;

  constructor(
    readonly jobs: readonly (Job | Fault)[],
    readonly behind: Iterable<WaitingJob> = [],
  ) {}

  *after(index: number): Iterable<WaitingJob> {
    for (const [at, job] of this.jobs.entries())
      if (at > index) yield { job, commit: () => this.setOutcome(at, 'committed') };
    yield* this.behind;
  }

  /** Once true, nothing more is sent. */
  isStopped(): boolean {
    return this.stop !== undefined;
  }

  setOutcome(index: number, outcome: Outcome): void {
    this.outcomes[index] = outcome;
    if (outcome instanceof Fault && outcome.kind !== 'message') this.stop ??= outcome;
  }
}

/** What a publisher needs to open further connections. */
interface PublisherOptions {
  dialer: Dialer;
  clientId: string;
  /** Must outlive the connection. */
  poisonDetector: PoisonDetector;
  signal: AbortSignal;
  /** Default: a clean session. */
  durable?: boolean;
}

/** Publishes batches over one connection, as `Sink.write` describes. */
export class Publisher {
  /** Falls to 1 when the broker is full and grows with each success, so that few messages overtake. */
  #window = MAX_WINDOW;
  #nextSendAt = 0;
  readonly #closing = new AbortController();
  readonly #poisonDetector: PoisonDetector;
  readonly #options: PublisherOptions;

  private constructor(
    readonly connection: Connection,
    options: PublisherOptions,
  ) {
    this.#poisonDetector = options.poisonDetector;
    this.#options = options;
    connection.listen(() => undefined);
  }

  /** Rejects with a Fault. */
  static async open(options: PublisherOptions): Promise<Publisher> {
    const { dialer, clientId, poisonDetector, signal, durable = false } = options;
    try {
      return new Publisher(await dialer.dial({ clientId, durable, publishesOnly: true }, signal), options);
    } catch (error) {
      poisonDetector.noteOutage();
      throw faultOf(error);
    }
  }

  /** A Fault in `jobs` is returned as the outcome at that index. */
  async write(jobs: readonly (Job | Fault)[], behind?: Iterable<WaitingJob>): Promise<Outcome[]> {
    const batch = new Batch(jobs, behind);
    try {
      await this.#sendAll(batch);
      await this.#drain(batch);
    } catch (error) {
      // The connection has ended, unless this is a bug. After a bug its state is unknown, so end it.
      this.connection.fail(Fault.from('connection', faultOf(error)));
    }
    const lost = this.connection.fault;
    if (lost) {
      this.#poisonDetector.noteLoss(lost, batch.unanswered);
      batch.stop = batch.blockingFault ?? Fault.from('connection', lost);
    }
    return jobs.map((_job, index) => batch.outcomes[index] ?? faultOf(batch.stop));
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.connection.close();
  }

  /** Awaits nothing while there is room in the window, so that a whole batch makes one write. */
  async #sendAll(batch: Batch): Promise<void> {
    const { maxRate } = this.connection.target.settings;
    let index = -1;
    for (const given of batch.jobs) {
      index++;
      if (batch.isStopped()) return;
      const job = this.#fit(given);
      if (job instanceof Fault) {
        batch.setOutcome(index, job);
        continue;
      }
      const { qos } = job.publication;
      const alone = this.#poisonDetector.mustGoAlone(job.publication);
      // A broker may pass a QoS 2 message on only at PUBREL, so one of lower QoS would overtake it.
      if (alone || (batch.lastQos === 2 && qos !== 2)) await this.#drain(batch);
      while (this.connection.inFlight >= this.#windowFor(qos)) await this.connection.nextAck();
      if (maxRate > 0) await this.#keepGap(1000 / maxRate);
      if (batch.isStopped()) return;
      batch.lastQos = qos;
      if (alone) await this.#tryIsolated(batch, index, job);
      else this.#pipeline(batch, index, job);
    }
  }

  /** A timer that fires late is made up for, but an idle time allows no burst. */
  async #keepGap(gapMs: number): Promise<void> {
    const now = performance.now();
    const sendAt = Math.max(this.#nextSendAt, now - TIMER_SLACK_MS);
    this.#nextSendAt = sendAt + gapMs;
    if (sendAt > now) await this.connection.waitWhileOpen(Math.ceil(sendAt - now));
  }

  #fit(job: Job | Fault): Job | Fault {
    if (job instanceof Fault) return job;
    if (isCancelled(job)) return CANCELLED;
    const publication = fitTo(this.connection.limits, job.publication);
    if (publication instanceof Fault) return publication;
    const fitted = publication === job.publication ? job : job.with(publication);
    return publication.qos === 2 && this.#poisonDetector.refusesQos2 ? lowered(fitted) : fitted;
  }

  /**
   * Sends a message that may have caused a close. If the broker closes again, sends it at a lower QoS,
   * and then another message in its place. Their connections are opened first, so that a full
   * subscription has almost no time to drain in between.
   */
  async #tryIsolated(batch: Batch, index: number, job: Job): Promise<void> {
    const poisonDetector = this.#poisonDetector;
    const { publication } = job;
    const verdict = poisonDetector.verdictOn(publication, job.chosenByMessage);
    if (verdict) {
      batch.setOutcome(index, verdict);
      return;
    }

    const isCompared = poisonDetector.needsComparing(publication);
    const other = isCompared ? this.#nextComparable(publication, batch.after(index)) : undefined;
    const lowerQosPublisher = isCompared && publication.qos === 2 ? await this.#openSpare() : undefined;
    const otherPublisher = other && (await this.#openSpare());
    try {
      batch.setOutcome(
        index,
        await poisonDetector.tryAlone(this.connection, publication, () => this.#sendAlone(job)),
      );
    } catch (error) {
      const blockingFault = poisonDetector.blockingFaultOf(publication);
      if (!blockingFault) throw error;
      if (lowerQosPublisher && (await lowerQosPublisher.#isAccepted(lowered(job)))) {
        poisonDetector.noteLowered(publication);
        batch.setOutcome(index, 'committed');
        throw error;
      }
      batch.blockingFault = blockingFault;
      // Unless the lower QoS was tried, the QoS may be the only difference between the two.
      const isComparable = publication.qos < 2 || wasDropped(lowerQosPublisher?.connection.fault);
      if (other && otherPublisher && isComparable) {
        const wasAccepted = await otherPublisher.#isAccepted(other.job);
        poisonDetector.noteOther(other.job.publication, wasAccepted);
        if (wasAccepted) other.commit();
      }
      throw error;
    } finally {
      await Promise.all([lowerQosPublisher?.close(), otherPublisher?.close()]);
    }
  }

  /** The next message that can be compared with the refused one. */
  #nextComparable(
    refused: Publication,
    waiting: Iterable<WaitingJob>,
  ): (WaitingJob & { job: Job }) | undefined {
    const poisonDetector = this.#poisonDetector;
    if (!poisonDetector.needsOther(refused)) return undefined;
    for (const one of waiting) {
      const job = this.#fit(one.job);
      if (job instanceof Fault || !poisonDetector.isComparable(refused, job.publication)) continue;
      // Those before it may have been refused for their QoS.
      const mayLower = job.publication.qos === 2 && poisonDetector.hasRefusedSeveral(refused.topic);
      return { ...one, job: mayLower ? lowered(job) : job };
    }
    return undefined;
  }

  /** Undefined if the broker allows no further connection. The refused message is then only retried. */
  async #openSpare(): Promise<Publisher | undefined> {
    const { dialer, clientId } = this.#options;
    if (dialer.target.settings.exactClientId) return undefined;
    const signal = AbortSignal.any([this.#options.signal, this.#closing.signal]);
    const session = { clientId: sideClientId(clientId, 'spare'), durable: false };
    const connection = await dialer.dial(session, signal).catch(() => undefined);
    return connection && new Publisher(connection, { ...this.#options, signal });
  }

  async #isAccepted(job: Job): Promise<boolean> {
    const sent = this.#sendAlone(job).catch(() => undefined);
    await this.connection.unlessAborted(this.#options.signal, sent).catch(() => undefined);
    return (await sent) === 'committed';
  }

  async #sendAlone(job: Job): Promise<Outcome> {
    const batch = new Batch([job]);
    this.#pipeline(batch, 0, job);
    await this.#drain(batch);
    return batch.outcomes[0] ?? faultOf(batch.stop);
  }

  #pipeline(batch: Batch, index: number, job: Job): void {
    const { publication, chosenByMessage, ifNoSubscriber, cancellation } = job;
    if (cancellation && !beginCommit([job])) return batch.setOutcome(index, CANCELLED);
    this.connection.publish(publication, (refusal, hasNoSubscriber) => {
      const fault =
        refusal === undefined ? undefined : publishRefused(publication.topic, refusal, chosenByMessage);
      this.#window = fault?.kind === 'busy' ? 1 : Math.min(this.#window + 1, MAX_WINDOW);
      batch.unanswered--;
      if (fault) noteCommitRefused([job]);
      batch.setOutcome(index, fault ?? (hasNoSubscriber ? ifNoSubscriber : undefined) ?? 'committed');
    });
    batch.unanswered++;
    if (publication.qos === 0) batch.unconfirmed.push(index);
  }

  /** Waits for the outcome of all that is sent. QoS 0 counts as committed when a ping behind it is answered. */
  async #drain(batch: Batch): Promise<void> {
    if (batch.unconfirmed.length > 0) {
      await this.connection.ping();
      batch.unanswered -= batch.unconfirmed.length;
      batch.unconfirmed.splice(0).forEach((index) => batch.setOutcome(index, 'committed'));
    }
    while (this.connection.inFlight > 0) await this.connection.nextAck();
  }

  #windowFor(qos: Qos): number {
    return Math.min(this.#window, windowOf(this.connection.limits, qos));
  }
}

function lowered(job: Job): Job {
  return job.with(altered(job.publication, { qos: 1 }));
}

interface MqttSinkOptions {
  /** Returns a client id that has never been used. */
  newClientId: () => string;
  /** The response topic for messages whose reply-to is a queue. If blank, they get none. */
  responseTopic: string;
}

export function jobOf(outgoing: Outgoing, responseTopic: string): Job | Fault {
  const { message, destination, chosenByMessage, needsSubscriber, ids, cancellation } = outgoing;
  if (destination.kind === 'queue') {
    const cure = "Send to a topic: Amlen's queues need its native protocol.";
    return new Fault('config', 'QUEUE_OVER_MQTT', `MQTT cannot reach the queue "${destination.name}"`, cure);
  }
  const publication = publicationOf(message, destination.name, responseTopic);
  const { messageId } = message.headers;
  if (ids && messageId) ids.jms = { messageId };
  if (!needsSubscriber) return new Job(publication, chosenByMessage, undefined, cancellation);
  const reason = `nothing subscribes to the topic "${destination.name}"`;
  const cure = 'Subscribe to it, or choose another destination.';
  const ifNoSubscriber = new Fault('message', 'NO_SUBSCRIBER', reason, cure);
  // QoS 0 has no answer, and at QoS 2 Mosquitto answers before it looks for subscribers.
  return new Job(altered(publication, { qos: 1 }), chosenByMessage, ifNoSubscriber, cancellation);
}

function* jobsOf(behind: Iterable<Waiting>, responseTopic: string): Iterable<WaitingJob> {
  for (const waiting of behind)
    yield { job: jobOf(waiting.outgoing, responseTopic), commit: () => waiting.commit() };
}

/** Publishes in a clean session. Reopen with the same function: it remembers what made the broker close. */
export function mqttSink(target: BrokerTarget, { newClientId, responseTopic }: MqttSinkOptions): OpenSink {
  const dialer = new Dialer(target);
  const poisonDetector = new PoisonDetector();
  let clientId = newClientId();
  let previous: Connection | undefined;
  return async (context) => {
    checkResponseTopic(responseTopic);
    const connect = (): Promise<Publisher> =>
      Publisher.open({ dialer, clientId, poisonDetector, signal: context.signal });
    if (previous?.hasOpenQos2Exchange) {
      // Taking over ends the old connection, if the broker still has it. But Amlen then keeps its packet
      // ids, even for a clean session, and refuses the messages that come to use them.
      await (await connect()).connection.close();
      [clientId, previous] = [newClientId(), undefined];
    }
    const publisher = await connect();
    const connection = (previous = publisher.connection);
    if (connection.fault) throw connection.fault;
    connection.onLost = (fault) => context.onLost(fault);
    return {
      batchLimit: batchLimitOf(target),
      write: (batch, behind = []) =>
        publisher.write(
          batch.map((outgoing) => jobOf(outgoing, responseTopic)),
          jobsOf(behind, responseTopic),
        ),
      close: () => publisher.close(),
    };
  };
}
