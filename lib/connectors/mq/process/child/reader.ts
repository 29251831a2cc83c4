import { MAX_MESSAGE_BYTES, MIB } from '../../../../common/sizes';
import type { Descriptor } from '../../../../message/message';
import { MQC } from '../../constants';
import { MqError, type BrowsedMessage, type BrowseRequest, type RawMessage } from '../../session';
import { refusal, type GetOptions, type Handle, type Verbs } from '../drivers/verbs';

const ANY_GET = MQC.MQGMO_FAIL_IF_QUIESCING | MQC.MQGMO_PROPERTIES_FORCE_MQRFH2;
const GET = ANY_GET | MQC.MQGMO_SYNCPOINT;
const BROWSE = ANY_GET | MQC.MQGMO_NO_SYNCPOINT;
/** MQ can refuse a buffer above its message limit, and no queue manager's limit is lower than this. */
const FIRST_BUFFER_BYTES = 32 * 1024;
/** A larger message gets a buffer of its own, so that its memory can be freed. */
const MAX_KEPT_BUFFER_BYTES = 4 * MIB;
const NO_BUFFER = Buffer.alloc(0);
const NO_MESSAGE: number[] = [MQC.MQRC_NO_MSG_AVAILABLE, MQC.MQRC_NO_MSG_UNDER_CURSOR];

/** `options` are added to the reader's own. */
type Match = Partial<Omit<GetOptions, 'waitMs'>>;

const NO_MATCH: Match = {};

/** Gets whole messages of any size, one at a time: reassembled and under syncpoint, unless given other options. */
export class Reader {
  #buffer = Buffer.allocUnsafeSlow(FIRST_BUFFER_BYTES);
  readonly #verbs: Verbs;
  #options: number;
  /** Of the last message that was read, before any cut. */
  #lastLength = 0;

  constructor(verbs: Verbs, options: number = GET | MQC.MQGMO_COMPLETE_MSG) {
    this.#verbs = verbs;
    this.#options = options;
  }

  /** Undefined if no message came. */
  get(handle: Handle, waitMs: number, match?: Match): RawMessage | undefined {
    return this.#read(handle, waitMs, match, 0, Infinity);
  }

  /** The message that the handle last browsed. Undefined if it has gone. */
  getUnderCursor(handle: Handle, segments: boolean): RawMessage | undefined {
    const match = { options: MQC.MQGMO_MSG_UNDER_CURSOR };
    return this.#read(handle, 0, match, segments ? MQC.MQGMO_COMPLETE_MSG : 0, Infinity);
  }

  /** The first message, or the one after the handle's cursor. Undefined if none came. */
  browseMessage(handle: Handle, request: BrowseRequest): BrowsedMessage | undefined {
    const { fromFront, waitMs = 0, maxLength = Infinity, segments, msgId, correlId, groupId } = request;
    const options = BROWSE | (fromFront ? MQC.MQGMO_BROWSE_FIRST : MQC.MQGMO_BROWSE_NEXT);
    const without = MQC.MQGMO_SYNCPOINT | (segments ? MQC.MQGMO_COMPLETE_MSG : 0);
    const found = this.#read(handle, waitMs, { options, msgId, correlId, groupId }, without, maxLength);
    return found && { md: found.md, data: found.data, length: this.#lastLength };
  }

  /** `without` are those of the reader's own options that are left out. */
  #read(
    handle: Handle,
    waitMs: number,
    match: Match | undefined,
    without: number,
    maxLength: number,
  ): RawMessage | undefined {
    const { msgId, correlId, groupId, sequence } = match ?? NO_MATCH;
    let buffer = this.#buffer;
    let own = this.#options;
    let wait = waitMs > 0 ? MQC.MQGMO_WAIT : 0;
    for (;;) {
      const cuts = buffer.length >= maxLength;
      const room = cuts ? buffer.subarray(0, maxLength) : buffer;
      const options =
        (own & ~without) | wait | (match?.options ?? 0) | (cuts ? MQC.MQGMO_ACCEPT_TRUNCATED_MSG : 0);
      const { mqcc, mqrc, value } = this.#verbs.get(
        handle,
        { options, waitMs, msgId, correlId, groupId, sequence },
        room,
      );
      if (mqrc === MQC.MQRC_OPTIONS_ERROR && options & MQC.MQGMO_COMPLETE_MSG) {
        // A queue manager without segmentation, as on z/OS, refuses the option.
        own &= ~MQC.MQGMO_COMPLETE_MSG;
        continue;
      }
      if (mqrc !== MQC.MQRC_OPTIONS_ERROR) this.#options = own;
      if (NO_MESSAGE.includes(mqrc)) return undefined;
      if (mqrc === MQC.MQRC_TRUNCATED_MSG_FAILED && value.length > room.length) {
        const needed = Math.min(value.length, maxLength);
        // Segments can add up to more than any channel carries.
        if (needed > MAX_MESSAGE_BYTES) throw refusal('MQGET', MQC.MQRC_DATA_LENGTH_ERROR);
        // Neither the message nor the cursor has moved, and the next get may return a different one.
        buffer = Buffer.allocUnsafeSlow(needed);
        wait = 0;
        continue;
      }
      // With any other warning the message has been got, and must be returned.
      if (mqcc === MQC.MQCC_FAILED || mqrc === MQC.MQRC_TRUNCATED_MSG_FAILED)
        throw new MqError('MQGET', mqcc, mqrc);
      const { md, length } = value;
      this.#lastLength = length;
      if (buffer.length > MAX_KEPT_BUFFER_BYTES) return { md, data: room.subarray(0, length) };
      this.#buffer = buffer;
      const data = Buffer.allocUnsafe(Math.min(length, room.length));
      room.copy(data);
      return { md, data };
    }
  }

  /** Up to `count` descriptors in physical order, from the front or from the handle's browse cursor. */
  browse(handle: Handle, count: number, fromFront: boolean, match: Match): Descriptor[] {
    const found: Descriptor[] = [];
    while (found.length < count) {
      const step = fromFront && found.length === 0 ? MQC.MQGMO_BROWSE_FIRST : MQC.MQGMO_BROWSE_NEXT;
      const { mqcc, mqrc, value } = this.#verbs.get(
        handle,
        { ...match, options: BROWSE | step | MQC.MQGMO_ACCEPT_TRUNCATED_MSG, waitMs: 0 },
        NO_BUFFER,
      );
      if (mqrc === MQC.MQRC_NO_MSG_AVAILABLE) break;
      if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQGET', mqcc, mqrc);
      found.push(value.md);
    }
    return found;
  }

  /** Gets the message with this MsgId under syncpoint, without its data. False if there is none. */
  discard(handle: Handle, msgId: Buffer): boolean {
    const options = GET | MQC.MQGMO_ACCEPT_TRUNCATED_MSG;
    const { mqcc, mqrc } = this.#verbs.get(handle, { options, waitMs: 0, msgId }, NO_BUFFER);
    if (mqrc === MQC.MQRC_NO_MSG_AVAILABLE) return false;
    if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQGET', mqcc, mqrc);
    return true;
  }

  /** A get with no buffer returns the descriptor and leaves the message. Only an empty message `isTaken`. */
  peek(handle: Handle): { md: Descriptor; isTaken: boolean } | undefined {
    const { mqcc, mqrc, value } = this.#verbs.get(handle, { options: GET, waitMs: 0 }, NO_BUFFER);
    if (mqrc === MQC.MQRC_NO_MSG_AVAILABLE) return undefined;
    if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQGET', mqcc, mqrc);
    return { md: value.md, isTaken: mqrc !== MQC.MQRC_TRUNCATED_MSG_FAILED };
  }
}
