import { Fault, faultOf } from '../../delivery/fault';
import type { Outcome } from '../../delivery/sink';
import type { Qos } from '../../message/message';
import type { Dialer } from './dialer';
import { LinkFault, publishRefused } from './faults';
import type { Link } from './link';
import { fitTo, type Publication } from './publication';
import type { Suspects } from './suspects';
import { MAX_WINDOW } from './unanswered';

/** For a broker that states no limit. Brokers keep QoS 2 messages until PUBREL, and keep only a few. */
const ASSUMED_WINDOW = { 0: 128, 1: 128, 2: 10 };

export class Job {
  constructor(
    readonly publication: Publication,
    readonly chosenByMessage: boolean,
  ) {}
}

/** The state of one `write`. */
class Batch {
  readonly outcomes: (Outcome | undefined)[] = [];
  /** The indexes of QoS 0 messages that the broker is not yet known to have read. */
  readonly unconfirmed: number[] = [];
  /** Messages sent in a pipeline whose outcome is unknown. */
  unsettled = 0;
  lastQos: Qos = 0;
  stop: Fault | undefined;

  /** From then on, nothing more is sent. */
  isStopped(): boolean {
    return this.stop !== undefined;
  }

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
      await this.sendAll(batch, jobs);
      await this.drain(batch);
    } catch (error) {
      // The link has ended, unless this is a defect. Its state is then unknown, and so it ends too.
      this.link.fail(new LinkFault('connection', faultOf(error).reason, faultOf(error).cure));
    }
    const lost = this.link.fault;
    if (lost) {
      this.suspects.noteLoss(lost, batch.unsettled);
      // Whatever the cause, only this kind makes the caller open another connection.
      batch.stop = new Fault('connection', lost.reason, lost.cure);
    }
    return jobs.map((_job, index) => batch.outcomes[index] ?? faultOf(batch.stop));
  }

  /** Awaits nothing while there is room in the window, so that a whole batch makes one write. */
  private async sendAll(batch: Batch, jobs: readonly (Job | Fault)[]): Promise<void> {
    for (const [index, wanted] of jobs.entries()) {
      if (batch.isStopped()) return;
      const job = this.fit(wanted);
      if (job instanceof Fault) {
        batch.settle(index, job);
        continue;
      }
      const { qos } = job.publication;
      const alone = this.suspects.mustGoAlone(job.publication);
      // A broker may pass a QoS 2 message on only at PUBREL, so one of lower QoS would overtake it.
      if (alone || (batch.lastQos === 2 && qos !== 2)) await this.drain(batch);
      while (this.link.inFlight >= this.windowFor(qos)) await this.link.nextAnswers();
      if (batch.isStopped()) return;
      batch.lastQos = qos;
      if (alone) batch.settle(index, await this.suspects.tryAlone(this.link, job, () => this.sendAlone(job)));
      else this.pipeline(batch, index, job);
    }
  }

  private fit(job: Job | Fault): Job | Fault {
    if (job instanceof Fault) return job;
    const publication = fitTo(this.link.limits, job.publication);
    if (publication instanceof Fault) return publication;
    return publication === job.publication ? job : new Job(publication, job.chosenByMessage);
  }

  private async sendAlone(job: Job): Promise<Outcome> {
    const batch = new Batch();
    this.pipeline(batch, 0, job);
    await this.drain(batch);
    return batch.outcomes[0] ?? faultOf(batch.stop);
  }

  private pipeline(batch: Batch, index: number, { publication, chosenByMessage }: Job): void {
    this.link.publish(publication, (refusal) => {
      const fault =
        refusal === undefined ? undefined : publishRefused(publication.topic, refusal, chosenByMessage);
      this.window = fault?.kind === 'busy' ? 1 : Math.min(this.window + 1, MAX_WINDOW);
      batch.unsettled--;
      batch.settle(index, fault ?? 'committed');
    });
    batch.unsettled++;
    if (publication.qos === 0) batch.unconfirmed.push(index);
  }

  /** Waits for the outcome of all that is sent. QoS 0 counts as committed when a ping behind it is answered. */
  private async drain(batch: Batch): Promise<void> {
    if (batch.unconfirmed.length > 0) {
      await this.link.ping();
      batch.unsettled -= batch.unconfirmed.length;
      batch.unconfirmed.splice(0).forEach((index) => batch.settle(index, 'committed'));
    }
    while (this.link.inFlight > 0) await this.link.nextAnswers();
  }

  private windowFor(qos: Qos): number {
    return Math.min(this.window, this.link.limits.receiveMaximum ?? ASSUMED_WINDOW[qos]);
  }
}
