import { randomBytes } from 'node:crypto';
import { COMMAND_QUEUE, DEFAULT_MODEL_QUEUE } from '../../codec/pcf-constants';
import { MQC } from '../../constants';
import { MqError, type CommandRequest, type RawMessage } from '../../session';
import { completeDescriptor } from '../drivers/descriptor';
import { expectOk, type Opening, type Verbs } from '../drivers/verbs';
import { Reader } from './reader';

const PUT = MQC.MQPMO_NO_SYNCPOINT | MQC.MQPMO_FAIL_IF_QUIESCING | MQC.MQPMO_SYNC_RESPONSE;
const GET = MQC.MQGMO_NO_SYNCPOINT | MQC.MQGMO_FAIL_IF_QUIESCING | MQC.MQGMO_CONVERT;
const REPLY_QUEUE_NAME = 'AMLEN.MQ.*';
const MAX_BATCH = 200;
const EXPIRY_UNIT_MS = 100;

/** Talks to the command server, outside the unit of work. The reply queue ends with the connection. */
export class Commands {
  private readonly reader: Reader;
  private requests: Opening | undefined;
  private replies: Opening | undefined;
  /** Of the latest command. Late replies to an earlier one stay unread. */
  private id = Buffer.alloc(0);

  constructor(private readonly verbs: Verbs) {
    this.reader = new Reader(verbs, GET);
  }

  send({ data, coding, expiryMs }: CommandRequest): void {
    this.requests ??= this.open(COMMAND_QUEUE, MQC.MQOO_OUTPUT);
    this.replies ??= this.open(DEFAULT_MODEL_QUEUE, MQC.MQOO_INPUT_EXCLUSIVE, REPLY_QUEUE_NAME);
    this.id = randomBytes(MQC.MQ_MSG_ID_LENGTH);
    const md = completeDescriptor({
      MsgId: this.id,
      MsgType: MQC.MQMT_REQUEST,
      Format: 'MQADMIN',
      Encoding: coding.encoding,
      CodedCharSetId: coding.ccsid,
      Persistence: MQC.MQPER_NOT_PERSISTENT,
      Expiry: Math.ceil(expiryMs / EXPIRY_UNIT_MS),
      ReplyToQ: this.replies.name,
    });
    const { mqcc, mqrc } = this.verbs.put(this.requests.value, PUT, md, data);
    if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQPUT', mqcc, mqrc);
  }

  receive(waitMs: number): RawMessage[] {
    const batch: RawMessage[] = [];
    while (this.replies && batch.length < MAX_BATCH) {
      const reply = this.reader.get(this.replies.value, batch.length === 0 ? waitMs : 0, {
        correlId: this.id,
      });
      if (!reply) break;
      batch.push(reply);
    }
    return batch;
  }

  private open(name: string, use: number, dynamicName?: string): Opening {
    const options = use | MQC.MQOO_FAIL_IF_QUIESCING;
    return expectOk(
      'MQOPEN',
      this.verbs.open({ type: MQC.MQOT_Q, name, queueManager: '', options, dynamicName }),
    );
  }
}
