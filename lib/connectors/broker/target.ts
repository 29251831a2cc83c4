import { randomBytes } from 'node:crypto';
import type { ConnectionOptions } from 'node:tls';
import { Fault } from '../../common/errors';
import type { BrokerSettings } from '../../config/schemas/broker';
import {
  endpointsOf,
  hasTlsScheme,
  hostAndPort,
  isWebSocket,
  pathOf,
  type Endpoint,
} from '../../config/schemas/broker-address';
import type { SessionHosts } from '../../state/session-hosts';

/** What is needed to connect to a broker. With `tls`, even empty, nothing is sent in plain text. */
export interface BrokerTarget {
  settings: BrokerSettings;
  user?: string;
  password?: string;
  tls?: ConnectionOptions;
  proxyUser?: string;
  proxyPassword?: string;
  /** Without it, the host of a session is known only as long as this object lasts. */
  sessionHosts?: SessionHosts;
  /** Set by `hostsOf`: the one host that is meant. */
  endpoint?: Endpoint;
}

const hosts = new WeakMap<BrokerTarget, BrokerTarget[]>();

/** A target for each host of the list. They are the same objects each time. */
export function hostsOf(target: BrokerTarget): BrokerTarget[] {
  if (target.endpoint) return [target];
  const known =
    hosts.get(target) ??
    endpointsOf(target.settings).map((endpoint) => {
      const tls = target.tls ?? (hasTlsScheme(endpoint) ? {} : undefined);
      return { ...target, endpoint, tls };
    });
  hosts.set(target, known);
  return known;
}

/** Of a list, the first. */
export function endpointOf(target: BrokerTarget): Endpoint {
  const endpoint = hostsOf(target)[0]?.endpoint;
  if (endpoint) return endpoint;
  throw new Fault('config', 'ADDRESS_INVALID', 'the host of the broker is not valid', 'Correct it.');
}

export function addressOf(target: BrokerTarget): string {
  const endpoint = endpointOf(target);
  const address = hostAndPort(endpoint);
  return isWebSocket(endpoint) ? `${endpoint.scheme}://${address}${pathOf(endpoint)}` : address;
}

/** `clientIdFlaw` is why the protocol does not allow the client id, if it does not. */
export function checkLogin({ user, password }: BrokerTarget, clientIdFlaw: string | undefined): void {
  if (password && !user) {
    const cure = 'Give the user too; for a token, any name.';
    throw new Fault('config', 'PASSWORD_WITHOUT_USER', 'there is a password but no user', cure);
  }
  if (clientIdFlaw) {
    const cure = 'Change the prefix or the name of the rule.';
    throw new Fault('config', 'CLIENT_ID_INVALID', `the client id ${clientIdFlaw}`, cure);
  }
}

/**
 * The client id of a second connection. It is partly random, since a clean session under an id that
 * some rule happens to have would wipe out that rule's backlog.
 */
export function sideClientId(clientId: string, purpose: string): string {
  return `${clientId}-${purpose}-${randomBytes(4).toString('hex')}`;
}
