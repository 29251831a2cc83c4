import { MQC } from '../../lib/mq/constants';
import type { ConnectOptions, Handle } from '../../lib/mq/process/drivers/verbs';
import type { RawMessage } from '../../lib/mq/session';
import { stampDescriptor } from './descriptor';
import { ANY_INPUT, Handles } from './handles';
import { asRead, type Queue } from './queue';
import type { QueueManager } from './queue-manager';
import { orRefuse, Refusal, refuseIf } from './refusal';
import { UnitOfWork } from './unit-of-work';

export interface Get {
  handle: Handle;
  options: number;
  waitMs: number;
  msgId?: Buffer;
  /** A larger message is returned, but stays on the queue. */
  capacity: number;
}

/** Those of SYSTEM.BASE.TOPIC. */
const TOPIC_DEFAULTS = { DEFPRTY: 0, DEFPSIST: 'NO' } as const;
const ANONYMOUS_USER = 'app';

/** One application's connection: its handles, its unit of work and the verbs that move messages. */
export class Connection {
  readonly handles: Handles;
  readonly work = new UnitOfWork();
  private readonly maxLength: number;
  private hasEnded = false;
  private stopWaiting: (() => void) | undefined;

  /** MQCONNX. */
  constructor(
    private readonly manager: QueueManager,
    readonly options: ConnectOptions,
  ) {
    const channel = orRefuse(manager.channels.get(options.channel), MQC.MQRC_UNKNOWN_CHANNEL_NAME);
    refuseIf(
      channel.SSLCIPH !== '' && !(options.cipherSpec && options.keyRepository),
      MQC.MQRC_SSL_INITIALIZATION_ERROR,
    );
    const isGroup = options.queueManager === '' || options.queueManager.startsWith('*');
    refuseIf(!isGroup && options.queueManager !== manager.name, MQC.MQRC_Q_MGR_NAME_ERROR);
    manager.security.checkLogin(options);
    this.maxLength = Math.min(channel.MAXMSGL, options.maxMsgLength);
    this.handles = new Handles(manager);
  }

  put(handle: Handle, options: number, { md, data }: RawMessage): void {
    const object = this.handles.get(handle);
    refuseIf(!(object.options & MQC.MQOO_OUTPUT), MQC.MQRC_NOT_OPEN_FOR_OUTPUT);
    const retain = (options & MQC.MQPMO_RETAIN) !== 0;
    refuseIf(retain && object.kind !== 'topic', MQC.MQRC_OPTIONS_ERROR);
    refuseIf(
      (options & MQC.MQPMO_SET_ALL_CONTEXT) !== 0 && !(object.options & MQC.MQOO_SET_ALL_CONTEXT),
      MQC.MQRC_NOT_OPEN_FOR_SET_ALL,
    );
    refuseIf(data.length > this.maxLength, MQC.MQRC_DATA_LENGTH_ERROR);
    refuseIf(data.length > this.manager.attributes.MAXMSGL, MQC.MQRC_MSG_TOO_BIG_FOR_Q_MGR);

    const stamped = stampDescriptor(md, {
      options,
      user: this.options.user || ANONYMOUS_USER,
      applName: this.options.applName,
      queueManager: this.manager.name,
      defaults: object.kind === 'queue' ? object.queue.attributes : TOPIC_DEFAULTS,
    });
    const message = { md: stamped, data };
    this.inUnitOfWork(statesSyncpoint(options, MQC.MQPMO_SYNCPOINT, MQC.MQPMO_NO_SYNCPOINT), (work, room) => {
      if (object.kind !== 'queue') {
        this.manager.topics.publish(object.name, message, retain, work, room);
        return;
      }
      const obstacle = room < 1 ? MQC.MQRC_SYNCPOINT_LIMIT_REACHED : object.queue.obstacleTo(data.length);
      if (obstacle) throw new Refusal(obstacle);
      work.put(object.queue, message);
    });
  }

  async get({ handle, options, waitMs, msgId, capacity }: Get): Promise<RawMessage> {
    const object = this.handles.get(handle);
    if (object.kind !== 'queue' || !(object.options & ANY_INPUT))
      throw new Refusal(MQC.MQRC_NOT_OPEN_FOR_INPUT);
    refuseIf(capacity > this.maxLength, MQC.MQRC_DATA_LENGTH_ERROR);
    const syncpoint = statesSyncpoint(options, MQC.MQGMO_SYNCPOINT, MQC.MQGMO_NO_SYNCPOINT);

    const { queue } = object;
    const deadline = performance.now() + (options & MQC.MQGMO_WAIT ? waitMs : 0);
    for (;;) {
      refuseIf(this.hasEnded, MQC.MQRC_CONNECTION_BROKEN);
      refuseIf(queue.attributes.GET === 'DISABLED', MQC.MQRC_GET_INHIBITED);
      const entry = queue.find(msgId);
      if (entry) {
        if (entry.data.length > capacity) return asRead(entry);
        this.inUnitOfWork(syncpoint, (work, room) => {
          refuseIf(room < 1, MQC.MQRC_SYNCPOINT_LIMIT_REACHED);
          work.get(queue, entry);
        });
        return asRead(entry);
      }
      const remainingMs = deadline - performance.now();
      refuseIf(remainingMs <= 0, MQC.MQRC_NO_MSG_AVAILABLE);
      await this.changeOf(queue, remainingMs);
    }
  }

  inquire(handle: Handle, selector: number): string {
    const object = this.handles.get(handle);
    refuseIf(!(object.options & MQC.MQOO_INQUIRE), MQC.MQRC_NOT_OPEN_FOR_INQUIRE);
    if (object.kind === 'queue' && selector === MQC.MQCA_BACKOUT_REQ_Q_NAME)
      return object.queue.attributes.BOQNAME;
    if (object.kind === 'queue manager' && selector === MQC.MQCA_Q_MGR_NAME) return this.manager.name;
    throw new Refusal(MQC.MQRC_SELECTOR_ERROR);
  }

  /** MQDISC, which commits. */
  disconnect(): void {
    this.work.commit();
    this.abandon();
  }

  /** The application went away without MQDISC. */
  abandon(): void {
    this.hasEnded = true;
    this.stopWaiting?.();
    this.work.back();
    this.handles.closeAll();
  }

  /** Outside syncpoint, a verb is a unit of work by itself. */
  private inUnitOfWork(syncpoint: boolean, act: (work: UnitOfWork, room: number) => void): void {
    if (syncpoint) {
      act(this.work, this.manager.attributes.MAXUMSGS - this.work.size);
      return;
    }
    const single = new UnitOfWork();
    act(single, Infinity);
    single.commit();
  }

  private changeOf(queue: Queue, limitMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        queue.waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.ceil(limitMs));
      queue.waiters.add(wake);
      this.stopWaiting = wake;
    });
  }
}

/** Stricter than MQ, whose default differs by platform: a verb must say which of the two it wants. */
function statesSyncpoint(options: number, within: number, outside: number): boolean {
  const stated = options & (within | outside);
  refuseIf(stated !== within && stated !== outside, MQC.MQRC_OPTIONS_ERROR);
  return stated === within;
}
