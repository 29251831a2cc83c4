import { MIB } from '../../../basics/sizes';
import { MQC } from '../../constants';
import { MqError, type RawMessage } from '../../session';
import type { GetOptions, Handle, Verbs } from '../drivers/verbs';

const GET = MQC.MQGMO_SYNCPOINT | MQC.MQGMO_FAIL_IF_QUIESCING | MQC.MQGMO_PROPERTIES_FORCE_MQRFH2;
/** MQ can refuse a buffer above its message limit, and no queue manager's limit is lower than this. */
const FIRST_BUFFER_BYTES = 32 * 1024;
/** A larger message gets a buffer of its own, so that one of them does not pin memory for good. */
const MAX_KEPT_BUFFER_BYTES = 4 * MIB;

/** Gets whole messages of any size, one at a time: under syncpoint, unless given other options. */
export class Reader {
  private buffer = Buffer.allocUnsafeSlow(FIRST_BUFFER_BYTES);

  constructor(
    private readonly verbs: Verbs,
    private readonly options: number = GET,
  ) {}

  /** Undefined if no message came. */
  get(
    handle: Handle,
    waitMs: number,
    match?: Pick<GetOptions, 'msgId' | 'correlId'>,
  ): RawMessage | undefined {
    let { buffer } = this;
    let options = waitMs > 0 ? this.options | MQC.MQGMO_WAIT : this.options;
    for (;;) {
      const { mqcc, mqrc, value } = this.verbs.get(handle, { options, waitMs, ...match }, buffer);
      if (mqrc === MQC.MQRC_NO_MSG_AVAILABLE) return undefined;
      if (mqrc === MQC.MQRC_TRUNCATED_MSG_FAILED && value.length > buffer.length) {
        // The message stayed on the queue, where another may yet overtake it.
        buffer = Buffer.allocUnsafeSlow(value.length);
        options = this.options;
        continue;
      }
      // With any other warning the message has been taken, and must be passed on.
      if (mqcc === MQC.MQCC_FAILED || mqrc === MQC.MQRC_TRUNCATED_MSG_FAILED)
        throw new MqError('MQGET', mqcc, mqrc);
      const data = buffer.subarray(0, value.length);
      if (buffer.length > MAX_KEPT_BUFFER_BYTES) return { md: value.md, data };
      this.buffer = buffer;
      return { md: value.md, data: Buffer.from(data) };
    }
  }
}
