import { isError } from '../common/diagnostics';
import { Fault, faultOf } from '../common/errors';
import { readConnection, type ConnectionSettings } from '../config/schemas/connection';
import { connectOptions, locateKeyRepository } from '../connectors/mq/process/connect-options';
import { hostsOf } from '../connectors/mq/process/dial';
import { allowLogin } from '../connectors/mq/process/login-gate';
import { Overdue, SLOW_TLS } from '../connectors/mq/process/mq-process';
import { openSession } from '../connectors/mq/process/open-session';
import { faultOfMq, withClientLines } from '../connectors/mq/reasons';
import { MqError, type MqSession, type MqTarget } from '../connectors/mq/session';
import { quoted } from '../topology/mqsc';
import { failure, MAX_TEST_SECONDS, type Cause, type Failure, type TestResult } from './test-result';

/** The reason codes of MQCONNX. Any other has the cause `other`. */
const REASONS_BY_CAUSE: Partial<Record<Cause, number[]>> = {
  settings: [2277, 2278, 2600],
  host: [2538],
  tls: [2381, 2391, 2393, 2397, 2398, 2399, 2400, 2371, 2380, 2392, 2396, 2401, 2402, 2553, 2596, 2603],
  channel: [2537, 2539, 2540],
  login: [2035, 2063, 2064, 2594, 2595],
  name: [2058],
  down: [2059, 2161, 2162, 2202, 2203, 2543],
};

const TLS_FIELDS = ['cipherSpec', 'keyRepository', 'keyRepositoryPassword', 'certificateLabel', 'peerName'];

/** For a host of a list that the connection did not need. */
const SPARE_HOST_SECONDS = 10;

const STOPPING = 'The queue manager is stopping. Try again once it is back.';
/** These replace the hints that promise a reconnection, which a test does not make. */
const CURES: Partial<Record<number, string>> = {
  2009: "The server closed the connection. Check that this port is an MQ listener, and see the queue manager's log.",
  2035: "Check the user and password, the channel's CHLAUTH rules, and that the user has the connect authority. The queue manager's log says which it was.",
  2063: "Check the login. The queue manager's log has the cause.",
  ...Object.fromEntries([2161, 2162, 2202, 2203].map((code) => [code, STOPPING])),
};

/** For a connection that reads. No client can see or shorten the heartbeat of its channel. */
export function heartbeatNote({ ccdtUrl, channel }: ConnectionSettings): string {
  const cure = ccdtUrl
    ? 'Ask for HBINT(30) on the channel, and in the channel table too.'
    : `Ask for ALTER CHANNEL(${quoted(channel)}) CHLTYPE(SVRCONN) HBINT(30).`;
  return `After a network fault, MQ keeps a rule's source locked until it misses the channel's heartbeat: about 6 minutes by default. ${cure} It then takes about a minute.`;
}

/** The checks that need no MQ process. */
async function checkSettings(target: MqTarget): Promise<Failure | undefined> {
  const { settings, secrets } = target;
  const problem = readConnection(settings, secrets).problems.find(isError);
  if (problem) return failure(TLS_FIELDS.includes(problem.field) ? 'tls' : 'settings', problem);
  let cause: Cause = 'tls';
  try {
    if (settings.keyRepository)
      await locateKeyRepository(settings.keyRepository, Boolean(secrets.keyRepositoryPassword));
    cause = 'settings';
    await connectOptions(target);
    return undefined;
  } catch (error) {
    return failure(cause, faultOf(error));
  }
}

function failureOf(error: unknown, { settings }: MqTarget): Failure {
  const fault = faultOfMq(error, `queue manager ${settings.queueManager}`);
  if (error instanceof MqError) {
    const [cause = 'other'] =
      Object.entries(REASONS_BY_CAUSE).find(([, codes]) => codes.includes(error.mqrc)) ?? [];
    const cure = CURES[error.mqrc];
    return failure(cause as Cause, fault, cure && withClientLines(cure, error.clientLines));
  }
  if (error instanceof Overdue) {
    const cure = 'Check the connection name, any firewall on the way, and that this port is an MQ listener.';
    return failure('host', fault, settings.keyRepository ? `${cure} ${SLOW_TLS}` : cure);
  }
  if (fault.code === 'MQ_DATA_PATH_UNWRITABLE') return failure('other', fault);
  // The settings are valid, so a `config` fault means that the driver did not load.
  return failure(error instanceof Fault && error.kind === 'config' ? 'client' : 'other', fault);
}

function describe({ settings, secrets }: MqTarget, { queueManager }: MqSession, host: string): string {
  const { driver, ccdtUrl, channel, cipherSpec } = settings;
  const hasToken = Boolean(secrets.token) || settings.tokenFile !== '';
  const login = secrets.user ? `as ${secrets.user}` : hasToken ? 'with a token' : 'with no login';
  const route = ccdtUrl ? `through ${ccdtUrl}` : `at ${host} through channel ${channel}`;
  const name = `queue manager ${queueManager || settings.queueManager}`;
  if (driver === 'sandbox') return `the sandbox's ${name} ${route}, ${login}`;
  return `${name} ${route}, ${login}${cipherSpec ? `, with TLS (${cipherSpec})` : ''}`;
}

/** Undefined if this one host of a list accepts a connection. */
async function errorAt(host: string, { settings, secrets }: MqTarget, signal: AbortSignal): Promise<unknown> {
  const callTimeout = Math.min(settings.callTimeout, SPARE_HOST_SECONDS);
  const target = { secrets, settings: { ...settings, connectionName: host, callTimeout } };
  allowLogin(target);
  try {
    await (await openSession(target, { signal, onLost: () => undefined })).close();
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return error;
  }
}

function hostWarning(host: string, error: unknown, target: MqTarget): string {
  const { cause, reason, cure } = failureOf(error, target);
  if (cause !== 'host' && cause !== 'down') return `Host ${host} cannot be used: ${reason}. ${cure}`;
  return `Host ${host} is down: ${reason}. That is normal for a standby instance. For any other, check its name and its listener.`;
}

/**
 * Connects, lets `use` work on the session, and disconnects. By itself it opens no object, so it
 * disturbs nothing. Rejects only if `signal` aborts or `use` rejects.
 */
export async function testMqConnection(
  given: MqTarget,
  signal: AbortSignal,
  use?: (session: MqSession) => Promise<void>,
): Promise<TestResult> {
  const refusal = await checkSettings(given);
  if (refusal) return refusal;
  const callTimeout = Math.min(given.settings.callTimeout, MAX_TEST_SECONDS);
  const target = { ...given, settings: { ...given.settings, callTimeout } };
  const hosts = hostsOf(await connectOptions(target));
  /** By host. Undefined for one that was reached. */
  const errors = new Map<string, unknown>();
  const onHost = (host: string, error?: unknown): void => void errors.set(host, error);
  let session: MqSession;
  allowLogin(target);
  try {
    session = await openSession(target, { signal, onLost: () => undefined, onHost });
  } catch (error) {
    signal.throwIfAborted();
    const failed = failureOf(error, target);
    if (hosts.length === 1) return failed;
    const each = hosts.map(
      (host) =>
        `Host ${host}: ${errors.has(host) ? failureOf(errors.get(host), target).reason : 'not tried'}.`,
    );
    return { ...failed, cure: [failed.cure, ...each].join(' ') };
  }
  try {
    await use?.(session);
    if (hosts.length === 1)
      return { ok: true, reached: describe(target, session, target.settings.connectionName) };
    const reached = hosts.filter((host) => errors.has(host) && errors.get(host) === undefined).join();
    const untried = hosts.filter((host) => !errors.has(host));
    await Promise.all(untried.map(async (host) => onHost(host, await errorAt(host, target, signal))));
    const warnings = hosts.flatMap((host) =>
      errors.get(host) ? hostWarning(host, errors.get(host), target) : [],
    );
    return { ok: true, reached: describe(target, session, reached), warnings };
  } finally {
    await session.close();
  }
}
