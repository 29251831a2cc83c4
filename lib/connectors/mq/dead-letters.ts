import { Fault, SetAside } from '../../common/errors';
import { NoDeadLetter, type Received } from '../../engine/source';
import type { Address } from '../../message/message';
import { checkMqName } from '../../rules/names';
import { excerpt } from './codec/faults';
import { DEAD_LETTER_FOLDER, strings, writeFolders } from './codec/folders';
import { FORMAT, writeDlh, writeRfh2, type Content } from './codec/headers';
import { OWN_CODING } from './codec/text';
import { NOT_IN_FOLDERS } from './codec/xml';
import { MQC } from './constants';
import { contentOf, labelFields, putOrigin } from './convert/descriptor';
import { asWhole, isPartOfMessage } from './convert/group';
import { withoutEarlierFailure } from './read-dead-letter';
import { faultOfMq, faultOfPut, mqrcOf } from './reasons';
import type { InputHandle, MqSession, Put, RawMessage } from './session';

const MAX_TEXT_LENGTH = 1000;
/** How MQ names the queue of a durable subscription. */
export const DURABLE_QUEUE_PREFIX = 'SYSTEM.MANAGED.DURABLE.';

/** How one undeliverable message is moved out of its source. */
export interface Move {
  target: string;
  /** As in IBM's JMS, a backout queue gets no DLH, so that ordinary applications can read from it. */
  isBackoutQueue: boolean;
  /** An MQRC, for the DLH. */
  reason: number;
  why: Fault;
  /** The queue of a durable subscription. A replay to it reaches no other subscriber. */
  subscriptionQueue?: string;
}

interface FailedMove {
  fault: Fault;
  /** The unit of work has no room for another put. */
  isUnitFull: boolean;
}

/** Moves the messages of one input, in the unit of work that got them. It never commits. */
export class DeadLetters {
  readonly #session: MqSession;
  readonly #input: Address;

  constructor(session: MqSession, input: Address) {
    this.#session = session;
    this.#input = input;
  }

  /** Rejects with a Fault if there is no valid target queue. */
  async plan(handle: InputHandle, received: Received, given: string, why: Fault): Promise<Move> {
    const target = given || (await this.#backoutQueue(handle));
    const { kind, name } = this.#input;
    const cure = 'Name a local queue, other than the source, for dead letters';
    if (!target) {
      throw new NoDeadLetter(
        `${name} has no dead-letter or backout queue`,
        kind === 'queue' ? `${cure}, or set its BOQNAME.` : `${cure}.`,
      );
    }
    if (checkMqName(target))
      throw new Fault('config', 'MQ_NAME_INVALID', `${excerpt(target)} is no MQ queue name`, `${cure}.`);
    if (kind === 'queue' && target === name) {
      throw new Fault(
        'config',
        'DEAD_LETTER_IS_SOURCE',
        `${name} is its own dead-letter or backout queue`,
        `${cure}.`,
      );
    }
    // MQ's own reason if MQ refused the message, else the ones that IBM's JMS writes.
    const reason =
      mqrcOf(why) ?? (received.unreadable ? MQC.MQRC_JMS_FORMAT_ERROR : MQC.MQRC_BACKOUT_THRESHOLD_REACHED);
    received.movedTo = target;
    const subscriptionQueue = kind === 'topic' ? await this.#durableQueue(handle) : undefined;
    return { target, isBackoutQueue: !given, why, reason, subscriptionQueue };
  }

  /** A returned refusal leaves the unit of work unchanged. After a rejection it is lost. */
  async put(raw: RawMessage, move: Move): Promise<FailedMove | undefined> {
    let refusal: FailedMove | undefined;
    for (const put of deadLetterPuts(raw, move, this.#input, this.#session.queueManager)) {
      const { failure } = await this.#session.put([put], { commit: false });
      if (!failure) return undefined;
      const isUnitFull = failure.mqrc === MQC.MQRC_SYNCPOINT_LIMIT_REACHED;
      const fault = faultOfPut(failure, move.target, false);
      // MQ answered and kept the unit of work, so the connection still works for the other messages.
      const mustWait = fault.kind === 'connection' || fault instanceof SetAside;
      refusal = { fault: mustWait ? Fault.from('busy', fault) : fault, isUnitFull };
      if (refusal.fault.kind !== 'message') break;
    }
    return refusal;
  }

  /** The queue of any other subscription ends with its connection, and would take a replayed message with it. */
  async #durableQueue(handle: InputHandle): Promise<string | undefined> {
    try {
      const name = await this.#session.queueName(handle);
      return name.startsWith(DURABLE_QUEUE_PREFIX) ? name : undefined;
    } catch (error) {
      const fault = faultOfMq(error, `the queue of ${this.#input.name}`);
      if (fault.kind === 'config') return undefined;
      throw fault;
    }
  }

  /** Queried each time, so that defining one releases a message that is held for lack of it. */
  async #backoutQueue(handle: InputHandle): Promise<string> {
    try {
      return await this.#session.backoutQueue(handle);
    } catch (error) {
      const fault = faultOfMq(error, `the BOQNAME of ${this.#input.name}`);
      // Without the authority to inquire, there is no backout queue to use.
      throw fault.kind === 'config' ? new NoDeadLetter(fault.reason, fault.cure) : fault;
    }
  }
}

/**
 * The ways to put a dead letter, best first. Each ends with the original bytes, and each later one
 * is for a queue that refuses the one before: for its size, or for a header that MQ finds damaged.
 */
function* deadLetterPuts(raw: RawMessage, move: Move, input: Address, queueManager: string): Generator<Put> {
  const original = input.kind === 'queue' ? withoutEarlierFailure(raw, input.name) : contentOf(raw);
  const dlh = {
    Reason: move.reason,
    // A subscription's queue is managed by MQ, so a dead-letter handler must not retry to it.
    DestQName: input.kind === 'queue' ? input.name : '',
    DestQMgrName: queueManager,
    ...putOrigin(Date.now()),
  };
  const wasSegmented = asWhole(raw.md) !== raw.md;
  // All that a replay needs is here too, since a backout queue gets no DLH.
  const reasonFolders = (next: Content): string[] =>
    writeFolders({
      [DEAD_LETTER_FOLDER]: [
        { name: 'Reason', type: 'int32', value: dlh.Reason },
        ...strings({
          DestQName: dlh.DestQName,
          Text: textOf(move.why),
          SubscriptionQueue: move.subscriptionQueue,
          Format: next === original ? undefined : original.labels.format,
          Segmented: wasSegmented ? 'true' : undefined,
        }),
      ],
    });

  const prepend = (header: Buffer, format: string, { data }: Content): Content => ({
    labels: { ...OWN_CODING, format },
    data: Buffer.concat([header, data]),
  });
  const withReason = (next: Content): Content =>
    prepend(writeRfh2(reasonFolders(next), next.labels, OWN_CODING), FORMAT.rfh2, next);
  const withDlh = (next: Content): Content =>
    prepend(writeDlh(dlh, next.labels, OWN_CODING), FORMAT.dlh, next);
  const putOf = ({ labels, data }: Content): Put => ({
    destination: { kind: 'queue', name: move.target },
    md: { ...asWhole(raw.md), ...labelFields(labels), BackoutCount: 0 },
    data,
    keepContext: true,
  });
  const inFull = (next: Content): Put =>
    putOf(move.isBackoutQueue ? withReason(next) : withDlh(withReason(next)));

  // MQ leaves a DLH out of a segment's offsets, but not an RFH2.
  if (isPartOfMessage(raw.md)) {
    yield putOf(move.isBackoutQueue ? original : withDlh(original));
    return;
  }
  yield inFull(original);
  yield putOf(withDlh(original));
  yield inFull({ ...original, labels: { ...original.labels, format: FORMAT.none } });
}

/** The reason may quote a message, or be cut inside a character. Neither must keep a dead letter from its queue. */
function textOf({ message }: Fault): string {
  return message.slice(0, MAX_TEXT_LENGTH).replace(NOT_IN_FOLDERS, '\ufffd');
}
