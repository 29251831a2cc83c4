// Opens a tunnel through an HTTP or SOCKS5 proxy. The proxy looks up the name of the far end.
import http from 'node:http';
import type { Socket } from 'node:net';
import { SocksClient } from 'socks';
import { Fault, textOf } from '../../common/errors';
import { hostAndPort, proxyOf, type Endpoint } from '../../config/schemas/broker-address';
import { isTlsError } from './faults';
import type { BrokerTarget } from './target';

const ALLOW = 'Check that the broker is running, and that the proxy allows its host and port.';

export interface ProxyServer extends Endpoint {
  user?: string;
  password?: string;
}

export function proxyServerOf({
  settings,
  proxyUser: user,
  proxyPassword: password,
}: Pick<BrokerTarget, 'settings' | 'proxyUser' | 'proxyPassword'>): ProxyServer | undefined {
  const endpoint = proxyOf(settings);
  return endpoint && { ...endpoint, user, password };
}

export function proxyUnreachable(proxy: Endpoint, error: unknown): Fault {
  const cause = (error as NodeJS.ErrnoException).code ?? 'closed';
  if (isTlsError(cause)) {
    const cure = 'Check that the proxy speaks TLS there. For a private CA, set NODE_EXTRA_CA_CERTS.';
    return new Fault(
      'config',
      'PROXY_TLS_FAILED',
      `TLS with the proxy ${hostAndPort(proxy)} failed (${cause})`,
      cure,
    );
  }
  const cure = 'Check the scheme, host and port of the proxy, and that it is running.';
  const reason = `cannot reach the proxy ${hostAndPort(proxy)} (${cause})`;
  return new Fault('connection', 'PROXY_UNREACHABLE', reason, cure);
}

function loginRefused(proxy: Endpoint): Fault {
  const reason = `the proxy ${hostAndPort(proxy)} refused the login`;
  return new Fault('config', 'PROXY_LOGIN_REFUSED', reason, "Check the proxy's User and Password.");
}

function tunnelRefused(proxy: Endpoint, broker: Endpoint, cause: string): Fault {
  const reason = `the proxy ${hostAndPort(proxy)} did not connect to ${hostAndPort(broker)} (${cause})`;
  return new Fault('connection', 'PROXY_REFUSED', reason, ALLOW);
}

function overHttp(socket: Socket, proxy: ProxyServer, broker: Endpoint): Promise<void> {
  const { user = '', password = '' } = proxy;
  const path = hostAndPort(broker);
  const headers: http.OutgoingHttpHeaders = { host: path, connection: 'keep-alive' };
  if (user || password)
    headers['proxy-authorization'] = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  return new Promise((resolve, reject) => {
    http
      .request({ method: 'CONNECT', path, headers, createConnection: () => socket })
      .on('error', (error) => reject(proxyUnreachable(proxy, error)))
      // Neither a broker nor a web server speaks first, so nothing follows the response.
      .on('connect', ({ statusCode = 0 }) => {
        if (statusCode >= 200 && statusCode < 300) resolve();
        else if (statusCode === 407) reject(loginRefused(proxy));
        else reject(tunnelRefused(proxy, broker, `HTTP ${statusCode}`));
      })
      .end();
  });
}

async function overSocks(socket: Socket, proxy: ProxyServer, broker: Endpoint): Promise<void> {
  const { user: userId, password } = proxy;
  try {
    await SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      proxy: { type: 5, host: proxy.host, port: proxy.port, userId, password },
      destination: { host: broker.host, port: broker.port },
    });
  } catch (error) {
    // The library's error holds the password, so only its text is kept.
    const cause = textOf(error);
    throw /authenticat/i.test(cause) ? loginRefused(proxy) : tunnelRefused(proxy, broker, cause);
  }
}

/** `socket` is connected to the proxy, and afterwards leads to the broker. Rejects with a Fault. */
export function tunnel(socket: Socket, proxy: ProxyServer, broker: Endpoint): Promise<void> {
  return (proxy.scheme.startsWith('socks') ? overSocks : overHttp)(socket, proxy, broker);
}
