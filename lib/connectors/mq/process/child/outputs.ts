import { LRUCache } from 'lru-cache';
import { MAX_MESSAGE_BYTES } from '../../../../common/sizes';
import type { Bind } from '../../../../config/schemas/queue-routing';
import { isInGroup, isSegment, MSG_FLAGS } from '../../../../message/group';
import type { Address, ResolvedNames } from '../../../../message/message';
import { completeDescriptor, isBlankId, isValidDescriptor } from '../../codec/mqmd';
import { wholeDataOf } from '../../codec/put-data';
import { fitsField } from '../../codec/text';
import { MQC } from '../../constants';
import { hasReason } from '../../reasons';
import { MqError, type Put } from '../../session';
import { expectOk, refusal, type Handle, type Opening, type OpenOptions, type Verbs } from '../drivers/verbs';
import type { Binding } from '../protocol';

/** A queue manager allows a connection 256 handles by default. */
export const MAX_OUTPUT_HANDLES = 64;
const MAX_CONTEXT_REFUSALS = 1000;
const MAX_UNOPENED_TOPICS = 1000;
/** A cluster gives its instances out in turn, so one of several opens gets the one that is wanted. */
const OPENS_TO_REBIND = 8;

const PUT = MQC.MQPMO_SYNCPOINT | MQC.MQPMO_FAIL_IF_QUIESCING;
const BINDS: Readonly<Record<Bind, number>> = {
  asQueue: MQC.MQOO_BIND_AS_Q_DEF,
  onOpen: MQC.MQOO_BIND_ON_OPEN,
  notFixed: MQC.MQOO_BIND_NOT_FIXED,
};
const STALE_HANDLE: number[] = [MQC.MQRC_HOBJ_ERROR, MQC.MQRC_OBJECT_CHANGED, MQC.MQRC_Q_DELETED];

/** MQ does not segment a message with properties, and z/OS segments none. */
const WILL_NOT_SEGMENT = [
  MQC.MQRC_SEGMENTATION_NOT_ALLOWED,
  MQC.MQRC_SEGMENTS_NOT_SUPPORTED,
  MQC.MQRC_MSG_FLAGS_ERROR,
];

interface Output {
  handle: Handle;
  binding: Binding;
  /** False for a cluster queue whose instance is chosen at each put, which only a synchronous put reports. */
  isFixed: boolean;
  /** From the latest synchronous put. */
  resolved?: ResolvedNames;
  /** The number of its latest put. */
  lastPut: number;
}

/** Where MQ sent a put to a queue, and its MsgId there. */
interface Placed {
  resolved: ResolvedNames | undefined;
  msgId: Buffer;
}

/** Puts messages under syncpoint, keeping the latest destinations open. */
export class Outputs {
  readonly #outputs = new LRUCache<string, Output>({
    max: MAX_OUTPUT_HANDLES,
    // A failure is ignored: the handle is not used again, and its puts stay in the unit of work.
    dispose: ({ handle }) => this.#verbs.close(handle, MQC.MQCO_NONE),
  });
  /** Where the user lacks the `setall` authority. Each refusal is written to the queue manager's log. */
  readonly #contextRefusals = new LRUCache<string, true>({ max: MAX_CONTEXT_REFUSALS });
  /** The number of the latest put to each topic that has no handle. */
  readonly #unopenedTopics = new LRUCache<string, number>({ max: MAX_UNOPENED_TOPICS });
  #puts = 0;
  #unconfirmed = 0;
  /** False once MQSTAT has miscounted puts, as it may for those that MQ made synchronous after all. */
  #canConfirm = true;
  readonly #verbs: Verbs;

  constructor(verbs: Verbs) {
    this.#verbs = verbs;
  }

  /** Undefined for a topic. A `pipelined` put can fail silently: `confirm` before a commit. */
  put(put: Put, pipelined: boolean): Placed | undefined {
    try {
      return this.#putWithContext(put, pipelined);
    } catch (error) {
      const { MsgFlags = 0 } = put.md;
      if (!(MsgFlags & MSG_FLAGS.segmentationAllowed) || !hasReason(error, ...WILL_NOT_SEGMENT)) throw error;
      // The flag only permits, so the message loses nothing with it.
      const md = { ...put.md, MsgFlags: MsgFlags & ~MSG_FLAGS.segmentationAllowed };
      return this.#putWithContext({ ...put, md }, pipelined);
    }
  }

  #putWithContext(put: Put, pipelined: boolean): Placed | undefined {
    if (!put.keepContext) return this.#put(put, pipelined, false);
    const { kind, name, queueManager = '' } = put.destination;
    const key = JSON.stringify([kind, name, queueManager]);
    try {
      if (!this.#contextRefusals.get(key)) return this.#put(put, pipelined, true);
    } catch (error) {
      if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) throw error;
      this.#contextRefusals.set(key, true);
    }
    return this.#put(put, pipelined, false);
  }

  #put(put: Put, pipelined: boolean, keepContext: boolean): Placed | undefined {
    const { destination, retain = false } = put;
    const data = wholeDataOf(put);
    const md = completeDescriptor(put.md);
    // All of a group must reach the same instance of a cluster queue.
    const bind = isInGroup(md) || isSegment(md) ? 'onOpen' : (put.bind ?? 'asQueue');
    if (!isValidDescriptor(md)) throw refusal('MQPUT', MQC.MQRC_MD_ERROR);
    if (data.length > MAX_MESSAGE_BYTES) throw refusal('MQPUT', MQC.MQRC_MSG_TOO_BIG_FOR_Q_MGR);

    const { kind, name } = destination;
    const opening = (keepContext ? MQC.MQOO_SET_ALL_CONTEXT : 0) | (kind === 'queue' ? BINDS[bind] : 0);
    const key = keyOf(destination, opening);
    let options = PUT;
    if (isBlankId(md.MsgId)) options |= MQC.MQPMO_NEW_MSG_ID;
    if (retain && kind === 'topic') options |= MQC.MQPMO_RETAIN;
    if (keepContext) options |= MQC.MQPMO_SET_ALL_CONTEXT;

    this.#puts++;
    let output = this.#outputs.get(key);
    if (!output && kind === 'topic' && !this.#isWorthOpening(key)) {
      checkNames(destination);
      const { mqcc, mqrc } = this.#verbs.publish(name, options | MQC.MQPMO_SYNC_RESPONSE, md, data);
      if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQPUT1', mqcc, mqrc);
      this.#unopenedTopics.set(key, this.#puts);
      return undefined;
    }
    output ??= this.#openOutput(key, destination, opening);
    output.lastPut = this.#puts;

    // The response is always stated, or a destination with DEFPRESP(ASYNC) would hide a failed put.
    const isSynchronous = !pipelined || !this.#canConfirm || !output.isFixed || !output.resolved;
    options |= isSynchronous ? MQC.MQPMO_SYNC_RESPONSE : MQC.MQPMO_ASYNC_RESPONSE;

    const { mqcc, mqrc, resolved, msgId } = this.#verbs.put(output.handle, options, md, data);
    if (STALE_HANDLE.includes(mqrc)) this.#outputs.delete(key);
    // With a warning, the message has been put.
    if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQPUT', mqcc, mqrc);
    if (!isSynchronous) this.#unconfirmed++;
    else output.resolved = resolved;
    return kind === 'queue' ? { resolved: output.resolved, msgId } : undefined;
  }

  /**
   * True if MQSTAT counts every asynchronous put as accepted. That none failed would not be enough: a
   * quiescing channel has been known to drop one uncounted (IBM's APAR IT22401).
   */
  confirm(): boolean {
    const unconfirmed = this.#unconfirmed;
    if (unconfirmed === 0) return true;
    this.#unconfirmed = 0;
    const { mqcc, value } = this.#verbs.status();
    this.#canConfirm = mqcc === MQC.MQCC_OK && value.taken + value.failed === unconfirmed;
    return this.#canConfirm && value.failed === 0;
  }

  closeAt(queueManager: string): void {
    for (const [key, output] of [...this.#outputs.entries()])
      if (output.binding.destination.queueManager === queueManager) this.#outputs.delete(key);
  }

  /** Of the open queues for which MQ chose a queue manager at the open. */
  bindings(): Binding[] {
    return [...this.#outputs.values()]
      .filter(({ isFixed, binding }) => isFixed && binding.destination.kind === 'queue')
      .map(({ binding }) => binding);
  }

  /** Opens the queue as another connection had it. False if MQ keeps choosing another instance. */
  rebind({ destination, opening, queueManager }: Binding): boolean {
    const key = keyOf(destination, opening);
    for (let opens = 0; opens < OPENS_TO_REBIND; opens++) {
      if (this.#openOutput(key, destination, opening).binding.queueManager === queueManager) return true;
      this.#outputs.delete(key);
    }
    return false;
  }

  tryOutput(destination: Address): ResolvedNames {
    const { value, resolved } = this.#open(destination, 0);
    this.#verbs.close(value, MQC.MQCO_NONE);
    return resolved;
  }

  /**
   * Whether a topic should get a handle. When all are taken, it gets that of a destination with no put since
   * its own last one. Otherwise topics that come in turn would each close the handle that is needed next.
   */
  #isWorthOpening(key: string): boolean {
    if (this.#outputs.size < MAX_OUTPUT_HANDLES) return true;
    const [idlest] = this.#outputs.rvalues();
    return (this.#unopenedTopics.get(key) ?? 0) > (idlest?.lastPut ?? 0);
  }

  #openOutput(key: string, destination: Address, opening: number): Output {
    const { value, resolved } = this.#open(destination, opening);
    const isFixed = destination.kind === 'topic' || resolved.queueManager !== '';
    const binding = { destination, opening, queueManager: resolved.queueManager };
    const output = { handle: value, binding, isFixed, lastPut: this.#puts };
    this.#outputs.set(key, output);
    return output;
  }

  #open(destination: Address, opening: number): Opening {
    checkNames(destination);
    // Before the open, so that the limit is never passed.
    if (this.#outputs.size === MAX_OUTPUT_HANDLES) this.#outputs.pop();
    return expectOk('MQOPEN', this.#verbs.open(openingOf(destination, opening)));
  }
}

const keyOf = ({ kind, name, queueManager = '' }: Address, opening: number): string =>
  JSON.stringify([kind, name, queueManager, opening]);

export function openingOf({ kind, name, queueManager = '' }: Address, options: number): OpenOptions {
  const type = kind === 'topic' ? MQC.MQOT_TOPIC : MQC.MQOT_Q;
  return { type, name, queueManager, options: MQC.MQOO_OUTPUT | MQC.MQOO_FAIL_IF_QUIESCING | options };
}

/** The binding would throw for a name that is too long. */
function checkNames({ kind, name, queueManager = '' }: Address): void {
  const isTopic = kind === 'topic';
  if (!fitsField(name, isTopic ? MQC.MQ_TOPIC_STR_LENGTH : MQC.MQ_OBJECT_NAME_LENGTH)) {
    throw refusal('MQOPEN', isTopic ? MQC.MQRC_TOPIC_STRING_ERROR : MQC.MQRC_UNKNOWN_OBJECT_NAME);
  }
  if (!fitsField(queueManager, MQC.MQ_OBJECT_NAME_LENGTH))
    throw refusal('MQOPEN', MQC.MQRC_UNKNOWN_REMOTE_Q_MGR);
}
