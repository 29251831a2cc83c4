import { Fault } from '../../delivery/fault';
import { isError, quote } from '../../rules/problem';
import { readBroker } from '../../settings/broker';
import type { Saved } from '../../settings/fields';
import { readFlag } from './fields';
import { valueIn } from './rest-json';

/** That of the endpoint that Amlen ships for all protocols. */
const STOCK_PORT = 16102;

/** Amlen's own bridge needed no endpoint, so its configuration only hints at the one to use. */
export interface BrokerChoice {
  /** For an amlen-broker node. */
  properties: Saved;
  address: string;
  /** Neither the user nor an admin URL gave the host, or neither the user nor an endpoint the port. */
  isGuess: boolean;
  endpoint: { name: string; isSecured: boolean } | undefined;
}

function textIn(endpoint: Saved, field: string): string {
  const value = valueIn(endpoint, field);
  return typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
}

/** The native protocol is JMS's. */
function takesNative(endpoint: Saved): boolean {
  const isOn = readFlag(valueIn(endpoint, 'Enabled')) !== false;
  return isOn && /^$|\b(?:all|jms)\b/i.test(textIn(endpoint, 'Protocol')) && textIn(endpoint, 'Port') !== '';
}

function parseAddress(address: string): { host: string; port: string | undefined } {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:]+))(?::(\d+))?$/.exec(address.trim()) ?? [];
  const host = bracketed ?? plain ?? '';
  if (readBroker({ host, port }).problems.some(isError)) {
    const cure = `Give a host, or a host and port such as amlen:${STOCK_PORT}.`;
    throw new Fault('config', `the address of Amlen is ${quote(address)}`, cure);
  }
  return { host, port };
}

/** `address` is the user's `host` or `host:port`, or blank. Throws a Fault if it is neither. */
export function chooseBroker(
  endpoints: ReadonlyMap<string, Saved>,
  address: string,
  adminUrl: string | undefined,
): BrokerChoice {
  const given = address.trim() === '' ? undefined : parseAddress(address);
  const [name, endpoint = {}] =
    [...endpoints]
      .filter(([, other]) => takesNative(other))
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .find(([, other]) => !given?.port || textIn(other, 'Port') === given.port) ?? [];
  const knownHost = given?.host ?? (adminUrl && new URL(adminUrl).hostname.replace(/^\[|\]$/g, ''));
  const bound = textIn(endpoint, 'Interface').replace(/^(?:all|\*|0\.0\.0\.0)$|^\[|\]$/gi, '');
  const knownPort = given?.port ?? textIn(endpoint, 'Port');
  const [host, port] = [knownHost ?? (bound || 'localhost'), Number(knownPort) || STOCK_PORT];
  return {
    properties: {
      name: 'Amlen',
      host,
      port,
      protocol: 'native',
      ...(adminUrl && name !== undefined && { adminUrl, adminEndpoint: name }),
    },
    address: `${host.includes(':') ? `[${host}]` : host}:${port}`,
    isGuess: knownHost === undefined || knownPort === '',
    endpoint:
      name === undefined ? undefined : { name, isSecured: textIn(endpoint, 'SecurityProfile') !== '' },
  };
}
