// Reaches the first host of a connection's list that answers.
import { Fault, faultOf } from '../../common/errors';
import { hostsIn, type HostAndPort } from '../../config/schemas/connection';
import { unusableTls } from '../broker/faults';
import { MQC } from '../mq/constants';
import { throughGate } from '../mq/process/login-gate';
import { faultOfMq } from '../mq/reasons';
import { MqError, type MqTarget } from '../mq/session';
import { AmqpConnection, nameOfHost, type ConnectionOptions } from './connection';
import { timedOut, UNAUTHORIZED } from './faults';

/** For a host that has another after it. */
const SPARE_HOST_SECONDS = 10;

/** By a connection's settings, so that a silent host delays only the first connect. */
const lastReached = new WeakMap<object, string>();

const cancelled = (): Fault =>
  new Fault('connection', 'MQ_CONNECT_CANCELLED', 'connecting to MQ was given up', 'Connect again.');

async function unlessAborted<Result>(
  connection: AmqpConnection,
  signal: AbortSignal,
  task: () => Promise<Result>,
): Promise<Result> {
  const cancel = (): void => connection.lose(cancelled());
  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    const result = await task();
    signal.throwIfAborted();
    return result;
  } catch (error) {
    await connection.close();
    throw error;
  } finally {
    signal.removeEventListener('abort', cancel);
  }
}

async function connectToAny(
  target: MqTarget,
  options: ConnectionOptions,
  signal: AbortSignal,
): Promise<AmqpConnection> {
  const { settings } = target;
  const isLast = (host: HostAndPort): number => Number(nameOfHost(host) === lastReached.get(settings));
  const hosts = hostsIn(settings).sort((one, other) => isLast(other) - isLast(one));
  const faults: Fault[] = [];
  for (const host of hosts) {
    signal.throwIfAborted();
    const connection = new AmqpConnection(target, host, options);
    const giveUp = (): void => connection.lose(timedOut(connection.host, SPARE_HOST_SECONDS));
    const limit = host === hosts.at(-1) ? undefined : setTimeout(giveUp, SPARE_HOST_SECONDS * 1000);
    try {
      await unlessAborted(connection, signal, () => connection.open());
      lastReached.set(settings, connection.host);
      return connection;
    } catch (error) {
      // In MQ's own form, by which the gate knows it. Another host would count one more failure against the account.
      if (connection.serverError?.condition === UNAUTHORIZED)
        throw new MqError('MQCONNX', MQC.MQCC_FAILED, MQC.MQRC_NOT_AUTHORIZED);
      faults.push(faultOf(error));
    } finally {
      clearTimeout(limit);
    }
  }
  const { kind, code, cure } = faults.find((fault) => fault.kind === 'config') ?? faultOf(faults[0]);
  throw new Fault(kind, code, faults.map(({ reason }) => reason).join('; '), cure);
}

/**
 * Connects and runs `prepare`. If either fails, or the signal aborts meanwhile, this rejects with a Fault and
 * leaves nothing open.
 */
export async function dial<Result>(
  target: MqTarget,
  options: ConnectionOptions,
  signal: AbortSignal,
  prepare: (connection: AmqpConnection) => Result | Promise<Result>,
): Promise<Result> {
  const { settings, secrets } = target;
  try {
    if (settings.tls && !target.tls) throw unusableTls('it is missing or disabled');
    const connect = (): Promise<AmqpConnection> => connectToAny(target, options, signal);
    const connection = await (secrets.password ? throughGate(target, signal, connect) : connect());
    return await unlessAborted(connection, signal, async () => {
      await target.ready?.(signal);
      return prepare(connection);
    });
  } catch (error) {
    throw signal.aborted ? cancelled() : faultOfMq(error, `the AMQP channel at ${settings.connectionName}`);
  }
}
