// Tests the connections of a configuration node that is not running.
import { readFileSync, statSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { error, isError, quote, type FieldProblem } from '../common/diagnostics';
import { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import { readBroker } from '../config/schemas/broker';
import { readConnection } from '../config/schemas/connection';
import { isVariable, problemAt } from '../config/schemas/fields';
import { serverInfoOf } from '../config/server-info';
import { proxyServerOf } from '../connectors/broker/proxy';
import type { MqSession, MqTarget } from '../connectors/mq/session';
import { testAmlenAdmin, testAmlenConnection, type BrokerTest } from './amlen-connection';
import { testAmqpConnection } from './amqp-connection';
import type { Configured, FindNode } from '../config/flow-scopes';
import { testMqConnection } from './mq-connection';
import { failure, type Failure, type TestResult } from './test-result';

const TLS_NODE = 'tls-config';

/** Ample for a bundle of every public CA. */
const MAX_FILE_BYTES = 4 * MIB;
const PARTS = ['cert', 'key', 'ca'] as const;

type Material = Pick<ConnectionOptions, (typeof PARTS)[number] | 'pfx'>;

function unusableTls(flaw: string): Fault {
  return new Fault(
    'config',
    'TLS_CONFIG_INVALID',
    `the TLS configuration ${flaw}`,
    'Correct it, or pick another.',
  );
}

function read(file: string): Buffer {
  let flaw = 'not a file of up to 4 MiB';
  try {
    const about = statSync(file);
    if (about.isFile() && about.size <= MAX_FILE_BYTES) return readFileSync(file);
  } catch (error) {
    flaw = String((error as NodeJS.ErrnoException).code);
  }
  throw unusableTls(`cannot read ${quote(file)} (${flaw})`);
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value.trim() : '');

function materialOf({ saved, credentials, variables }: Configured): Material {
  const each = (valueOf: (part: string) => string | Buffer | undefined): Material =>
    Object.fromEntries(PARTS.map((part) => [part, valueOf(part) || undefined]));
  const fileAt = (field: string): Buffer | undefined =>
    textOf(saved[field]) ? read(textOf(saved[field])) : undefined;

  // The first two kinds came with Node-RED 5.
  if (saved.certType === 'pfx') {
    const { p12data } = credentials;
    return { pfx: fileAt('p12') ?? (p12data && Buffer.from(p12data, 'base64')) };
  }
  if (saved.certType === 'env') {
    const nameOf = (part: string): string => textOf(saved[`${part}Env`]);
    return each((part) => nameOf(part) && textOf(variables(nameOf(part))));
  }
  if (PARTS.some((part) => textOf(saved[part]))) return each(fileAt);
  return each((part) => credentials[`${part}data`]);
}

export const serverNameOf = ({ saved }: Configured): string => textOf(saved.servername);

export const verifiesServer = ({ saved }: Configured): boolean => saved.verifyservercert !== false;

/** What Node-RED's `tls-config` would give a connection, for one that is not running. Throws a Fault. */
function tlsOptionsOf(node: Configured | undefined): ConnectionOptions {
  if (node?.type !== TLS_NODE) throw unusableTls('is missing or disabled');
  const material = materialOf(node);
  if (!material.cert !== !material.key) throw unusableTls('has only one of a certificate and its key');
  const protocol = textOf(node.saved.alpnprotocol);
  const options: ConnectionOptions = {
    ...material,
    passphrase: node.credentials.passphrase,
    servername: serverNameOf(node) || undefined,
    ALPNProtocols: protocol ? [protocol] : undefined,
    rejectUnauthorized: verifiesServer(node),
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}

const isAboutAdmin = (field: string): boolean => field.startsWith('admin');

/**
 * Node-RED would send an unset variable's name as the credential. The name is not shown, in case it is a
 * password after all.
 */
function unsetVariables({ credentials }: Configured): FieldProblem[] {
  const unset = error('VARIABLE_NOT_SET', 'names an environment variable that is not set', 'Define it.');
  return Object.keys(credentials)
    .filter((name) => isVariable(credentials[name]))
    .map((name) => problemAt(name, unset));
}

function firstError(problems: readonly FieldProblem[]): Failure | undefined {
  const problem = problems.find(isError);
  return problem && failure('settings', problem);
}

async function withTls(
  id: string,
  find: FindNode,
  test: (tls: ConnectionOptions | undefined) => Promise<TestResult>,
): Promise<TestResult> {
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
): Promise<TestResult> {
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

/** For a connection whose driver is `amqp`. `use` is called once it is reached. */
export async function testAmqpNode(
  node: Configured,
  find: FindNode,
  signal: AbortSignal,
  use?: (target: MqTarget) => Promise<void>,
): Promise<TestResult> {
  const { user, password, token, keyRepositoryPassword } = node.credentials;
  const secrets = { user, password, token, keyRepositoryPassword };
  const { settings, problems } = readConnection(node.saved, secrets);
  return (
    firstError([...unsetVariables(node), ...problems]) ??
    withTls(settings.tls, find, async (tls) => {
      const result = await testAmqpConnection({ settings, secrets, tls }, signal);
      if (result.ok) await use?.({ settings, secrets, tls });
      return result;
    })
  );
}

/** By the broker's own protocol, unless another is given. */
export async function testBrokerNode(
  node: Configured,
  find: FindNode,
  test: Partial<BrokerTest> & Pick<BrokerTest, 'signal'>,
): Promise<TestResult> {
  const { settings, problems } = readBroker(node.saved);
  const { user, password, proxyUser, proxyPassword } = node.credentials;
  const { prefix } = serverInfoOf('amlen', node.id, node.saved);
  return (
    firstError([...problems, ...unsetVariables(node)].filter(({ field }) => !isAboutAdmin(field))) ??
    withTls(settings.tls, find, (tls) =>
      testAmlenConnection(
        { settings, user, password, tls, proxyUser, proxyPassword },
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
): Promise<TestResult | undefined> {
  const { settings, problems } = readBroker(node.saved);
  const { adminUrl: url, adminEndpoint: endpoint } = settings;
  const { adminUser: user, adminPassword: password, proxyUser, proxyPassword } = node.credentials;
  if (!url) return undefined;
  const proxy = proxyServerOf({ settings, proxyUser, proxyPassword });
  const applies = ({ field }: { field: string }): boolean => isAboutAdmin(field) || field.startsWith('proxy');
  return (
    firstError([...problems, ...unsetVariables(node)].filter(applies)) ??
    withTls(settings.adminTls, find, (tls) =>
      testAmlenAdmin({ url, endpoint, user, password, tls, proxy }, signal),
    )
  );
}
