import { ContentError, Fault, messageFaultOf } from '../../lib/common/errors';
import type { GetSettings } from '../../lib/config/schemas/mq-get';
import { Demands } from '../../lib/connectors/mq/demand/demands';
import type { IdMatch } from '../../lib/connectors/mq/session';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { Registration } from '../../lib/tracking/token-registry';
import type { Answers } from '../out-node/answers';
import { Caller } from '../runtime/caller';
import type { Done, RedNode } from '../runtime/red';
import type { StatusReporters } from '../runtime/status';
import type { Tracker } from '../runtime/tracker';
import { idsOf, refuseHeaderIds, selectorOf } from './match';
import { Trigger, type TriggerHost } from './trigger';

/** For triggers that no source holds. The others are bounded by their windows, and wait through an outage. */
const MAX_WAITING = 1000;
const GRACE_SECONDS = 30;
const CHECK_MS = 250;

const BUSY = new Fault(
  'busy',
  'MQ_GET_BUSY',
  `${MAX_WAITING} messages already wait at this node`,
  'Send fewer at a time, or shorten its Wait.',
);
const TIMEOUT = new Fault(
  'busy',
  'MQ_GET_TIMEOUT',
  `the queue could not be read within ${GRACE_SECONDS} s of the wait`,
  "See the node's status. If its flow is slow, raise its Concurrency.",
);
const STOPPED = new Fault('busy', 'MQ_GET_STOPPED', 'the node was stopped first', 'Send the message again.');

export interface TriggerParts {
  tracker: Tracker;
  answers: Answers;
  readerReporters: StatusReporters;
}

/** The triggers of one node, and the limits on them. */
export class Triggers<Result> implements TriggerHost<Result> {
  readonly demands = new Demands<Result>();
  readonly answers: Answers;
  readonly #parts: TriggerParts;
  readonly #settings: GetSettings;
  readonly #open = new Set<Trigger<Result>>();
  /** Those with no source, while they wait for MQ. */
  readonly #limited = new Set<Trigger<Result>>();
  readonly #timer = setInterval(() => this.#check(), CHECK_MS).unref();

  constructor(
    parts: TriggerParts,
    readonly node: RedNode,
    settings: GetSettings,
    readonly onFound: TriggerHost<Result>['onFound'],
  ) {
    this.#parts = parts;
    this.answers = parts.answers;
    this.#settings = settings;
  }

  /**
   * A tracked message waits for the outcome, unless it has come round a loop. `former` are then the ids with
   * which it was got. Undefined if it has failed at once.
   */
  add(msg: FlowMessage, done: Done, former?: IdMatch): Trigger<Result> | undefined {
    const registration = this.#parts.tracker.registrationOf(msg);
    const followed = former ? undefined : registration;
    try {
      if (!followed?.ackHandle.hasSource && this.#limited.size >= MAX_WAITING) throw BUSY;
      const waitMs = this.#settings.wait * 1000;
      const trigger = new Trigger(this, {
        msg,
        done,
        waitMs,
        registration: followed,
        ...this.#read(msg, registration, former),
      });
      this.#open.add(trigger);
      if (!trigger.hasSource) this.#limited.add(trigger);
      trigger.ask();
      return trigger;
    } catch (error) {
      this.#refuse(msg, done, error);
      return undefined;
    }
  }

  onEnded(trigger: Trigger<Result>): void {
    this.#open.delete(trigger);
    this.#limited.delete(trigger);
  }

  close(): void {
    clearInterval(this.#timer);
    for (const trigger of this.#open) trigger.stop(STOPPED);
  }

  #read(
    msg: FlowMessage,
    registration: Registration | undefined,
    former?: IdMatch,
  ): Pick<Trigger<Result>, 'ids' | 'selector'> {
    const settings = this.#settings;
    if (settings.mode === 'depth') return { ids: {}, selector: '' };
    const original = registration?.entry.original;
    const ids = idsOf(msg, settings, original?.message.mqmd);
    const selector = selectorOf(msg, settings);
    if (Object.keys(ids).length > 0) return { ids, selector };
    if (settings.match === 'auto' && !former && selector === '') refuseHeaderIds(msg, original);
    return { ids: { ...former }, selector };
  }

  #refuse(msg: FlowMessage, done: Done, error: unknown): void {
    const caller = Caller.of(msg);
    const fault = error instanceof Fault ? error : messageFaultOf(error);
    if (caller) this.answers.fail({ node: this.node, msg, done, caller }, fault, () => undefined);
    // A Fault would say that a tracked message's own content is refused, and one that is not persistent would be discarded.
    else done(error instanceof ContentError ? error : fault);
  }

  #check(): void {
    const { state, fault } = this.#parts.readerReporters.get(this.node.id)?.worst() ?? {};
    const cause = state === 'waiting' || state === 'held' ? fault : undefined;
    const now = performance.now();
    for (const trigger of this.#limited) {
      if (!this.demands.has(trigger)) continue;
      if (trigger.caller?.state === 'gone') trigger.cancel();
      else if (now >= trigger.waitUntil + GRACE_SECONDS * 1000)
        trigger.fail(cause ? Fault.from('busy', cause) : TIMEOUT);
      // Waiting would not cure it.
      else if (cause?.kind === 'config' && this.demands.isUntried(trigger)) trigger.fail(cause);
    }
  }
}
