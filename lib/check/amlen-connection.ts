import { isError, quote } from '../common/diagnostics';
import { faultOf, type Fault } from '../common/errors';
import { capitalised } from '../common/words';
import { readBroker, type BrokerSettings } from '../config/schemas/broker';
import { hostAndPort, proxyOf } from '../config/schemas/broker-address';
import { Configuration } from '../connectors/amlen/admin/configuration';
import { NoResponseFault, noSuchEndpoint } from '../connectors/amlen/admin/faults';
import { RestClient, type AdminTarget } from '../connectors/amlen/admin/rest-client';
import { RC } from '../connectors/amlen/codec';
import { ReturnCodeFault } from '../connectors/amlen/faults';
import { openSession, type Session } from '../connectors/amlen/session';
import { TimeoutFault } from '../connectors/broker/faults';
import { addressOf, hostsOf, sideClientId, type BrokerTarget } from '../connectors/broker/target';
import { openStream } from '../connectors/broker/transport';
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
import {
  failure,
  MAX_TEST_SECONDS,
  sentenceOf,
  type Cause,
  type Failure,
  type TestResult,
} from './test-result';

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
/** How long a host is given to answer. */
const ANSWER_SECONDS = 5;
/** The refusals that may concern only the client id. */
const CLIENT_ID_REFUSALS = [0x02, 0x05, 0x85, 0x87];
const LOGIN_UNTESTED =
  'The login is not confirmed: the broker refused the test, which must use another client id. Connecting under the exact one would displace its rule.';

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
  if (fault.code === 'PROXY_LOGIN_REFUSED') return 'login';
  if (fault.code === 'NATIVE_OVER_WEBSOCKET') return 'settings';
  // The settings are valid and the broker has not answered, so a `config` fault must be about TLS.
  return fault.kind === 'config' ? 'tls' : 'host';
}

/** A bare handshake, over which nothing is sent. A server that wants a client certificate ends it with an alert. */
async function speaksTls(host: BrokerTarget): Promise<boolean> {
  const ending = new AbortController();
  const limit = setTimeout(() => ending.abort(), HANDSHAKE_LIMIT_MS);
  const endpoint = host.endpoint && { ...host.endpoint, scheme: '' };
  try {
    await openStream({ ...host, endpoint, tls: { rejectUnauthorized: false } }, ending.signal);
    return true;
  } catch (error) {
    return String((error as NodeJS.ErrnoException).code).includes('_ALERT_');
  } finally {
    clearTimeout(limit);
    ending.abort();
  }
}

async function failureOf(fault: Fault, host: BrokerTarget): Promise<Failure> {
  if (fault instanceof TimeoutFault) {
    if (!fault.wasEstablished) return failure('host', fault, 'Check the host and port, and any firewall.');
    const cure =
      "Something listens there, and may be no broker: IBM MQ's listener, usually on 1414, can stay silent like this. A broker's port is usually 1883, or 8883 with TLS.";
    return failure('host', fault, cure);
  }
  const cause = causeOf(fault);
  if (cause !== 'host' || host.tls || !(await speaksTls(host))) return failure(cause, fault);
  const cure = 'Give the broker a TLS configuration or an mqtts:// or wss:// URL, or use a port without TLS.';
  return failure('tls', { code: 'TLS_REQUIRED', reason: `${addressOf(host)} speaks TLS`, cure });
}

async function testHost(given: BrokerTarget, test: BrokerTest, seconds: number): Promise<TestResult> {
  const { settings, user, tls } = given;
  const host = { ...given, settings: { ...settings, keepAlive: Math.min(settings.keepAlive, seconds) } };
  const proxy = proxyOf(settings);
  const where = `${addressOf(host)}${proxy ? ` through the proxy ${hostAndPort(proxy)}` : ''}`;
  try {
    const protocolName = await connectAndClose(host, test);
    const checked = tls?.rejectUnauthorized === false ? ', whose certificate was not verified' : '';
    const login = user ? `as ${user}` : 'with no login';
    return {
      ok: true,
      reached: `${where} over ${protocolName}, ${login}${tls ? `, with TLS${checked}` : ''}`,
    };
  } catch (error) {
    test.signal.throwIfAborted();
    const code = error instanceof ConnectionFault ? error.reasonCode : undefined;
    if (settings.exactClientId && CLIENT_ID_REFUSALS.includes(code ?? 0))
      return { ok: true, reached: where, warnings: [LOGIN_UNTESTED] };
    return failureOf(faultOf(error), host);
  }
}

/**
 * Logs in at each host under a client id of its own, keeps no session, and disconnects. It passes if any
 * host does, and tells of the others. Rejects only if the signal aborts.
 */
export async function testAmlenConnection(target: BrokerTarget, test: BrokerTest): Promise<TestResult> {
  const { settings, user, password } = target;
  const problem = readBroker({ ...settings, adminUrl: '' }).problems.find(isError);
  if (problem) return failure('settings', problem);
  if (password && !user) return failure('login', NO_USER);
  const hosts = hostsOf(target);
  const { prefix, protocol, signal, use } = test;
  const seconds = use ? MAX_TEST_SECONDS : ANSWER_SECONDS;
  if (hosts.length === 1) return testHost(hosts[0] ?? target, test, seconds);

  const results = await Promise.all(
    hosts.map((host) => testHost(host, { prefix, protocol, signal }, ANSWER_SECONDS)),
  );
  const failures = results.filter((result) => !result.ok);
  const good = hosts.find((_host, index) => results[index]?.ok);
  if (!good) return { ...(failures[0] as Failure), reason: failures.map(({ reason }) => reason).join('; ') };
  const full = await testHost(good, test, seconds);
  if (!full.ok) return full;
  const others = results.filter((_result, index) => hosts[index] !== good).map(sentenceOf);
  return { ...full, warnings: [...(full.warnings ?? []), ...others] };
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
