// Reads a broker's Host and Proxy. No finding quotes them, since they may hold a password.
import { error, type Finding } from '../../common/diagnostics';

export const MQTT_PORT = 1883;
const MAX_HOSTS = 16;
const BROKER_PORTS: Partial<Record<string, number>> = { mqtt: MQTT_PORT, mqtts: 8883, ws: 80, wss: 443 };
const PROXY_PORTS: Partial<Record<string, number>> = { http: 80, https: 443, socks5: 1080, socks5h: 1080 };

const NAME = /^[\p{L}\p{N}._-]+$/u;
const IPV6 = /^[\da-f]*:[\da-f]*:[\da-f:.]*$/i;
const PARTS = /^(?:([a-z\d]+):\/\/)?(?:\[([^\]]+)\]|([^:/?]+))(?::(\d{1,5}))?([/?][^\s#]*)?$/i;
const SECRET_IN_QUERY = /[?&][^=&]*(pass|pwd|secret|token|sig|key|credential)[^=&]*=/i;

export interface Endpoint {
  /** In lower case. Blank for a plain host. */
  scheme: string;
  /** An IPv6 address has no brackets. */
  host: string;
  port: number;
  /** With any query. Blank for none. */
  path: string;
}

export const isWebSocket = ({ scheme }: Endpoint): boolean => scheme === 'ws' || scheme === 'wss';
export const hasTlsScheme = ({ scheme }: Endpoint): boolean => scheme === 'mqtts' || scheme === 'wss';
export const pathOf = ({ path }: Endpoint): string => path.replace(/\/?(\?.*)?$/, '');
export const hostAndPort = ({ host, port }: Endpoint): string =>
  host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;

function parse(text: string, portFor: (scheme: string) => number | undefined): Endpoint | undefined {
  const parts = PARTS.exec(IPV6.test(text) ? `[${text}]` : text);
  if (!parts) return undefined;
  const [, given = '', bracketed, name = '', digits, path = ''] = parts;
  const scheme = given.toLowerCase();
  const usual = portFor(scheme);
  if (usual === undefined || !(bracketed ? IPV6.test(bracketed) : NAME.test(name))) return undefined;
  const endpoint = { scheme, host: bracketed ?? name, port: Number(digits ?? usual), path };
  const isPathAllowed = isWebSocket(endpoint) || path === '' || (path === '/' && scheme !== '');
  return isPathAllowed && endpoint.port >= 1 && endpoint.port <= 65535 ? endpoint : undefined;
}

const portIn = (ports: typeof BROKER_PORTS, scheme: string): number | undefined =>
  Object.hasOwn(ports, scheme) ? ports[scheme] : undefined;

/** Empty if any is invalid. One that names no port takes `port`, or its scheme's while `port` is the default. */
export function endpointsOf({ host, port }: { host: string; port: number }): Endpoint[] {
  const portFor = (scheme: string): number | undefined => {
    const usual = portIn(BROKER_PORTS, scheme || 'mqtt');
    return usual && (port === MQTT_PORT ? usual : port);
  };
  const endpoints = host.split(',').map((each) => parse(each.trim(), portFor));
  return endpoints.every((each) => each !== undefined) ? endpoints : [];
}

export const proxyOf = ({ proxy }: { proxy: string }): Endpoint | undefined =>
  parse(proxy.trim(), (scheme) => portIn(PROXY_PORTS, scheme));

function loginInUrl(fields: string): Finding {
  const cure = `Remove it, and give it as ${fields}. Only credentials are kept out of the flow file.`;
  return error('SECRET_IN_URL', 'holds a login', cure);
}

export function checkHosts(settings: { host: string; port: number; tls: string }): Finding | undefined {
  if (
    /(^|,)\s*(\w+:\/\/)?[^/,]*@|:\/\/[^/]*:[^/]*\D[^/]*@/.test(settings.host) ||
    SECRET_IN_QUERY.test(settings.host)
  )
    return loginInUrl('User and Password');
  const endpoints = endpointsOf(settings);
  if (endpoints.length === 0) {
    const cure = 'Use a host, host:port, or an mqtt, mqtts, ws or wss URL. Put commas between several.';
    return error('ADDRESS_INVALID', 'is not a host name, an address or a URL', cure);
  }
  if (endpoints.length > MAX_HOSTS)
    return error('ADDRESS_INVALID', `lists over ${MAX_HOSTS} hosts`, 'List fewer.');
  const isPlain = (each: Endpoint): boolean => !hasTlsScheme(each) && (each.scheme !== '' || !settings.tls);
  if (!endpoints.some(isPlain) || !(settings.tls || endpoints.some(hasTlsScheme))) return undefined;
  const cure = 'Use mqtts:// or wss:// for every host, or no TLS at all.';
  return error('TLS_MIXED', 'would send in plain text, although TLS is asked for', cure);
}

export function checkProxy(settings: { proxy: string }): Finding | undefined {
  if (settings.proxy.includes('@')) return loginInUrl("the proxy's User and Password");
  if (settings.proxy === '' || proxyOf(settings)) return undefined;
  return error('ADDRESS_INVALID', 'is not like http://proxy:3128', 'Use an http, https or socks5 URL.');
}
