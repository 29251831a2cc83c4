import { MIB } from '../../../../common/sizes';
import { isSegment } from '../../../../message/group';
import type { Descriptor } from '../../../../message/message';
import { MQC } from '../../constants';
import { hasReason } from '../../reasons';
import { DYNAMIC_NAME, requestIdOf, startsWith } from '../../request/ids';
import { MqError, type IdMatch, type Reply, type ReplyQueueName } from '../../session';
import { refusal, type GetOptions, type Handle, type Verbs } from '../drivers/verbs';
import { openQueue } from './inputs';
import { Reader } from './reader';

const WITHOUT_DATA = MQC.MQGMO_FAIL_IF_QUIESCING | MQC.MQGMO_ACCEPT_TRUNCATED_MSG;
/** The marks let each batch start from the front. A cursor alone would miss a reply that is committed behind it. */
const BROWSE_NEW = MQC.MQGMO_NO_SYNCPOINT | MQC.MQGMO_UNMARKED_BROWSE_MSG | MQC.MQGMO_MARK_BROWSE_HANDLE;
/** The count includes the replies to others that are only browsed. */
const BATCH = { count: 100, bytes: 4 * MIB };
const NO_BUFFER = Buffer.alloc(0);

/**
 * Gets replies. MQ can match a whole id but not its start, so a shared queue is browsed: each message once,
 * however many requests wait.
 */
export class Replies {
  #queue: { handle: Handle; isDynamic: boolean } | undefined;
  readonly #reader: Reader;
  readonly #verbs: Verbs;

  constructor(verbs: Verbs) {
    this.#verbs = verbs;
    this.#reader = new Reader(verbs);
  }

  open(name: string, mayBeShared: boolean): ReplyQueueName {
    this.close();
    const use = MQC.MQOO_INPUT_SHARED | (mayBeShared ? MQC.MQOO_BROWSE : 0);
    const opened = openQueue(this.#verbs, name, use, DYNAMIC_NAME);
    const isDynamic = opened.name !== name;
    this.#queue = { handle: opened.value, isDynamic };
    return { name: opened.name, isDynamic };
  }

  get(prefix: Buffer, waitMs: number): Reply[] {
    const replies: Reply[] = [];
    for (let [count, bytes] = [0, 0]; count < BATCH.count && bytes < BATCH.bytes; count++) {
      const wait = count === 0 ? waitMs : 0;
      let reply: Reply | undefined;
      if (this.#queue?.isDynamic) {
        reply = this.#take({}, wait);
        if (!reply) break;
      } else {
        const step = count === 0 ? MQC.MQGMO_BROWSE_FIRST : MQC.MQGMO_BROWSE_NEXT;
        const md = this.#withoutData({ options: BROWSE_NEW | step, waitMs: wait });
        if (!md) break;
        const id = requestIdOf(md);
        if (id && startsWith(id, prefix)) reply = this.#take(matchOf(md), 0);
      }
      if (reply) replies.push(reply);
      bytes += reply?.data.length ?? 0;
    }
    return replies;
  }

  discard(messages: IdMatch[]): number {
    return messages.filter((match) => this.#drop(match)).length;
  }

  /** A permanent dynamic queue would outlast the connection. A failure leaves it, and harms nothing else. */
  close(): void {
    const queue = this.#queue;
    this.#queue = undefined;
    if (queue) this.#verbs.close(queue.handle, queue.isDynamic ? MQC.MQCO_DELETE_PURGE : MQC.MQCO_NONE);
  }

  get #handle(): Handle {
    if (!this.#queue) throw refusal('MQGET', MQC.MQRC_HOBJ_ERROR);
    return this.#queue.handle;
  }

  #take(match: IdMatch, waitMs: number): Reply | undefined {
    try {
      return this.#reader.get(this.#handle, waitMs, match);
    } catch (error) {
      if (!hasReason(error, MQC.MQRC_DATA_LENGTH_ERROR)) throw error;
      // Left on the queue, it would block the replies behind it.
      const md = this.#drop(match);
      return md && { md, data: NO_BUFFER, isTooLarge: true };
    }
  }

  #drop(match: IdMatch): Descriptor | undefined {
    return this.#withoutData({ ...match, options: MQC.MQGMO_SYNCPOINT, waitMs: 0 });
  }

  #withoutData(get: GetOptions): Descriptor | undefined {
    const options = get.options | WITHOUT_DATA | (get.waitMs > 0 ? MQC.MQGMO_WAIT : 0);
    const { mqcc, mqrc, value } = this.#verbs.get(this.#handle, { ...get, options }, NO_BUFFER);
    if (mqrc === MQC.MQRC_NO_MSG_AVAILABLE) return undefined;
    if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQGET', mqcc, mqrc);
    return value.md;
  }
}

/** A report has the CorrelId of the reply. The segments of one reply can differ in their MsgId. */
function matchOf(md: Descriptor): IdMatch {
  return { correlId: md.CorrelId, ...(isSegment(md) ? { groupId: md.GroupId } : { msgId: md.MsgId }) };
}
