import { Fault, faultOf } from '../../delivery/fault';
import type { Outcome } from '../../delivery/sink';
import type { Qos } from '../../message/message';
import type { Dialer } from './dialer';
import { publishRefused } from './faults';
import type { Link } from './link';
import { fitTo, type Publication } from './publication';
import type { Suspects } from './suspects';

/** The most messages in flight, whatever a broker allows. */
const MAX_WINDOW = 1000;
/** For a broker that states no limit. Brokers keep QoS 2 messages until PUBREL, and keep only a few. */
const ASSUMED_WINDOW = { 0: 128, 1: 128, 2: 10 };

export interface Job {
  publication: Publication;
  chosenByMessage: boolean;
}

/** The state of one `write`. */
class Batch {
  readonly outcomes: (Outcome | undefined)[] = [];
  /** Settle as the broker answers, oldest first. They never reject. */
  readonly inFlight: Promise<void>[] = [];
  /** The indexes of QoS 0 messages that the broker is not yet known to have read. */
  readonly unconfirmed: number[] = [];
  /** Messages sent in a pipeline whose outcome is unknown. */
  unsettled = 0;
  lastQos: Qos = 0;
  /** Once set, nothing more is sent. */
  stop: Fault | undefined;

  settle(index: number, outcome: Outcome): void {
    this.outcomes[index] = outcome;
    if (outcome instanceof Fault && outcome.kind !== 'message') this.stop ??= outcome;
  }
}

/** Publishes batches over one connection, as `Sink.write` describes. */
export class Publisher {
  /** Falls to 1 when the broker is full and grows with each success, so that few messages overtake. */
  private window = MAX_WINDOW;

  private constructor(
    readonly link: Link,
    private readonly suspects: Suspects,
  ) {}

  /** `suspects` must outlive the connection. Rejects with a Fault. */
  static async open(
    dialer: Dialer,
    clientId: string,
    suspects: Suspects,
    signal: AbortSignal,
  ): Promise<Publisher> {
    try {
      const link = await dialer.dial({ clientId, durable: false }, signal);
      link.listen(() => undefined);
      return new Publisher(link, suspects);
    } catch (error) {
      suspects.noteOutage();
      throw faultOf(error);
    }
  }

  /** A Fault among `jobs` is the outcome in its place. */
  async write(jobs: readonly (Job | Fault)[]): Promise<Outcome[]> {
    const batch = new Batch();
    try {
      for (const [index, job] of jobs.entries()) {
        if (batch.stop || this.link.fault) break;
        await this.send(batch, index, job);
      }
      await this.drain(batch);
    } catch (error) {
      // The link has ended, unless this is a defect; its state is then unknown too.
      batch.stop ??= faultOf(error);
      await Promise.all(batch.inFlight);
    }
    const lost = this.link.fault;
    if (lost) {
      this.suspects.noteLoss(lost, batch.unsettled);
      // Whatever the cause, only this kind makes the caller open another connection.
      batch.stop = new Fault('connection', lost.reason, lost.cure);
    }
    return jobs.map((_job, index) => batch.outcomes[index] ?? faultOf(batch.stop));
  }

  private async send(batch: Batch, index: number, wanted: Job | Fault): Promise<void> {
    if (wanted instanceof Fault) {
      batch.settle(index, wanted);
      return;
    }
    const publication = fitTo(this.link.limits, wanted.publication);
    if (publication instanceof Fault) {
      batch.settle(index, publication);
      return;
    }
    const job = { ...wanted, publication };
    const { qos } = publication;
    const alone = this.suspects.mustGoAlone(publication);

    // A broker may pass a QoS 2 message on only at PUBREL, so one of lower QoS would overtake it.
    if (alone || (batch.lastQos === 2 && qos !== 2)) await this.drain(batch);
    while (batch.inFlight.length >= this.windowFor(qos)) await batch.inFlight.shift();
    if (batch.stop) return;
    batch.lastQos = qos;
    if (alone)
      batch.settle(index, await this.suspects.tryAlone(this.link, job, () => this.publishAlone(job)));
    else await this.pipeline(batch, index, job);
  }

  private async publishAlone(job: Job): Promise<Outcome> {
    const outcome = await this.publish(job);
    if (job.publication.qos === 0) await this.link.ping();
    return outcome;
  }

  private async pipeline(batch: Batch, index: number, job: Job): Promise<void> {
    batch.unsettled++;
    if (job.publication.qos === 0) {
      await this.link.publish(job.publication);
      batch.unconfirmed.push(index);
      return;
    }
    const answered = (outcome: Outcome): void => {
      batch.unsettled--;
      batch.settle(index, outcome);
    };
    batch.inFlight.push(
      this.publish(job).then(answered, (error: unknown) => void (batch.stop ??= faultOf(error))),
    );
  }

  private async publish({ publication, chosenByMessage }: Job): Promise<Outcome> {
    const code = await this.link.publish(publication);
    const outcome =
      code === undefined ? 'committed' : publishRefused(publication.topic, code, chosenByMessage);
    this.window =
      outcome !== 'committed' && outcome.kind === 'busy' ? 1 : Math.min(this.window + 1, MAX_WINDOW);
    return outcome;
  }

  /** Waits for the outcome of all that is sent. QoS 0 counts as committed when a ping behind it is answered. */
  private async drain(batch: Batch): Promise<void> {
    if (batch.unconfirmed.length > 0) {
      await this.link.ping();
      batch.unsettled -= batch.unconfirmed.length;
      batch.unconfirmed.splice(0).forEach((index) => batch.settle(index, 'committed'));
    }
    await Promise.all(batch.inFlight.splice(0));
  }

  private windowFor(qos: Qos): number {
    return Math.min(this.window, this.link.limits.receiveMaximum ?? ASSUMED_WINDOW[qos]);
  }
}
