// Tests a connection over AMQP, and probes what a flow needs of it. No message is read or written.
import { faultOf, type Fault } from '../common/errors';
import { hostsIn } from '../config/schemas/connection';
import { nameOfHost, type AmqpConnection } from '../connectors/amqp/connection';
import { dial } from '../connectors/amqp/dial';
import { attachReceiver, attachSender } from '../connectors/amqp/links';
import { uniqueContainerId } from '../connectors/amqp/names';
import { allowLogin } from '../connectors/mq/process/login-gate';
import type { MqTarget } from '../connectors/mq/session';
import type { Need } from './needs';
import { failed, NOT_KNOWN, passed, untried, WOULD_SUBSCRIBE, type ProbeResult } from './probes';
import { failure, MAX_TEST_SECONDS, type Cause, type TestResult } from './test-result';

const CAUSES: Partial<Record<string, Cause>> = {
  AMQP_UNREACHABLE: 'host',
  AMQP_TIMEOUT: 'host',
  AMQP_PROTOCOL_ERROR: 'channel',
  AMQP_TLS_FAILED: 'tls',
  TLS_CONFIG_INVALID: 'tls',
  MQRC_NOT_AUTHORIZED: 'login',
};

/** Gives the host that was reached. */
function reach(target: MqTarget, signal: AbortSignal): Promise<string> {
  return dial(target, { containerId: uniqueContainerId() }, signal, async (connection) => {
    await connection.close();
    return connection.host;
  });
}

/** Rejects only if `signal` aborts. */
export async function testAmqpConnection(given: MqTarget, signal: AbortSignal): Promise<TestResult> {
  const callTimeout = Math.min(given.settings.callTimeout, MAX_TEST_SECONDS);
  const settings = { ...given.settings, callTimeout };
  const results: (string | Fault)[] = [];
  for (const host of hostsIn(settings)) {
    const target = { ...given, settings: { ...settings, connectionName: nameOfHost(host) } };
    allowLogin(target);
    const result = await reach(target, signal).catch(faultOf);
    signal.throwIfAborted();
    results.push(result);
    // Each further host would count one more failure against the account.
    if (typeof result !== 'string' && CAUSES[result.code] === 'login') return failure('login', result);
  }
  const faults = results.filter((result) => typeof result !== 'string');
  const reached = results.filter((result) => typeof result === 'string');
  const [first] = faults;
  if (first && reached.length === 0) {
    const reason = faults.map((fault) => fault.reason).join('; ');
    return failure(CAUSES[first.code] ?? 'other', { code: first.code, reason, cure: first.cure });
  }
  // A user who has mended the password wants the deployed connection to try it too.
  allowLogin(given);
  const login = given.secrets.user ? `as ${given.secrets.user}` : 'with no login';
  return {
    ok: true,
    reached: `the AMQP channel at ${reached.join(', ')}, ${login}${given.tls ? ', with TLS' : ''}`,
    warnings: faults.map(
      ({ reason }) => `One host cannot be used: ${reason}. That is normal for a standby instance.`,
    ),
  };
}

/** A link that has no credit and sends nothing moves no message. */
export async function probeAmqp(target: MqTarget, need: Need, signal: AbortSignal): Promise<ProbeResult> {
  const probe = (attach: (connection: AmqpConnection) => Promise<unknown>): Promise<ProbeResult> =>
    dial(target, { containerId: uniqueContainerId() }, signal, async (connection) => {
      await attach(connection);
      await connection.close();
      return passed();
    }).catch((error: unknown) => failed(faultOf(error)));

  if (need.action === 'read') {
    const { input } = need;
    return input.kind === 'queue'
      ? probe((connection) => attachReceiver(connection, input))
      : WOULD_SUBSCRIBE;
  }
  if (need.action !== 'write') return untried('AMQP cannot show this.');
  if (need.name === '') return NOT_KNOWN;
  const kind = need.kind === 'queue' ? 'queue' : 'topic';
  return probe((connection) => attachSender(connection, { kind, name: need.name }, false));
}
