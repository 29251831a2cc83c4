// Connects for the queue tools, and decides which queues they may touch.
import { quote } from '../common/diagnostics';
import { Fault } from '../common/errors';
import { STATE_QUEUE } from '../config/state-queue';
import { MQC } from '../connectors/mq/constants';
import { DEFAULT_DYNAMIC_NAME } from '../connectors/mq/process/drivers/verbs';
import { connect } from '../connectors/mq/process/open-session';
import { faultOfMq, hasReason } from '../connectors/mq/reasons';
import type { InputHandle, MqSession, MqTarget } from '../connectors/mq/session';
import type { ResolvedNames } from '../message/message';
import { checkMqName } from '../rules/names';
import { cureByHand } from './cures';

export const CANCELLED = new Fault('config', 'CANCELLED', 'it was cancelled', 'Run it again to do the rest.');

const DYNAMIC_PREFIX = DEFAULT_DYNAMIC_NAME.replace('*', '');

/** Any error of a call on `object`, as a Fault. */
export function faultOn(object: string, error: unknown, signal: AbortSignal): Fault {
  const isCancel =
    signal.aborted && (error === signal.reason || (error as Fault).code === 'MQ_CONNECT_CANCELLED');
  if (isCancel) return CANCELLED;
  const fault = faultOfMq(error, object);
  const cure = cureByHand(fault.cure);
  return cure === fault.cure ? fault : new Fault(fault.kind, fault.code, fault.reason, cure);
}

export function checkQueueName(name: string): void {
  const flaw = checkMqName(name);
  if (flaw)
    throw new Fault('config', 'MQ_NAME_INVALID', `${quote(name)} is no MQ queue name`, `It ${flaw.message}`);
}

const modelQueue = (name: string): Fault =>
  new Fault(
    'config',
    'QUEUE_IS_MODEL',
    `${name} is a model queue, which holds no messages`,
    'Name a local queue.',
  );

/** Opening a model makes a new queue. Messages that were put there would end with it. */
async function refuseModel(session: MqSession, name: string): Promise<void> {
  await session.attributes(name, []).catch((error: unknown) => {
    if (hasReason(error, MQC.MQRC_Q_TYPE_ERROR)) throw modelQueue(name);
  });
}

/** Undefined without the `inq` authority. */
export function depthOf(session: MqSession, input: InputHandle): Promise<number | undefined> {
  return session.depth(input).catch(() => undefined);
}

export async function openToRead(session: MqSession, queue: string): Promise<InputHandle> {
  checkQueueName(queue);
  await refuseModel(session, queue);
  return session.openToBrowse(queue);
}

/** One queue manager, as the queue tools reach it. */
export class Access {
  readonly #stateQueues: () => readonly string[];

  /** `stateQueues` gives those of the flow's other connections. */
  constructor(
    readonly target: MqTarget,
    stateQueues: () => readonly string[] = () => [],
  ) {
    this.#stateQueues = stateQueues;
  }

  /** The signal cancels only the connecting. A lost connection fails the next call. */
  connect(signal: AbortSignal): Promise<MqSession> {
    // The flow's definitions are no concern of an operator's, and may never be applied.
    return connect(
      { ...this.target, ready: undefined },
      { signal, onLost: () => undefined },
      '',
      (session) => session,
    );
  }

  /** Runs `work` on a connection of its own, which backs out what is left. Rejects with a Fault. */
  async use<Result>(
    object: string,
    signal: AbortSignal,
    work: (session: MqSession) => Promise<Result>,
  ): Promise<Result> {
    let session: MqSession | undefined;
    try {
      return await work((session = await this.connect(signal)));
    } catch (error) {
      throw faultOn(object, error, signal);
    } finally {
      await session?.close();
    }
  }

  /** The usual name counts too, since another Node-RED may keep its state there. */
  isState(queue: string): boolean {
    return (
      queue !== '' && [STATE_QUEUE, this.target.settings.stateQueue, ...this.#stateQueues()].includes(queue)
    );
  }

  /** Opens a queue to take messages from. `base` is the local queue behind the name. */
  async openToChange(session: MqSession, queue: string): Promise<{ input: InputHandle; base: string }> {
    checkQueueName(queue);
    this.#refuseState(queue);
    await refuseModel(session, queue);
    const input = await session.openQueue(queue, false, true).catch((error: unknown) => {
      if (!hasReason(error, MQC.MQRC_OBJECT_IN_USE)) throw error;
      const reason = `a rule or another program has ${queue} open for itself alone`;
      throw new Fault(
        'busy',
        'MQRC_OBJECT_IN_USE',
        reason,
        'Pause that rule or stop that program, and try again.',
      );
    });
    const base = await session.queueName(input);
    this.#refuseState(base);
    return { input, base };
  }

  /** Rejects if nothing may be put to this queue. */
  async checkDestination(session: MqSession, name: string, queueManager = ''): Promise<ResolvedNames> {
    checkQueueName(name);
    this.#refuseState(name);
    if (!queueManager || queueManager === session.queueManager) await refuseModel(session, name);
    const resolved = await session.tryOutput({ kind: 'queue', name, queueManager });
    this.#refuseState(resolved.queue);
    // Without the `inq` authority, only the new queue's name gives a model away.
    if (resolved.queue.startsWith(DYNAMIC_PREFIX) && resolved.queue !== name) throw modelQueue(name);
    return resolved;
  }

  #refuseState(queue: string): void {
    if (!this.isState(queue)) return;
    throw new Fault(
      'config',
      'QUEUE_IS_STATE',
      `${queue} holds the state of exactly-once rules, and a change to it could lose or repeat messages`,
      'Leave it to the bridge. To end a doubt, resolve it in the sidebar.',
    );
  }
}
