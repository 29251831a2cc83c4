// The test of a configuration node as a dialog holds it, before any deploy.
import { brokerAddresses, readBroker } from '../../settings/broker';
import { connectionAddresses, readConnection } from '../../settings/connection';
import { SERVER_NODES } from '../../settings/node-types';
import type { Configured, FindNode } from './configured';
import { testAdminOfNode, testBrokerNode, testConnectionNode } from './server-tests';
import { serverNameOf, verifiesServer } from './tls-config';
import { failure, type Failure, type Verdict } from './verdict';

export interface Draft {
  node: Configured;
  /** The names of its credentials that were not typed, but taken from Node-RED's store. */
  stored: readonly string[];
  /** Finds a node as the editor has it. */
  find: FindNode;
  findDeployed: FindNode;
}

/** Where a login goes, and how well the way is guarded: 0 plain, 1 encrypted, 2 with the server identified. */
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
  const addresses = brokerAddresses(settings);
  return settings.tls ? overTls(addresses.join(), find(settings.tls)) : { addresses, protection: 0 };
};

const adminRoute: RouteOf = ({ saved }, find) => {
  const { adminUrl, adminTls } = readBroker(saved).settings;
  // The scheme is part of the address, and so is the path, behind which a proxy can have another server.
  return overTls(adminUrl.replace(/\/+$/, ''), find(adminTls));
};

const connectionRoute: RouteOf = ({ saved }) => {
  const { settings } = readConnection(saved);
  const { driver, ccdtUrl, queueManager, cipherSpec, peerName } = settings;
  // Only in a channel table does the queue manager's name choose the host.
  const addresses = connectionAddresses({ ...settings, queueManager: ccdtUrl && queueManager });
  // The sandbox driver speaks plain text, whatever the settings say.
  return { addresses, protection: driver === 'sandbox' ? 0 : [cipherSpec, peerName].filter(Boolean).length };
};

/**
 * A stored secret goes only where the deployed node sends it, and with no less protection. The password
 * of a key is not among `secrets`, as it never leaves this machine.
 */
function withheld(draft: Draft, secrets: Record<string, string>, routeOf: RouteOf): Failure | undefined {
  const [, secret] = Object.entries(secrets).find(([name]) => draft.stored.includes(name)) ?? [];
  if (!secret) return undefined;
  const deployed = draft.findDeployed(draft.node.id);
  const [wanted, known] = [
    routeOf(draft.node, draft.find),
    deployed && routeOf(deployed, draft.findDeployed),
  ];
  const isSame = known && wanted.addresses.every((address) => known.addresses.includes(address));
  if (isSame && wanted.protection >= known.protection) return undefined;
  const where = isSame ? 'with weaker TLS than is deployed' : 'to an address other than the deployed one';
  return failure('settings', {
    reason: `the stored ${secret} is not sent ${where}`,
    cure: 'Type it again to test these settings.',
  });
}

/** One verdict, and a second for a broker's admin URL. Rejects only if `signal` aborts. */
export async function testDraft(draft: Draft, signal: AbortSignal): Promise<Verdict[]> {
  const { node, find } = draft;
  if (node.type === SERVER_NODES.mq) {
    const refusal = withheld(draft, { password: 'password', token: 'token' }, connectionRoute);
    return [refusal ?? (await testConnectionNode(node, signal))];
  }
  const hasAdmin = readBroker(node.saved).settings.adminUrl !== '';
  const testMessaging = async (): Promise<Verdict> =>
    withheld(draft, { password: 'password' }, brokerRoute) ?? testBrokerNode(node, find, { signal });
  const testAdmin = async (): Promise<Verdict | undefined> =>
    withheld(draft, { adminPassword: 'admin password' }, adminRoute) ?? testAdminOfNode(node, find, signal);
  const verdicts = await Promise.all([testMessaging(), hasAdmin ? testAdmin() : undefined]);
  return verdicts.filter((verdict) => verdict !== undefined);
}
