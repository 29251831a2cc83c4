import { randomBytes } from 'node:crypto';
import { Notifier } from '../../../common/concurrency';
import { Fault } from '../../../common/errors';
import { pause } from '../../../engine/retry';
import { MQC } from '../constants';
import { openSession } from '../process/open-session';
import { faultOfMq, hasReason } from '../reasons';
import type { InputHandle, MqSession, MqTarget } from '../session';
import { faultOfLockQueue, heldElsewhere, lockNotLocal, takingOver, unconfirmed } from './faults';
import { confirmHandle, decodeRecord, putRecord, takeRecord } from './record';

export interface LockTimes {
  /** Between two confirmations of the lock. A standby tries for it more often. */
  intervalMs: number;
  /** How long a holder goes on after it sent the last call that MQ answered. */
  leaseMs: number;
  /** How long a new holder waits if the last did not release it. It must be longer than the lease. */
  takeoverMs: number;
}

export const LOCK_TIMES: LockTimes = { intervalMs: 1000, leaseMs: 4500, takeoverMs: 6000 };

export interface LockHost {
  /** Throws a Fault if no connection can be used. */
  target(): MqTarget;
  /** What the next holder must know, as JSON values. */
  content(): unknown;
  /** Takes what the last holder left. Throws a Fault. */
  adopt(content: unknown, wasReleased: boolean): void;
  /** `isHeld` or `fault` may have changed. */
  onChange(): void;
  /** Resolves once the work of every lock that is not held has stopped. */
  stopped(): Promise<void>;
}

interface Claim {
  session: MqSession;
  handle: InputHandle;
  /** As last written. */
  content: string;
  isLeaving: boolean;
  wake: AbortController;
  kept?: Promise<void>;
}

/**
 * A queue that is held open for exclusive input, on a connection of its own. MQ can free it without its
 * holder hearing of that, so the holder's right ends by its own clock, before the next one's begins.
 */
export class QueueLock {
  readonly #host: LockHost;
  readonly #times: LockTimes;
  readonly #holder = randomBytes(8).toString('hex');
  readonly #changed = new Notifier();
  #session: MqSession | undefined;
  #handle: InputHandle | undefined;
  #claim: Claim | undefined;
  /** Why it was lost, until it is tried again. */
  #loss: Fault | undefined;
  #startsAt = 0;
  #endsAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly name: string,
    readonly queue: string,
    host: LockHost,
    times = LOCK_TIMES,
  ) {
    this.#host = host;
    this.#times = times;
  }

  get isClaimed(): boolean {
    return this.#claim !== undefined;
  }

  /** True while no other instance can be at work. */
  get isHeld(): boolean {
    const now = performance.now();
    return this.#claim?.isLeaving === false && now >= this.#startsAt && now < this.#endsAt;
  }

  /** Why it is not held, although it was claimed. */
  get fault(): Fault | undefined {
    if (!this.#claim) return this.#loss;
    if (performance.now() >= this.#endsAt) return unconfirmed(this.name);
    return performance.now() < this.#startsAt ? takingOver(this.name) : undefined;
  }

  /** Keeps others out, and changes nothing. Rejects with a Fault. */
  async open(signal: AbortSignal): Promise<void> {
    this.#loss = undefined;
    const session = (this.#session ??= await this.#connect(signal));
    try {
      this.#handle = await this.#openUnlessInUse(session);
      // Each open of a model makes another queue.
      if (this.#handle !== undefined && (await this.#openUnlessInUse(session)) !== undefined)
        throw lockNotLocal(this.queue);
    } catch (error) {
      throw await this.#fail(session, error);
    }
    if (this.#handle === undefined) throw heldElsewhere(this.name);
  }

  /** Undoes `open`, unless the lock is claimed. */
  async giveBack(): Promise<void> {
    const [session, handle] = [this.#session, this.#handle];
    if (!session || handle === undefined || this.#claim) return;
    this.#handle = undefined;
    await session.closeInput(handle).catch(() => this.#disconnect(session));
  }

  /** Becomes the holder, after `open`. Rejects with a Fault. */
  async claim(): Promise<void> {
    const [session, handle] = [this.#session, this.#handle];
    if (!session || handle === undefined) throw unconfirmed(this.name);
    try {
      const sentAt = performance.now();
      const data = await takeRecord(session, handle);
      const last = data && decodeRecord(data, this.queue);
      if (last) this.#host.adopt(last.content, last.isReleased);
      const content = this.#host.content();
      await putRecord(session, this.queue, { holder: this.#holder, isReleased: false, content });
      if (last?.isReleased) this.#startsAt = 0;
      else if (last?.holder !== this.#holder) this.#startsAt = sentAt + this.#times.takeoverMs;
      const wake = new AbortController();
      this.#claim = { session, handle, content: JSON.stringify(content), isLeaving: false, wake };
      this.#claim.kept = this.#keep(this.#claim);
      this.#renew(sentAt);
    } catch (error) {
      throw await this.#fail(session, error);
    }
  }

  /** Writes the host's content now, if it has changed. */
  save(): void {
    this.#claim?.wake.abort();
  }

  /** As `save`. Resolves once MQ has committed it. Rejects with a Fault if the lock is lost first. */
  async saved(): Promise<void> {
    const claim = this.#claim;
    while (claim && JSON.stringify(this.#host.content()) !== claim.content) {
      if (claim !== this.#claim || claim.isLeaving || performance.now() >= this.#endsAt)
        throw unconfirmed(this.name);
      this.save();
      await this.#changed.wait();
    }
  }

  /** Waits for the host's work to stop, lets go, and disconnects. Never rejects. */
  async release(): Promise<void> {
    const claim = this.#claim;
    if (claim) {
      claim.isLeaving = true;
      claim.wake.abort();
      this.#changed.notify();
      this.#host.onChange();
      await this.#host.stopped();
      // Closing ends a call that hangs, and the next holder then waits as after a crash.
      const limit = setTimeout(() => void claim.session.close(), this.#times.intervalMs * 2);
      await claim.kept;
      // Until its own wait is over, an earlier holder may still be at work.
      await this.#write(claim, performance.now() >= this.#startsAt).catch(() => undefined);
      clearTimeout(limit);
    }
    const session = claim?.session ?? this.#session;
    if (session) await this.#disconnect(session);
  }

  async #connect(signal: AbortSignal): Promise<MqSession> {
    const target = this.#host.target();
    try {
      // The next call reports a loss.
      return await openSession(target, { signal, onLost: () => this.save() });
    } catch (error) {
      throw faultOfMq(error, `queue manager ${target.settings.queueManager}`);
    }
  }

  async #openUnlessInUse(session: MqSession): Promise<InputHandle | undefined> {
    try {
      return await session.openQueue(this.queue, true);
    } catch (error) {
      if (hasReason(error, MQC.MQRC_OBJECT_IN_USE)) return undefined;
      throw error;
    }
  }

  async #keep(claim: Claim): Promise<void> {
    try {
      for (;;) {
        await pause(this.#times.intervalMs, claim.wake.signal);
        if (claim.isLeaving) return;
        claim.wake = new AbortController();
        const sentAt = performance.now();
        if (JSON.stringify(this.#host.content()) === claim.content)
          await confirmHandle(claim.session, claim.handle);
        else await this.#write(claim, false);
        this.#renew(sentAt);
      }
    } catch (error) {
      if (!claim.isLeaving) this.#loss = faultOfLockQueue(error, this.queue);
      await this.#disconnect(claim.session);
    }
  }

  async #write(claim: Claim, isReleased: boolean): Promise<void> {
    await takeRecord(claim.session, claim.handle);
    const content = this.#host.content();
    const written = JSON.stringify(content);
    await putRecord(claim.session, this.queue, { holder: this.#holder, isReleased, content });
    claim.content = written;
  }

  #renew(sentAt: number): void {
    this.#endsAt = sentAt + this.#times.leaseMs;
    this.#watchClock();
  }

  #watchClock(): void {
    clearTimeout(this.#timer);
    const now = performance.now();
    const next = Math.min(...[this.#startsAt, this.#endsAt].filter((time) => time > now));
    if (this.#claim && next < Infinity)
      this.#timer = setTimeout(() => this.#watchClock(), next - now).unref();
    this.#changed.notify();
    this.#host.onChange();
  }

  async #fail(session: MqSession, error: unknown): Promise<Fault> {
    await this.#disconnect(session);
    return error instanceof Fault ? error : faultOfLockQueue(error, this.queue);
  }

  async #disconnect(session: MqSession): Promise<void> {
    if (this.#session === session) {
      this.#session = this.#handle = this.#claim = undefined;
      this.#watchClock();
    }
    await session.close();
  }
}
