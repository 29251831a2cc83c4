import { MAX_MESSAGE_BYTES } from '../../../message/limits';
import type { Address, ResolvedNames } from '../../../message/message';
import type { Bind } from '../../../settings/queue-routing';
import { MQC } from '../../constants';
import { MqError, type Put } from '../../session';
import { completeDescriptor, isBlankId, isValidDescriptor } from '../drivers/descriptor';
import { expectOk, fitsField, refusal, type Handle, type Opening, type Verbs } from '../drivers/verbs';

/** A queue manager allows a connection 256 handles by default. */
export const MAX_OUTPUT_HANDLES = 64;

/** A synchronous response, or a destination with DEFPRESP(ASYNC) would hide a failed put. */
const PUT = MQC.MQPMO_SYNCPOINT | MQC.MQPMO_FAIL_IF_QUIESCING | MQC.MQPMO_SYNC_RESPONSE;
const BINDS: Readonly<Record<Bind, number>> = {
  asQueue: MQC.MQOO_BIND_AS_Q_DEF,
  onOpen: MQC.MQOO_BIND_ON_OPEN,
  notFixed: MQC.MQOO_BIND_NOT_FIXED,
};
const STALE_HANDLE: number[] = [MQC.MQRC_HOBJ_ERROR, MQC.MQRC_OBJECT_CHANGED, MQC.MQRC_Q_DELETED];

/** Puts messages under syncpoint, keeping the latest destinations open. */
export class Writer {
  /** In order of use, the oldest first. */
  private readonly handles = new Map<string, Handle>();
  private latest: ResolvedNames | undefined;

  constructor(private readonly verbs: Verbs) {}

  /** For a queue, returns where MQ sent it. */
  put({
    destination,
    md: given,
    data,
    retain = false,
    keepContext = false,
    bind = 'asQueue',
  }: Put): ResolvedNames | undefined {
    const md = completeDescriptor(given);
    if (!isValidDescriptor(md)) throw refusal('MQPUT', MQC.MQRC_MD_ERROR);
    if (data.length > MAX_MESSAGE_BYTES) throw refusal('MQPUT', MQC.MQRC_MSG_TOO_BIG_FOR_Q_MGR);

    let options = PUT;
    if (isBlankId(md.MsgId)) options |= MQC.MQPMO_NEW_MSG_ID;
    if (retain && destination.kind === 'topic') options |= MQC.MQPMO_RETAIN;
    if (keepContext) options |= MQC.MQPMO_SET_ALL_CONTEXT;

    const { kind, name, queueManager = '' } = destination;
    const opening = (keepContext ? MQC.MQOO_SET_ALL_CONTEXT : 0) | (kind === 'queue' ? BINDS[bind] : 0);
    const key = JSON.stringify([kind, name, queueManager, opening]);
    const handle = this.handles.get(key) ?? this.open(destination, opening).value;
    this.handles.delete(key);
    this.handles.set(key, handle);

    const { mqcc, mqrc, resolved } = this.verbs.put(handle, options, md, data);
    if (STALE_HANDLE.includes(mqrc)) this.close(key, handle);
    // With a warning, the message has been put.
    if (mqcc === MQC.MQCC_FAILED) throw new MqError('MQPUT', mqcc, mqrc);
    if (kind === 'topic') return undefined;
    // One object for a run of equal names crosses to the parent process only once.
    if (resolved.queue !== this.latest?.queue || resolved.queueManager !== this.latest.queueManager)
      this.latest = resolved;
    return this.latest;
  }

  tryOutput(destination: Address): ResolvedNames {
    const { value, resolved } = this.open(destination, 0);
    this.verbs.close(value, MQC.MQCO_NONE);
    return resolved;
  }

  private open({ kind, name, queueManager = '' }: Address, opening: number): Opening {
    const isTopic = kind === 'topic';
    if (!fitsField(name, isTopic ? MQC.MQ_TOPIC_STR_LENGTH : MQC.MQ_OBJECT_NAME_LENGTH)) {
      throw refusal('MQOPEN', isTopic ? MQC.MQRC_TOPIC_STRING_ERROR : MQC.MQRC_UNKNOWN_OBJECT_NAME);
    }
    if (!fitsField(queueManager, MQC.MQ_OBJECT_NAME_LENGTH))
      throw refusal('MQOPEN', MQC.MQRC_UNKNOWN_REMOTE_Q_MGR);

    const [oldest] = this.handles;
    if (oldest && this.handles.size >= MAX_OUTPUT_HANDLES) this.close(...oldest);

    const options = MQC.MQOO_OUTPUT | MQC.MQOO_FAIL_IF_QUIESCING | opening;
    const type = isTopic ? MQC.MQOT_TOPIC : MQC.MQOT_Q;
    return expectOk('MQOPEN', this.verbs.open({ type, name, queueManager, options }));
  }

  /** A failure is of no account: the handle is not used again, and its puts stay in the unit of work. */
  private close(key: string, handle: Handle): void {
    this.handles.delete(key);
    this.verbs.close(handle, MQC.MQCO_NONE);
  }
}
