// From a configuration node to its connection tests.
import type { ConnectionOptions } from 'node:tls';
import { Fault } from '../../delivery/fault';
import { factsOf } from '../../flow/server-facts';
import type { MqSession } from '../../mq/session';
import { isError, type FieldProblem } from '../../rules/problem';
import { readBroker } from '../../settings/broker';
import { readConnection } from '../../settings/connection';
import { isVariable, problemAt } from '../../settings/fields';
import { testAmlenAdmin, testAmlenConnection, type BrokerTest } from './amlen-connection';
import type { Configured, FindNode } from './configured';
import { testMqConnection } from './mq-connection';
import { tlsOptionsOf } from './tls-config';
import { failure, unusable, type Failure, type Verdict } from './verdict';

const isAboutAdmin = (field: string): boolean => field.startsWith('admin');

/** Node-RED would send such a credential as it stands. The name is not shown, in case it is a password after all. */
function unsetVariables({ credentials }: Configured): FieldProblem[] {
  const message = 'names an environment variable that is not set. Define it.';
  return Object.keys(credentials)
    .filter((name) => isVariable(credentials[name]))
    .map((name) => problemAt(name, { severity: 'error', message }));
}

function firstError(problems: readonly FieldProblem[]): Failure | undefined {
  const problem = problems.find(isError);
  return problem && unusable('settings', problem.message);
}

async function withTls(
  id: string,
  find: FindNode,
  test: (tls: ConnectionOptions | undefined) => Promise<Verdict>,
): Promise<Verdict> {
  let tls: ConnectionOptions | undefined;
  try {
    tls = id ? tlsOptionsOf(find(id)) : undefined;
  } catch (error) {
    if (error instanceof Fault) return failure('tls', error);
    throw error;
  }
  return test(tls);
}

export async function testConnectionNode(
  node: Configured,
  signal: AbortSignal,
  use?: (session: MqSession) => Promise<void>,
): Promise<Verdict> {
  const { user, password, token, keyRepositoryPassword } = node.credentials;
  const secrets = { user, password, token, keyRepositoryPassword };
  const { settings, problems } = readConnection(node.saved, secrets);
  // A value that could not be read has become its default, which must not be tested in its place.
  const stillSeen = readConnection(settings, secrets).problems.map(({ field }) => field);
  const hidden = problems.filter(({ field }) => !stillSeen.includes(field));
  return (
    firstError([...unsetVariables(node), ...hidden]) ?? testMqConnection({ settings, secrets }, signal, use)
  );
}

/** By the broker's own protocol, unless another is given. */
export async function testBrokerNode(
  node: Configured,
  find: FindNode,
  test: Partial<BrokerTest> & Pick<BrokerTest, 'signal'>,
): Promise<Verdict> {
  const { settings, problems } = readBroker(node.saved);
  const { user, password } = node.credentials;
  const { prefix } = factsOf('amlen', node.id, node.saved);
  return (
    firstError([...problems, ...unsetVariables(node)].filter(({ field }) => !isAboutAdmin(field))) ??
    withTls(settings.tls, find, (tls) =>
      testAmlenConnection(
        { settings, user, password, tls },
        { prefix, protocol: settings.protocol, ...test },
      ),
    )
  );
}

/** Undefined for a broker with no admin URL. */
export async function testAdminOfNode(
  node: Configured,
  find: FindNode,
  signal: AbortSignal,
): Promise<Verdict | undefined> {
  const { settings, problems } = readBroker(node.saved);
  const { adminUrl: url, adminEndpoint: endpoint } = settings;
  const { adminUser: user, adminPassword: password } = node.credentials;
  if (!url) return undefined;
  return (
    firstError([...problems, ...unsetVariables(node)].filter(({ field }) => isAboutAdmin(field))) ??
    withTls(settings.adminTls, find, (tls) => testAmlenAdmin({ url, endpoint, user, password, tls }, signal))
  );
}
