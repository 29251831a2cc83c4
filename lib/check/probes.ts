// Finds out whether a server allows a need, without reading, writing or subscribing.
import { quote } from '../common/diagnostics';
import { faultOf, type Fault } from '../common/errors';
import { capitalised } from '../common/words';
import type { QueueInput } from '../config/inputs';
import { integerOf, RC } from '../connectors/amlen/codec';
import { describeAddress, ReturnCodeFault } from '../connectors/amlen/faults';
import * as requests from '../connectors/amlen/requests';
import type { Session } from '../connectors/amlen/session';
import { COMMAND_QUEUE } from '../connectors/mq/codec/pcf-constants';
import { MQC } from '../connectors/mq/constants';
import { faultOfMq, hasReason } from '../connectors/mq/reasons';
import { notAModel } from '../connectors/mq/request/faults';
import type { InputHandle, MqSession } from '../connectors/mq/session';
import { NO_QOS_2 } from '../connectors/mqtt/faults';
import { probeLockQueue } from './lock-probe';
import { faultOfStateQueue, stateQueueNotLocal } from '../exactly-once/faults';
import type { Address } from '../message/message';
import { checkMqName } from '../rules/names';
import type { MqttOffer } from './amlen-connection';
import type { GetReplies, HoldLock, KeepState, Need, Read, UseQos2, Write } from './needs';

/** The result of probing one need. */
export interface ProbeResult {
  state: 'ok' | 'failed' | 'untried' | 'warning';
  /** Whole sentences, or blank. */
  diagnostic: string;
  /** A further need that the server revealed, such as a backout queue. */
  reveals?: Write;
}

export type Prober = (need: Need) => Promise<ProbeResult>;

export const passed = (diagnostic = ''): ProbeResult => ({ state: 'ok', diagnostic });
export const untried = (diagnostic: string): ProbeResult => ({ state: 'untried', diagnostic });
export const failed = ({ message }: Fault): ProbeResult => ({
  state: 'failed',
  diagnostic: capitalised(message),
});

export const WOULD_SUBSCRIBE = untried('Only subscribing would show this right.');
const WOULD_PUBLISH = untried('Over MQTT, only publishing would show this right.');
export const NOT_KNOWN = untried('Ask for the right to each one that the flow uses.');
const IN_USE = passed('Another reader has it to itself, as is right if that is this flow.');

/** Undefined without the authority to inquire, which matters only once a message is undeliverable. */
async function backoutQueueOf(session: MqSession, input: InputHandle): Promise<string | undefined> {
  try {
    return await session.backoutQueue(input);
  } catch (error) {
    if (hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) return undefined;
    throw error;
  }
}

async function probeMqQueue(
  session: MqSession,
  { planned, hasDeadLetter, input: read, lookup }: Read,
  name: string,
): Promise<ProbeResult> {
  if (lookup === 'depth' && (await session.depth(name)) !== undefined) return passed();
  if (lookup) {
    const handle = await session.openToBrowse(name, lookup === 'browse' ? read.selector.trim() : '');
    // The depth of an alias is that of its base queue.
    if (lookup === 'depth') await session.depth(handle);
    await session.closeInput(handle);
    return passed();
  }
  let input: InputHandle;
  try {
    // Shared, so that it disturbs other readers as little as possible.
    input = await session.openQueue(
      name,
      false,
      read.kind === 'queue' && read.logicalOrder === true,
      read.selector.trim(),
    );
  } catch (error) {
    if (hasReason(error, MQC.MQRC_OBJECT_IN_USE)) return IN_USE;
    throw error;
  }
  const inquiry = hasDeadLetter ? Promise.resolve('') : backoutQueueOf(session, input);
  const backout = await inquiry.finally(() => session.closeInput(input));
  if (backout === undefined) return passed('Without the inq authority its backout queue cannot be used.');
  if (backout === '') return passed();
  if (checkMqName(backout)) return passed(`Its BOQNAME, ${quote(backout)}, is no queue's name.`);
  return {
    ...passed(),
    reveals: { action: 'write', planned, role: 'backout queue', kind: 'queue', name: backout },
  };
}

async function probeMqWrite(session: MqSession, { kind, name, queueManager }: Write): Promise<ProbeResult> {
  if (name === '') return NOT_KNOWN;
  const resolved = await session.tryOutput({ kind: kind === 'queue' ? kind : 'topic', name, queueManager });
  const isElsewhere = resolved.queueManager !== '' && resolved.queueManager !== session.queueManager;
  if (isElsewhere)
    return passed(`It leads to ${resolved.queue} at ${resolved.queueManager}, which only a put would try.`);
  return passed(resolved.queue && resolved.queue !== name ? `It leads to ${resolved.queue}.` : '');
}

/** Opens it to get, browse and put, as a rule does, and touches no message. Undefined if all three are allowed. */
export async function faultOnStateQueue(session: MqSession, name: string): Promise<Fault | undefined> {
  try {
    await session.closeInput(await session.openQueue(name, false, true));
    const { queue, queueManager } = await session.tryOutput({ kind: 'queue', name });
    const isElsewhere = queueManager !== '' && queueManager !== session.queueManager;
    // An alias leads to the same queue each time, and a model to a new one.
    const isModel = queue !== name && queue !== (await session.tryOutput({ kind: 'queue', name })).queue;
    return isElsewhere || isModel ? stateQueueNotLocal(name) : undefined;
  } catch (error) {
    const isNotLocal = hasReason(error, MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE, MQC.MQRC_Q_TYPE_ERROR);
    return isNotLocal ? stateQueueNotLocal(name) : faultOfStateQueue(error, name);
  }
}

/** A queue that this makes from a model ends with the session. */
async function probeReplyQueue(session: MqSession, { name, isTemporary }: GetReplies): Promise<ProbeResult> {
  const { isDynamic } = await session.openReplyQueue(name, !isTemporary);
  if (isTemporary && !isDynamic) return failed(notAModel(name));
  return passed(isDynamic && !isTemporary ? 'It is a model, so each node makes a queue of its own.' : '');
}

function openOnMq(
  session: MqSession,
  need: Exclude<Need, KeepState | HoldLock | UseQos2>,
): Promise<ProbeResult> {
  if (need.action === 'write') return probeMqWrite(session, need);
  if (need.action === 'replies') return probeReplyQueue(session, need);
  if (need.action === 'manage')
    return session
      .tryOutput({ kind: 'queue', name: COMMAND_QUEUE })
      .then(() => passed('No command was sent.'));
  return need.input.kind === 'queue'
    ? probeMqQueue(session, need, need.input.name)
    : Promise.resolve(WOULD_SUBSCRIBE);
}

function objectOf(need: Exclude<Need, KeepState | HoldLock | UseQos2>): string {
  if (need.action === 'manage') return COMMAND_QUEUE;
  if (need.action === 'write' || need.action === 'replies') return need.name;
  return need.input.kind === 'queue' ? need.input.name : need.input.filter;
}

/** Opens and closes, which is when MQ checks names and authorities. It never gets, puts or subscribes. */
export async function probeMq(session: MqSession, need: Need): Promise<ProbeResult> {
  if (need.action === 'qos2') throw new TypeError('MQ has no QoS');
  if (need.action === 'state') {
    const fault = await faultOnStateQueue(session, need.planned.stateQueue);
    if (fault) return failed(fault);
    return passed(
      "It opens to get, put and browse. This check does not look at the rules' states, which the sidebar shows.",
    );
  }
  if (need.action === 'lock') {
    const found = await probeLockQueue(session, need.planned.lockQueue);
    return typeof found === 'string' ? passed(`It opens to get and put, and is ${found}.`) : failed(found);
  }
  return openOnMq(session, need).catch((error: unknown) => failed(faultOfMq(error, objectOf(need))));
}

function probeQos2({ version, maximumQos }: MqttOffer, { isRequired }: UseQos2): ProbeResult {
  if (version !== 5) return untried('Over MQTT 3.1.1, a broker does not say whether it allows it.');
  if (maximumQos >= 2) return passed();
  if (isRequired) return failed(NO_QOS_2);
  return { state: 'warning', diagnostic: `The broker allows at most QoS ${maximumQos}.` };
}

/** MQTT has no request that tests a right without using it. */
export function probeMqtt(offer: MqttOffer, need: Need): Promise<ProbeResult> {
  if (need.action === 'qos2') return Promise.resolve(probeQos2(offer, need));
  if (need.action !== 'write') return Promise.resolve(WOULD_SUBSCRIBE);
  return Promise.resolve(need.name === '' ? NOT_KNOWN : WOULD_PUBLISH);
}

async function probeAmlenQueue(
  { connection, id }: Session,
  { name, selector }: QueueInput,
): Promise<ProbeResult> {
  const source: Address = { kind: 'queue', name };
  try {
    const request = requests.createConsumer(id, { source, selector: selector.trim(), burst: 1 });
    const { fields } = await connection.requestOrThrow(request, `to let us read ${describeAddress(source)}`);
    await connection.requestOrThrow(requests.closeConsumer(integerOf(fields[1])), 'to close a consumer');
    return passed();
  } catch (error) {
    if (error instanceof ReturnCodeFault && error.returnCode === RC.singleConsumer) return IN_USE;
    throw error;
  }
}

async function probeAmlenWrite({ connection, id }: Session, { kind, name }: Write): Promise<ProbeResult> {
  if (name === '') return NOT_KNOWN;
  const destination: Address = { kind: kind === 'queue' ? kind : 'topic', name };
  const request = requests.createProducer(id, destination);
  const { fields } = await connection.requestOrThrow(
    request,
    `to let us send to ${describeAddress(destination)}`,
  );
  await connection.requestOrThrow(requests.closeProducer(integerOf(fields[1])), 'to close a producer');
  return passed();
}

/** Amlen checks its policies on making a producer or consumer. The session must not be started, so that it delivers nothing. */
export async function probeNative(session: Session, need: Need): Promise<ProbeResult> {
  try {
    if (need.action === 'write') return await probeAmlenWrite(session, need);
    return need.action === 'read' && need.input.kind === 'queue'
      ? await probeAmlenQueue(session, need.input)
      : WOULD_SUBSCRIBE;
  } catch (error) {
    return failed(faultOf(error));
  }
}
