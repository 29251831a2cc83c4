import type { Address, ResolvedNames } from '../../../message/message';
import { isBlankId } from '../../codec/blanks';
import { MQC } from '../../constants';
import {
  MqError,
  type CommandRequest,
  type GetRequest,
  type MqFailure,
  type Put,
  type PutOptions,
  type PutResult,
  type RawMessage,
  type Subscribed,
  type SubscriptionRequest,
} from '../../session';
import { expectOk, hasReason, type ConnectOptions, type Verbs } from '../drivers/verbs';
import type { Operations } from '../protocol';
import { Commands } from './commands';
import { Input } from './input';
import { Reader } from './reader';
import { Writer } from './writer';

/** After these, nothing is left of the unit of work. */
const WORK_LOST = [MQC.MQRC_BACKED_OUT, MQC.MQRC_CONNECTION_BROKEN];
/** The flow works on one part of a batch while MQ gives the next. */
const PART = 30;
/** Confirming takes a round trip too. */
const LEAST_TO_PIPELINE = 3;

/**
 * One connection and its unit of work, over either driver. A message that was got is either
 * returned or backed out, so a commit never consumes one that the caller has not seen.
 */
export class Connection implements Operations {
  private readonly input: Input;
  private readonly reader: Reader;
  private readonly writer: Writer;
  private readonly commands: Commands;
  private hasPuts = false;

  constructor(
    private readonly verbs: Verbs,
    private readonly sendPart: (messages: RawMessage[]) => void,
  ) {
    this.input = new Input(verbs);
    this.reader = new Reader(verbs);
    this.writer = new Writer(verbs);
    this.commands = new Commands(verbs);
  }

  connect(options: ConnectOptions): string {
    expectOk('MQCONNX', this.verbs.connect(options));
    const isGroup = options.queueManager.startsWith('*');
    return isGroup ? this.inquireName() : options.queueManager;
  }

  openQueue(name: string, exclusive: boolean): void {
    this.input.openQueue(name, exclusive);
  }

  subscribe(request: SubscriptionRequest): Subscribed {
    return this.input.subscribe(request);
  }

  closeInput(): void {
    this.input.close();
  }

  removeSubscription(name: string): boolean {
    return this.input.removeSubscription(name);
  }

  backoutQueue(): string {
    return this.input.backoutQueue();
  }

  depth(queue: string): number | undefined {
    return this.input.depth(queue);
  }

  get({ count, bytes, waitMs }: GetRequest, inParts: boolean): RawMessage[] {
    const unsent: RawMessage[] = [];
    let [got, size] = [0, 0];
    try {
      for (; got < count && size < bytes; got++) {
        if (inParts && unsent.length === PART) this.sendPart(unsent.splice(0));
        const message = this.reader.get(this.input.handle, got === 0 ? waitMs : 0);
        if (!message) break;
        unsent.push(message);
        size += message.data.length;
      }
    } catch (error) {
      this.failureThatKeepsWork(error);
      // Otherwise the batch ends early, and the next get meets the failure if it lasts.
      if (got === 0) throw error;
    }
    return unsent;
  }

  getById(msgIds: Buffer[]): RawMessage[] {
    const { handle } = this.input;
    const possible = msgIds.filter((id) => id.length === MQC.MQ_MSG_ID_LENGTH && !isBlankId(id));
    const found: RawMessage[] = [];
    try {
      for (const id of possible) {
        const message = this.reader.get(handle, 0, { msgId: id });
        if (message) found.push(message);
      }
    } catch (error) {
      this.failureThatKeepsWork(error);
      // A short list would say that the other messages are gone.
      if (found.length > 0) this.back();
      throw error;
    }
    return found;
  }

  tryOutput(destination: Address): ResolvedNames {
    return this.writer.tryOutput(destination);
  }

  put(batch: Put[], { commit, pipeline = false }: PutOptions): PutResult {
    let result = this.putEach(batch, pipeline && batch.length >= LEAST_TO_PIPELINE);
    if (!this.writer.confirm()) {
      // MQ does not say which put failed, so the batch is made again with an answer to each.
      this.back();
      result = this.putEach(batch, false);
    }
    // With nothing put, a commit could only consume the message that was to be moved.
    if (commit && (this.hasPuts || !result.failure)) this.commit();
    return result;
  }

  commit(): void {
    this.hasPuts = false;
    expectOk('MQCMIT', this.verbs.commit());
  }

  back(): void {
    this.hasPuts = false;
    expectOk('MQBACK', this.verbs.back());
  }

  sendCommand(request: CommandRequest): void {
    this.commands.send(request);
  }

  commandReplies(waitMs: number): RawMessage[] {
    return this.commands.receive(waitMs);
  }

  /** MQDISC commits, so it is not reached unless the backout worked. */
  disconnect(): void {
    this.back();
    expectOk('MQDISC', this.verbs.disconnect());
  }

  private putEach(batch: Put[], pipelined: boolean): PutResult {
    const result: PutResult = { done: 0, resolved: [] };
    try {
      for (const message of batch) {
        result.resolved.push(this.writer.put(message, pipelined));
        this.hasPuts = true;
        result.done++;
      }
    } catch (error) {
      result.failure = this.failureThatKeepsWork(error);
    }
    return result;
  }

  /** Throws the error again, unless it is a refusal that left the unit of work as it was. */
  private failureThatKeepsWork(error: unknown): MqFailure {
    if (!(error instanceof MqError)) throw error;
    const { verb, mqcc, mqrc } = error;
    if (!hasReason(error, ...WORK_LOST)) return { verb, mqcc, mqrc };
    // MQ takes no more work until its own backout has been confirmed by ours.
    this.hasPuts = false;
    this.verbs.back();
    throw error;
  }

  /** Blank without the `inq` authority, which is no reason to refuse the connection. */
  private inquireName(): string {
    const opened = this.verbs.open({
      type: MQC.MQOT_Q_MGR,
      name: '',
      queueManager: '',
      options: MQC.MQOO_INQUIRE,
    });
    if (opened.mqcc !== MQC.MQCC_OK) return '';
    const name = this.verbs.inquire(opened.value, MQC.MQCA_Q_MGR_NAME);
    this.verbs.close(opened.value, MQC.MQCO_NONE);
    return name.mqcc === MQC.MQCC_OK ? name.value : '';
  }
}
