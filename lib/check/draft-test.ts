// Tests a configuration node as its dialog has it, and keeps stored secrets from going anywhere new.
import { brokerAddresses, readBroker } from '../config/schemas/broker';
import { endpointsOf, hasTlsScheme } from '../config/schemas/broker-address';
import { connectionAddresses, readConnection } from '../config/schemas/connection';
import { SERVER_NODES } from '../config/schemas/node-types';
import type { Configured, FindNode } from '../config/flow-scopes';
import {
  serverNameOf,
  testAdminOfNode,
  testAmqpNode,
  testBrokerNode,
  testConnectionNode,
  verifiesServer,
} from './node-tests';
import { probeLockQueue } from './lock-probe';
import { faultOnStateQueue } from './probes';
import { failure, type Failure, type TestResult } from './test-result';

/** A configuration node as its dialog has it, before any deploy. */
export interface Draft {
  node: Configured;
  /** The names of its credentials that were not typed, but taken from Node-RED's store. */
  stored: readonly string[];
  /** Finds a node as the editor has it. */
  find: FindNode;
  findDeployed: FindNode;
}

/** Where a login is sent, and its protection: 0 plain, 1 encrypted, 2 with the server's identity verified. */
interface Route {
  addresses: string[];
  protection: number;
}

type RouteOf = (node: Configured, find: FindNode) => Route;

/** A proxy can choose the server by the name that TLS asks for, so that is part of the address. */
function overTls(address: string, tls: Configured | undefined): Route {
  return {
    addresses: [tls && serverNameOf(tls) ? `${address} as ${serverNameOf(tls)}` : address],
    protection: !tls || verifiesServer(tls) ? 2 : 1,
  };
}

const brokerRoute: RouteOf = ({ saved }, find) => {
  const { settings } = readBroker(saved);
  // A proxy sees the login, or chooses who does.
  const addresses = brokerAddresses(settings).map((address) => `${address} ${settings.proxy}`);
  if (!settings.tls && !endpointsOf(settings).every(hasTlsScheme)) return { addresses, protection: 0 };
  const routes = addresses.map((address) => overTls(address, find(settings.tls)));
  return { addresses: routes.flatMap((route) => route.addresses), protection: routes[0]?.protection ?? 0 };
};

const proxyRoute: RouteOf = ({ saved }) => ({ addresses: [readBroker(saved).settings.proxy], protection: 0 });

const adminRoute: RouteOf = ({ saved }, find) => {
  const { adminUrl, adminTls, proxy } = readBroker(saved).settings;
  // The scheme is part of the address, and so is the path, behind which a proxy can have another server.
  return overTls(`${adminUrl.replace(/\/+$/, '')} ${proxy}`, find(adminTls));
};

const connectionRoute: RouteOf = ({ saved }, find) => {
  const { settings } = readConnection(saved);
  const { driver, ccdtUrl, queueManager, cipherSpec, peerName } = settings;
  // Only in a channel table does the queue manager's name choose the host.
  const addresses = connectionAddresses({ ...settings, queueManager: ccdtUrl && queueManager });
  if (driver === 'amqp' && settings.tls) {
    const routes = addresses.map((address) => overTls(address, find(settings.tls)));
    return { addresses: routes.flatMap((route) => route.addresses), protection: routes[0]?.protection ?? 0 };
  }
  // The sandbox driver speaks plain text, whatever the settings say.
  return { addresses, protection: driver === 'sandbox' ? 0 : [cipherSpec, peerName].filter(Boolean).length };
};

/**
 * A stored secret goes only where the deployed node sends it, and with no less protection. The password
 * of a key is not among `secrets`, as it never leaves this machine.
 */
function checkStoredSecret(
  draft: Draft,
  secrets: Record<string, string>,
  routeOf: RouteOf,
): Failure | undefined {
  const [, secret] = Object.entries(secrets).find(([name]) => draft.stored.includes(name)) ?? [];
  if (!secret) return undefined;
  const deployed = draft.findDeployed(draft.node.id);
  const wanted = routeOf(draft.node, draft.find);
  const known = deployed && routeOf(deployed, draft.findDeployed);
  const isSame = known && wanted.addresses.every((address) => known.addresses.includes(address));
  if (isSame && wanted.protection >= known.protection) return undefined;
  const where = isSame ? 'with weaker TLS than is deployed' : 'to an address other than the deployed one';
  return failure('settings', {
    code: 'STORED_SECRET_WITHHELD',
    reason: `the stored ${secret} is not sent ${where}`,
    cure: 'Type it again to test these settings.',
  });
}

/** A token file is a stored secret that cannot be typed again. */
function checkTokenFile(draft: Draft): Failure | undefined {
  const fileOf = (node: Configured | undefined): string =>
    readConnection(node?.saved ?? {}).settings.tokenFile;
  const file = fileOf(draft.node);
  const isWithheld =
    file !== fileOf(draft.findDeployed(draft.node.id)) ||
    checkStoredSecret({ ...draft, stored: ['file'] }, { file: 'token' }, connectionRoute) !== undefined;
  if (!file || !isWithheld) return undefined;
  return failure('settings', {
    code: 'STORED_SECRET_WITHHELD',
    reason: 'a token file is read only for the settings that are deployed',
    cure: 'Deploy first, or type a token in its place to test these settings.',
  });
}

async function testWithQueues(node: Configured, signal: AbortSignal): Promise<TestResult[]> {
  const { stateQueue, lockQueue } = readConnection(node.saved).settings;
  const ofQueue: TestResult[] = [];
  const result = await testConnectionNode(node, signal, async (session) => {
    if (stateQueue) {
      const fault = await faultOnStateQueue(session, stateQueue);
      const reached = `the state queue ${stateQueue}, which opens to get, put and browse`;
      ofQueue.push(fault ? failure('state', fault) : { ok: true, reached });
    }
    if (!lockQueue) return;
    const found = await probeLockQueue(session, lockQueue);
    if (typeof found !== 'string') ofQueue.push(failure('lock', found));
    else ofQueue.push({ ok: true, reached: `the lock queue ${lockQueue}, which is ${found}` });
  });
  return [result, ...ofQueue];
}

/** One result, and one more for each of a state queue, a lock queue and a broker's admin URL. Rejects only if `signal` aborts. */
export async function testDraft(draft: Draft, signal: AbortSignal): Promise<TestResult[]> {
  const { node, find } = draft;
  if (node.type === SERVER_NODES.mq) {
    const refusal =
      checkTokenFile(draft) ??
      checkStoredSecret(draft, { password: 'password', token: 'token' }, connectionRoute);
    if (refusal) return [refusal];
    const isAmqp = readConnection(node.saved).settings.driver === 'amqp';
    return isAmqp ? [await testAmqpNode(node, find, signal)] : testWithQueues(node, signal);
  }
  const { adminUrl, proxy } = readBroker(node.saved).settings;
  const hasAdmin = adminUrl !== '';
  const ofProxy = proxy
    ? checkStoredSecret(draft, { proxyPassword: 'proxy password' }, proxyRoute)
    : undefined;
  const testMessaging = async (): Promise<TestResult> =>
    checkStoredSecret(draft, { password: 'password' }, brokerRoute) ??
    ofProxy ??
    testBrokerNode(node, find, { signal });
  const testAdmin = async (): Promise<TestResult | undefined> =>
    checkStoredSecret(draft, { adminPassword: 'admin password' }, adminRoute) ??
    ofProxy ??
    testAdminOfNode(node, find, signal);
  const results = await Promise.all([testMessaging(), hasAdmin ? testAdmin() : undefined]);
  return results.filter((result) => result !== undefined);
}
