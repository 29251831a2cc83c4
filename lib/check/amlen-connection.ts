import { isError, quote } from '../common/diagnostics';
import { faultOf, type Fault } from '../common/errors';
import { capitalised } from '../common/words';
import { readBroker, type BrokerSettings } from '../config/schemas/broker';
import { Configuration } from '../connectors/amlen/admin/configuration';
import { NoResponseFault, noSuchEndpoint } from '../connectors/amlen/admin/faults';
import { RestClient, type AdminTarget } from '../connectors/amlen/admin/rest-client';
import { RC } from '../connectors/amlen/codec';
import { ReturnCodeFault } from '../connectors/amlen/faults';
import { openSession, type Session } from '../connectors/amlen/session';
import { connect } from '../connectors/broker/socket';
import { addressOf, sideClientId, type BrokerTarget } from '../connectors/broker/target';
import { readBacklogLimits, type BacklogLimits } from '../connectors/mqtt/backlog-limits';
import { Dialer } from '../connectors/mqtt/dialer';
import {
  ConnectionFault,
  EXPIRY_CURE,
  expiryReason,
  messages,
  QUEUE_CURE,
  QUEUE_LIMIT,
} from '../connectors/mqtt/faults';
import { failure, MAX_TEST_SECONDS, type Cause, type Failure, type TestResult } from './test-result';

const SILENT_REFUSALS: Caution = {
  state: 'warning',
  text: 'On MQTT 3.1.1, Mosquitto acknowledges and drops a message that its ACL or message_size_limit forbids. Set the MQTT version to "auto".',
};

const NO_USER = {
  code: 'USER_MISSING',
  reason: 'there is a password but no user',
  cure: 'Give the user too; for a token, any name.',
};

export interface MqttOffer {
  version: number;
  /** Only MQTT 5 states it. */
  maximumQos: number;
}

export interface BrokerTest {
  /** The prefix of the rules' client ids. The test uses it too, so that the same policies apply. */
  prefix: string;
  protocol: BrokerSettings['protocol'];
  signal: AbortSignal;
  /** Works on the session before it ends. Only the native protocol calls it. */
  use?: (session: Session) => Promise<void>;
  /** Is told what an MQTT broker says of itself on connecting. */
  onMqtt?: (offer: MqttOffer) => void;
  /** Requests the broker's backlog limits, for sources that are `durable` or not. Only MQTT uses it. */
  backlog?: { durable: boolean; onLimits(limits: BacklogLimits): void };
}

const MQTT_CAUSES: Partial<Record<number, Cause>> = {
  ...Object.fromEntries([0x02, 0x04, 0x05, 0x85, 0x86, 0x87, 0x8a, 0x8c].map((code) => [code, 'login'])),
  ...Object.fromEntries([0x03, 0x88, 0x89, 0x8b].map((code) => [code, 'down'])),
  ...Object.fromEntries([0x01, 0x84].map((code) => [code, 'settings'])),
};
const NATIVE_LOGIN_CODES: number[] = [RC.notAuthenticated, RC.notAuthorised];
const HANDSHAKE_LIMIT_MS = 2000;

/** Resolves to the name of the protocol that was spoken. */
async function connectAndClose(target: BrokerTarget, test: BrokerTest): Promise<string> {
  const { prefix, protocol, signal, use, onMqtt, backlog } = test;
  // Never a rule's own id: connecting under that would take over its session, and wipe it at the end.
  const clientId = sideClientId(prefix, 'test');
  if (protocol === 'mqtt') {
    const connection = await new Dialer(target).dial({ clientId, durable: false }, signal);
    await connection.close();
    onMqtt?.(connection.limits);
    const durable = backlog?.durable === true && connection.limits.version === 5;
    backlog?.onLimits(await readBacklogLimits(target, { clientId, durable, signal }));
    return connection.limits.version === 5 ? 'MQTT 5' : 'MQTT 3.1.1';
  }
  await openSession(
    target,
    { clientId, mode: 'clientAcknowledge', signal, started: false },
    async (session) => {
      await use?.(session);
      await session.connection.close();
    },
  );
  return "Amlen's native protocol";
}

function causeOf(fault: Fault): Cause {
  if (fault instanceof ReturnCodeFault)
    return NATIVE_LOGIN_CODES.includes(fault.returnCode) ? 'login' : 'other';
  if (fault instanceof ConnectionFault && fault.reasonCode !== undefined)
    return MQTT_CAUSES[fault.reasonCode] ?? 'other';
  // The settings are valid and the broker has not answered, so a `config` fault must be about TLS.
  return fault.kind === 'config' ? 'tls' : 'host';
}

/** A bare handshake, over which nothing is sent. A server that wants a client certificate ends it with an alert. */
function speaksTls(target: BrokerTarget): Promise<boolean> {
  const socket = connect({ ...target, tls: { rejectUnauthorized: false } });
  const limit = setTimeout(() => socket.destroy(), HANDSHAKE_LIMIT_MS);
  return new Promise<boolean>((resolve) => {
    socket.on('secureConnect', () => resolve(true));
    socket.on('error', ({ code = '' }: NodeJS.ErrnoException) => resolve(code.includes('_ALERT_')));
    socket.on('close', () => resolve(false));
  }).finally(() => {
    clearTimeout(limit);
    socket.destroy();
  });
}

async function failureOf(fault: Fault, target: BrokerTarget): Promise<Failure> {
  const cause = causeOf(fault);
  if (cause !== 'host' || target.tls || !(await speaksTls(target))) return failure(cause, fault);
  const cure = 'Give the broker a TLS configuration, or use a port without TLS.';
  return failure('tls', { code: 'TLS_REQUIRED', reason: `${addressOf(target)} speaks TLS`, cure });
}

/**
 * Logs in under a client id of its own, keeps no session, and disconnects. Rejects only if the signal
 * aborts.
 */
export async function testAmlenConnection(given: BrokerTarget, test: BrokerTest): Promise<TestResult> {
  const { settings, user, password, tls } = given;
  const problem = readBroker({ ...settings, adminUrl: '' }).problems.find(isError);
  if (problem) return failure('settings', problem);
  if (password && !user) return failure('login', NO_USER);
  const keepAlive = Math.min(settings.keepAlive, MAX_TEST_SECONDS);
  const target = { ...given, settings: { ...settings, keepAlive } };
  try {
    const protocolName = await connectAndClose(target, test);
    const checked = tls?.rejectUnauthorized === false ? ', whose certificate was not verified' : '';
    const login = user ? `as ${user}` : 'with no login';
    return {
      ok: true,
      reached: `${addressOf(target)} over ${protocolName}, ${login}${tls ? `, with TLS${checked}` : ''}`,
    };
  } catch (error) {
    test.signal.throwIfAborted();
    return failureOf(faultOf(error), target);
  }
}

/** Reads the endpoint, and changes nothing. Rejects only if `signal` aborts. */
export async function testAmlenAdmin(admin: AdminTarget, signal: AbortSignal): Promise<TestResult> {
  try {
    const client = new RestClient(admin, signal);
    if (!(await new Configuration(client, admin.endpoint).readList())) throw noSuchEndpoint(admin.endpoint);
    return {
      ok: true,
      reached: `the admin URL ${client.root.origin}, and its endpoint ${quote(admin.endpoint)}`,
    };
  } catch (error) {
    signal.throwIfAborted();
    const unanswered = 'Check that Amlen is running, and the host, port and scheme of the admin URL.';
    return failure('admin', faultOf(error), error instanceof NoResponseFault ? unanswered : undefined);
  }
}

/** A remark on a server that works. A `note` means that there is no evidence of a problem. */
export interface Caution {
  state: 'warning' | 'note';
  text: string;
}

function ofMosquitto(dropped: number): Caution {
  if (dropped === 0)
    return { state: 'note', text: `${QUEUE_LIMIT} It does not tell its setting. ${QUEUE_CURE}` };
  const text = `The broker has dropped ${messages(dropped)} since it started, counting all its clients.`;
  return { state: 'warning', text: `${text} ${QUEUE_LIMIT} ${QUEUE_CURE}` };
}

export function backlogCautions(
  { expirySeconds, mosquitto }: BacklogLimits,
  isWrittenTo: boolean,
): Caution[] {
  const cautions = mosquitto ? [ofMosquitto(mosquitto.dropped)] : [];
  if (mosquitto?.version === 4 && isWrittenTo) cautions.push(SILENT_REFUSALS);
  if (expirySeconds !== undefined)
    cautions.push({ state: 'warning', text: `${capitalised(expiryReason(expirySeconds))}. ${EXPIRY_CURE}` });
  return cautions;
}
