// One connection of an MQ process.
import type { Address, Descriptor, ResolvedNames } from '../../../../message/message';
import { isBlankId } from '../../codec/mqmd';
import { MQC } from '../../constants';
import { jmsIdOf } from '../../convert/descriptor';
import { hasReason } from '../../reasons';
import {
  MqError,
  type BrowsedMessage,
  type BrowseRequest,
  type CommandRequest,
  type GetRequest,
  type IdMatch,
  type InputHandle,
  type MessageId,
  type MqFailure,
  type Put,
  type PutOptions,
  type PutResult,
  type RawMessage,
  type Reply,
  type ReplyQueueName,
  type Subscribed,
  type SubscriptionRequest,
} from '../../session';
import { expectOk, refusal, type ConnectOptions, type Verbs } from '../drivers/verbs';
import type { Binding, Holds, OpenInputs, Operations } from '../protocol';
import { attributesOf } from './attributes';
import { browseBatch, getBatch, isUsableId } from './batch';
import { Commands } from './commands';
import { Inputs } from './inputs';
import { Outputs } from './outputs';
import { Prober } from './prober';
import { Reader } from './reader';
import { Replies } from './replies';

/** After these reasons, the unit of work is lost. */
const WORK_LOST = [MQC.MQRC_BACKED_OUT, MQC.MQRC_CONNECTION_BROKEN, MQC.MQRC_UOW_CANCELED];
/** Messages in one part of a batch. The flow works on one part while MQ delivers the next. */
const PART_SIZE = 30;
/** Smaller batches gain nothing from pipelining, since confirming takes a round trip too. */
const MIN_BATCH_TO_PIPELINE = 3;

/**
 * One connection and its unit of work, over either driver. A message that was got is either
 * returned or backed out, so a commit never consumes one that the caller has not seen.
 */
export class Connection implements Operations {
  isOpen = false;
  readonly #inputs: Inputs;
  readonly #reader: Reader;
  readonly #outputs: Outputs;
  readonly #commands: Commands;
  readonly #prober: Prober;
  readonly #replies: Replies;
  #hasGets = false;
  #hasPuts = false;
  /** The latest call was a browse, which the next may continue. */
  #isBrowsing = false;
  #hasReplyQueue = false;
  readonly #verbs: Verbs;
  readonly #onPart: (part: RawMessage[]) => void;

  constructor(verbs: Verbs, onPart: (part: RawMessage[]) => void) {
    this.#verbs = verbs;
    this.#onPart = onPart;
    this.#inputs = new Inputs(verbs);
    this.#reader = new Reader(verbs);
    this.#outputs = new Outputs(verbs);
    this.#commands = new Commands(verbs);
    this.#prober = new Prober(verbs);
    this.#replies = new Replies(verbs);
  }

  get holds(): Holds {
    if (this.#hasReplyQueue || !this.#inputs.canReopen) return 'handles';
    return this.#hasGets || this.#hasPuts || this.#isBrowsing ? 'work' : 'nothing';
  }

  run(name: keyof Operations, args: unknown[]): unknown {
    if (!this.isOpen && name !== 'connect') throw refusal('MQDISC', MQC.MQRC_CONNECTION_BROKEN);
    this.#isBrowsing = name === 'browse' || name === 'browseMessages';
    this.#hasReplyQueue ||= name === 'openReplyQueue' || name === 'sendCommand';
    return Reflect.apply((this as Operations)[name], this, args);
  }

  connect(options: ConnectOptions): string {
    const outcome = this.#verbs.connect(options);
    this.isOpen = outcome.mqcc !== MQC.MQCC_FAILED;
    expectOk('MQCONNX', outcome);
    const isGroup = options.queueManager.startsWith('*');
    return isGroup ? this.#inquireName() : options.queueManager;
  }

  openQueue(name: string, exclusive: boolean, browses = false, selector?: string): InputHandle {
    return this.#inputs.openQueue(name, exclusive, browses, selector);
  }

  openToBrowse(name: string, selector?: string): InputHandle {
    return this.#inputs.openToBrowse(name, selector);
  }

  subscribe(request: SubscriptionRequest): Subscribed {
    return this.#inputs.subscribe(request);
  }

  closeInput(input: InputHandle): void {
    this.#inputs.close(input);
  }

  removeSubscription(name: string): boolean {
    return this.#inputs.removeSubscription(name);
  }

  backoutQueue(input: InputHandle): string {
    return this.#inputs.backoutQueue(input);
  }

  queueName(input: InputHandle): string {
    return this.#inputs.find(input).base ?? this.#inputs.inquire(input, MQC.MQCA_Q_NAME);
  }

  depth(queue: InputHandle | string): number | undefined {
    const depth = this.#inputs.inquire(queue, MQC.MQIA_CURRENT_Q_DEPTH);
    return depth === '' ? undefined : Number(depth);
  }

  attributes(queue: string, selectors: number[]): string[] {
    return attributesOf(this.#verbs, queue, selectors);
  }

  get(input: InputHandle, request: GetRequest, inParts: boolean): RawMessage[] {
    const { queue } = this.#inputs.find(input);
    const unsent: RawMessage[] = [];
    let got = 0;
    try {
      for (const message of getBatch(this.#reader, queue, request)) {
        unsent.push(message);
        if (++got < request.count && inParts && unsent.length === PART_SIZE) this.#onPart(unsent.splice(0));
      }
    } catch (error) {
      this.#failureThatKeepsWork(error);
      // Otherwise the batch ends early, and the next get meets the failure if it lasts.
      if (got === 0) throw error;
    }
    this.#hasGets ||= got > 0;
    return unsent;
  }

  getById(input: InputHandle, ids: MessageId[]): RawMessage[] {
    const { queue } = this.#inputs.find(input);
    const possible = ids.filter((id) => !Buffer.isBuffer(id) || isUsableId(id));
    const found: RawMessage[] = [];
    try {
      for (const id of possible) {
        const message = this.#reader.get(queue, 0, Buffer.isBuffer(id) ? { msgId: id } : id);
        if (message) found.push(message);
      }
    } catch (error) {
      this.#failureThatKeepsWork(error);
      // A partial list would imply that the other messages are gone.
      if (found.length > 0) this.back();
      throw error;
    }
    this.#hasGets ||= found.length > 0;
    return found;
  }

  browse(input: InputHandle, count: number, fromFront: boolean, correlId?: Buffer): Descriptor[] {
    return this.#reader.browse(this.#inputs.find(input).queue, count, fromFront, { correlId });
  }

  browseMessages(input: InputHandle, request: BrowseRequest): BrowsedMessage[] {
    const { queue } = this.#inputs.find(input);
    const found: BrowsedMessage[] = [];
    try {
      for (const message of browseBatch(this.#reader, queue, request)) found.push(message);
    } catch (error) {
      this.#failureThatKeepsWork(error);
      // The cursor has passed those that were found. The next call meets the failure if it lasts.
      if (found.length === 0) throw error;
    }
    return found;
  }

  getUnderCursor(input: InputHandle, segments = false): RawMessage | undefined {
    try {
      const message = this.#reader.getUnderCursor(this.#inputs.find(input).queue, segments);
      this.#hasGets ||= message !== undefined;
      return message;
    } catch (error) {
      this.#failureThatKeepsWork(error);
      throw error;
    }
  }

  peek(input: InputHandle): Descriptor | undefined {
    if (this.#hasGets || this.#hasPuts) throw new Error('a peek could back out the unit of work');
    const first = this.#reader.peek(this.#inputs.find(input).queue);
    if (first?.isTaken) this.back();
    return first?.md;
  }

  tryOutput(destination: Address): ResolvedNames {
    return this.#outputs.tryOutput(destination);
  }

  closeOutputs(queueManager: string): void {
    this.#outputs.closeAt(queueManager);
  }

  probe(destination?: Address): void {
    this.#prober.probe(destination);
  }

  put(batch: Put[], { commit, pipeline = false }: PutOptions): PutResult {
    // Repeating a pipelined batch needs a backout, which would undo any earlier work too.
    const canPipeline = !this.#hasGets && !this.#hasPuts && batch.length >= MIN_BATCH_TO_PIPELINE;
    let result = this.#putEach(batch, pipeline && canPipeline);
    if (!this.#outputs.confirm()) {
      // MQ does not say which put failed, so the batch is repeated with synchronous puts.
      this.back();
      result = this.#putEach(batch, false);
    }
    // With nothing put, a commit could only consume the message that was to be moved.
    if (commit && (this.#hasPuts || !result.failure)) this.commit();
    return result;
  }

  replace(input: InputHandle, ids: Buffer[], batch: Put[]): 'committed' | 'missing' | MqFailure {
    const { queue } = this.#inputs.find(input);
    this.#hasGets = true;
    try {
      if (!ids.every((id) => this.#reader.discard(queue, id))) return 'missing';
    } catch (error) {
      return this.#failureThatKeepsWork(error);
    }
    const { failure } = this.#putEach(batch, false);
    if (failure) return failure;
    this.commit();
    return 'committed';
  }

  commit(): void {
    this.#hasGets = this.#hasPuts = false;
    expectOk('MQCMIT', this.#verbs.commit());
  }

  back(): void {
    this.#hasGets = this.#hasPuts = false;
    expectOk('MQBACK', this.#verbs.back());
  }

  sendCommand(request: CommandRequest): void {
    this.#commands.send(request);
  }

  commandReplies(waitMs: number): RawMessage[] {
    return this.#commands.receive(waitMs);
  }

  openReplyQueue(name: string, mayBeShared: boolean): ReplyQueueName {
    return this.#replies.open(name, mayBeShared);
  }

  getReplies(prefix: Buffer, waitMs: number): Reply[] {
    return this.#getOrBack(() => this.#replies.get(prefix, waitMs));
  }

  discardReplies(messages: IdMatch[]): number {
    return this.#getOrBack(() => this.#replies.discard(messages));
  }

  /** MQDISC commits, so it is not reached unless the backout worked, or the connection has ended without it. */
  disconnect(): OpenInputs {
    this.isOpen = false;
    const { mqcc, mqrc } = this.#verbs.back();
    if (mqrc === MQC.MQRC_CONNECTION_BROKEN || mqrc === MQC.MQRC_HCONN_ERROR) {
      // The client keeps its memory and its socket until then.
      this.#verbs.disconnect();
      throw new MqError('MQBACK', mqcc, mqrc);
    }
    // Only the end of the process can end this connection without a commit.
    if (mqcc !== MQC.MQCC_OK) throw new Error(`MQBACK failed with reason ${mqrc}`);
    this.#commands.close();
    this.#replies.close();
    expectOk('MQDISC', this.#verbs.disconnect());
    return this.#inputs.origins;
  }

  reopen(inputs: OpenInputs): void {
    this.#inputs.reopen(inputs);
  }

  bindings(): Binding[] {
    return this.#outputs.bindings();
  }

  rebind(bindings: Binding[]): boolean {
    return bindings.every((binding) => this.#outputs.rebind(binding));
  }

  #getOrBack<Result>(get: () => Result): Result {
    this.#hasGets = true;
    try {
      return get();
    } catch (error) {
      if (error instanceof MqError) this.#verbs.back();
      throw error;
    }
  }

  #putEach(batch: Put[], pipelined: boolean): PutResult {
    const result: PutResult = { done: 0, resolved: [], msgIds: [] };
    try {
      for (const message of batch) {
        const placed = this.#outputs.put(message, pipelined);
        result.resolved.push(placed?.resolved);
        result.msgIds.push(placed && !isBlankId(placed.msgId) ? jmsIdOf(placed.msgId) : undefined);
        this.#hasPuts = true;
        result.done++;
      }
    } catch (error) {
      result.failure = this.#failureThatKeepsWork(error);
    }
    return result;
  }

  /** Rethrows the error, unless it is an MQ failure that left the unit of work unchanged. */
  #failureThatKeepsWork(error: unknown): MqFailure {
    if (!(error instanceof MqError)) throw error;
    const { verb, mqcc, mqrc } = error;
    if (!hasReason(error, ...WORK_LOST)) return { verb, mqcc, mqrc };
    // After MQ has backed out by itself, it accepts no more work until we call MQBACK too.
    this.#hasGets = this.#hasPuts = false;
    this.#verbs.back();
    throw error;
  }

  /** Blank without the `inq` authority, which is no reason to refuse the connection. */
  #inquireName(): string {
    const options = MQC.MQOO_INQUIRE;
    const opened = this.#verbs.open({ type: MQC.MQOT_Q_MGR, name: '', queueManager: '', options });
    if (opened.mqcc !== MQC.MQCC_OK) return '';
    const name = this.#verbs.inquire(opened.value, MQC.MQCA_Q_MGR_NAME);
    this.#verbs.close(opened.value, MQC.MQCO_NONE);
    return name.mqcc === MQC.MQCC_OK ? name.value : '';
  }
}
