import { MQC } from '../../lib/connectors/mq/constants';
import type { ConnectOptions, GetOptions, Handle } from '../../lib/connectors/mq/process/drivers/verbs';
import type { RawMessage } from '../../lib/connectors/mq/session';
import { GROUP_FLAGS, SEGMENT_FLAGS } from '../../lib/message/group';
import type { ResolvedNames } from '../../lib/message/message';
import { stampDescriptor } from './descriptor';
import { Handles } from './handles';
import type { Queue } from './queue';
import type { QueueManager } from './queue-manager';
import type { QueueManagers } from './queue-managers';
import { orRefuse, reasonOfRefusal, Refusal, refuseIf } from './refusal';
import { ANY_INPUT, replyAddress } from './route';
import { advance, reassemble, select, underCursor, type Got } from './selection';
import { atOnce, UnitOfWork } from './unit-of-work';

export interface Get extends GetOptions {
  handle: Handle;
  /** A larger message is returned, but stays on the queue. */
  capacity: number;
}

const ANONYMOUS_USER = 'app';
const QUEUE_SELECTORS = new Map<number, (queue: Queue) => string>([
  [MQC.MQCA_Q_NAME, ({ name }) => name],
  [MQC.MQCA_BACKOUT_REQ_Q_NAME, ({ attributes }) => attributes.BOQNAME],
  [MQC.MQIA_CURRENT_Q_DEPTH, ({ currentDepth }) => String(currentDepth)],
  [MQC.MQIA_USAGE, ({ attributes }) => (attributes.USAGE === 'XMITQ' ? '1' : '0')],
  [MQC.MQIA_OPEN_INPUT_COUNT, ({ readers }) => String(readers)],
  [MQC.MQIA_OPEN_OUTPUT_COUNT, ({ writers }) => String(writers)],
  [MQC.MQIA_TRIGGER_CONTROL, () => '0'],
]);
/** It gives no version, level or platform, as it is not IBM MQ. */
const MANAGER_SELECTORS = new Map<number, (manager: QueueManager) => string>([
  [MQC.MQCA_Q_MGR_NAME, ({ name }) => name],
  [MQC.MQCA_DEAD_LETTER_Q_NAME, ({ attributes }) => attributes.DEADQ],
]);

/** One application's connection: its handles, its unit of work and the verbs that move messages. */
export class Connection {
  readonly manager: QueueManager;
  readonly handles: Handles;
  readonly work = new UnitOfWork();
  readonly #maxLength: number;
  #unanswered = { taken: 0, failed: 0 };
  #hasEnded = false;
  #stopWaiting: (() => void) | undefined;

  /** MQCONNX. */
  constructor(
    managers: QueueManagers,
    readonly options: ConnectOptions,
  ) {
    const manager = (this.manager = managers.named(options.queueManager));
    refuseIf(manager.isQuiescing, MQC.MQRC_Q_MGR_QUIESCING);
    const channel = orRefuse(
      manager.catalogue.get('CHANNEL', options.channel)?.attributes,
      MQC.MQRC_UNKNOWN_CHANNEL_NAME,
    );
    refuseIf(
      channel.SSLCIPH !== '' && !(options.cipherSpec && options.keyRepository),
      MQC.MQRC_SSL_INITIALIZATION_ERROR,
    );
    manager.security.checkLogin(options);
    manager.security.checkAuthority('connect', manager.name);
    this.#maxLength = Math.min(channel.MAXMSGL, options.maxMsgLength);
    this.handles = new Handles(manager);
  }

  /** For a queue, says where the message went. */
  put(handle: Handle, options: number, { md, data }: RawMessage): ResolvedNames | undefined {
    const object = this.handles.get(handle);
    refuseIf(!(object.options & MQC.MQOO_OUTPUT), MQC.MQRC_NOT_OPEN_FOR_OUTPUT);
    const retain = (options & MQC.MQPMO_RETAIN) !== 0;
    refuseIf(retain && object.kind !== 'topic', MQC.MQRC_OPTIONS_ERROR);
    refuseIf(
      (options & MQC.MQPMO_SET_ALL_CONTEXT) !== 0 && !(object.options & MQC.MQOO_SET_ALL_CONTEXT),
      MQC.MQRC_NOT_OPEN_FOR_SET_ALL,
    );
    refuseIf(
      object.kind === 'topic' && (md.MsgFlags & (GROUP_FLAGS | SEGMENT_FLAGS)) !== 0,
      MQC.MQRC_MSG_NOT_ALLOWED_IN_GROUP,
    );
    refuseIf(data.length > this.#maxLength, MQC.MQRC_DATA_LENGTH_ERROR);
    refuseIf(data.length > this.manager.attributes.MAXMSGL, MQC.MQRC_MSG_TOO_BIG_FOR_Q_MGR);

    const syncpoint = statesSyncpoint(options, MQC.MQPMO_SYNCPOINT, MQC.MQPMO_NO_SYNCPOINT);
    const { manager } = this;
    const defaults = object.kind === 'queue' ? object.route.defaults : manager.tree.putDefaults(object.name);
    const stamped = stampDescriptor(md.ReplyToQ ? { ...md, ...replyAddress(manager, md) } : md, {
      options,
      user: this.options.user || ANONYMOUS_USER,
      applName: this.options.applName,
      queueManager: manager.name,
      defaults,
    });
    const message = { md: stamped, data };

    let resolved: ResolvedNames | undefined;
    const send = (): void =>
      this.#inUnitOfWork(syncpoint, (work, room) => {
        if (object.kind !== 'queue') return manager.topics.publish(object.name, message, retain, work, room);
        refuseIf(room < 1, MQC.MQRC_SYNCPOINT_LIMIT_REACHED);
        resolved = object.route.put(message, work);
      });
    if (!isAsynchronous(options, defaults.DEFPRESP)) send();
    else if (!reasonOfRefusal(send)) this.#unanswered.taken++;
    else {
      this.#unanswered.failed++;
      // The caller has not waited for the answer. Only the loss of a persistent message fails its commit.
      this.work.isRollbackOnly ||= syncpoint && stamped.Persistence === MQC.MQPER_PERSISTENT;
    }
    return resolved;
  }

  /** MQSTAT: how many asynchronous puts were taken, and how many failed, since the last call. */
  status(): [taken: number, failed: number] {
    const { taken, failed } = this.#unanswered;
    this.#unanswered = { taken: 0, failed: 0 };
    return [taken, failed];
  }

  async get(request: Get): Promise<Got> {
    const { handle, options, waitMs, capacity } = request;
    const object = this.handles.get(handle);
    const isBrowse = (options & (MQC.MQGMO_BROWSE_FIRST | MQC.MQGMO_BROWSE_NEXT)) !== 0;
    const isUnderCursor = (options & MQC.MQGMO_MSG_UNDER_CURSOR) !== 0;
    if (object.kind !== 'queue' || !(isBrowse || object.options & ANY_INPUT))
      throw new Refusal(MQC.MQRC_NOT_OPEN_FOR_INPUT);
    refuseIf(capacity > this.#maxLength, MQC.MQRC_DATA_LENGTH_ERROR);
    const syncpoint = statesSyncpoint(options, MQC.MQGMO_SYNCPOINT, MQC.MQGMO_NO_SYNCPOINT);
    refuseIf(
      (isBrowse || isUnderCursor) && !(object.options & MQC.MQOO_BROWSE),
      MQC.MQRC_NOT_OPEN_FOR_BROWSE,
    );
    refuseIf(isBrowse && (syncpoint || isUnderCursor), MQC.MQRC_OPTIONS_ERROR);
    const cursors = (object.cursors ??= {});
    if (options & MQC.MQGMO_BROWSE_FIRST) cursors.browsed = undefined;

    const deadline = performance.now() + (options & MQC.MQGMO_WAIT ? waitMs : 0);
    for (;;) {
      refuseIf(this.#hasEnded || this.manager.hasEnded, MQC.MQRC_CONNECTION_BROKEN);
      const queue = object.route.queueToRead();
      const entries = isUnderCursor
        ? underCursor(queue, cursors, options)
        : select(queue, cursors, request, object.selects);
      if (entries) {
        const message = reassemble(entries);
        if (message.data.length > capacity) {
          if (!(options & MQC.MQGMO_ACCEPT_TRUNCATED_MSG))
            return { ...message, warning: MQC.MQRC_TRUNCATED_MSG_FAILED };
          message.warning = MQC.MQRC_TRUNCATED_MSG_ACCEPTED;
        }
        if (isBrowse) {
          cursors.browsed = entries[0];
          if (options & MQC.MQGMO_MARK_BROWSE_HANDLE)
            for (const entry of entries) (cursors.marked ??= new WeakSet()).add(entry);
          return message;
        }
        this.#inUnitOfWork(syncpoint, (work, room) => {
          refuseIf(room < entries.length, MQC.MQRC_SYNCPOINT_LIMIT_REACHED);
          const undo = advance(cursors, message);
          for (const entry of entries) work.get(queue, entry, undo);
        });
        return message;
      }
      const remainingMs = deadline - performance.now();
      refuseIf(remainingMs <= 0, MQC.MQRC_NO_MSG_AVAILABLE);
      await this.#changeOf(queue, remainingMs);
    }
  }

  inquire(handle: Handle, selector: number): string {
    const object = this.handles.get(handle);
    refuseIf(!(object.options & MQC.MQOO_INQUIRE), MQC.MQRC_NOT_OPEN_FOR_INQUIRE);
    if (object.kind === 'queue' && selector === MQC.MQCA_BASE_Q_NAME) {
      const { baseName } = object.route;
      if (baseName !== undefined) return baseName;
      throw new Refusal(MQC.MQRC_SELECTOR_NOT_FOR_TYPE, MQC.MQCC_WARNING);
    }
    const read = QUEUE_SELECTORS.get(selector);
    if (object.kind === 'queue' && read) {
      const { local, name } = object.route;
      if (local?.name === name) return read(local);
      throw new Refusal(MQC.MQRC_SELECTOR_NOT_FOR_TYPE, MQC.MQCC_WARNING);
    }
    const readManager = MANAGER_SELECTORS.get(selector);
    if (object.kind === 'queue manager' && readManager) return readManager(this.manager);
    throw new Refusal(MQC.MQRC_SELECTOR_ERROR);
  }

  /** MQDISC, which commits. */
  disconnect(): void {
    if (!this.work.isRollbackOnly) this.work.commit();
    this.abandon();
  }

  /** The application went away without MQDISC. */
  abandon(): void {
    this.#hasEnded = true;
    this.#stopWaiting?.();
    this.work.back();
    this.handles.closeAll();
  }

  /** Outside syncpoint, a verb is a unit of work by itself. */
  #inUnitOfWork(syncpoint: boolean, act: (work: UnitOfWork, room: number) => void): void {
    if (syncpoint) act(this.work, this.manager.attributes.MAXUMSGS - this.work.size);
    else atOnce((work) => act(work, Infinity));
  }

  #changeOf(queue: Queue, limitMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        queue.waiters.delete(wake);
        this.manager.waitingGets.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.ceil(limitMs));
      queue.waiters.add(wake);
      this.manager.waitingGets.add(wake);
      this.#stopWaiting = wake;
    });
  }
}

/** Stricter than MQ, whose default differs by platform: a verb must say which of the two it wants. */
function statesSyncpoint(options: number, within: number, outside: number): boolean {
  const stated = options & (within | outside);
  refuseIf(stated !== within && stated !== outside, MQC.MQRC_OPTIONS_ERROR);
  return stated === within;
}

function isAsynchronous(options: number, byDefault: string): boolean {
  if (options & MQC.MQPMO_SYNC_RESPONSE) return false;
  return (options & MQC.MQPMO_ASYNC_RESPONSE) !== 0 || byDefault === 'ASYNC';
}
