// Opens the byte stream to one host: TCP, then any proxy's tunnel, TLS and WebSocket.
import { once } from 'node:events';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { createWebSocketStream, WebSocket } from 'ws';
import { Fault, textOf } from '../../common/errors';
import { MIB } from '../../common/sizes';
import { hostAndPort, isWebSocket, proxyOf, type Endpoint } from '../../config/schemas/broker-address';
import { isTlsError, unusableTls } from './faults';
import { proxyUnreachable, tunnel } from './proxy';
import { addressOf, endpointOf, type BrokerTarget } from './target';

/** Above MQTT's largest packet. */
const MAX_FRAME_BYTES = 257 * MIB;

/** Its errors are read where it is awaited, or from the stream that wraps it. */
function owned<Socket extends net.Socket>(socket: Socket, signal: AbortSignal): Socket {
  signal.addEventListener('abort', () => socket.destroy());
  return socket.on('error', () => undefined);
}

async function overTcp({ host, port }: Endpoint, signal: AbortSignal): Promise<net.Socket> {
  const socket = owned(net.connect({ host, port, noDelay: true }), signal);
  await once(socket, 'connect', { signal });
  return socket;
}

async function overTls(
  socket: net.Socket,
  { host }: Endpoint,
  options: tls.ConnectionOptions,
  signal: AbortSignal,
): Promise<net.Socket> {
  const servername = options.servername || (net.isIP(host) ? undefined : host);
  let secure: tls.TLSSocket;
  try {
    secure = owned(tls.connect({ ...options, servername, host, socket }), signal);
  } catch (error) {
    throw unusableTls(error);
  }
  await once(secure, 'secureConnect', { signal });
  return secure;
}

async function throughProxy(target: BrokerTarget, proxy: Endpoint, signal: AbortSignal): Promise<net.Socket> {
  const socket = await overTcp(proxy, signal)
    .then((plain) => (proxy.scheme === 'https' ? overTls(plain, proxy, {}, signal) : plain))
    .catch((error: unknown) => Promise.reject(proxyUnreachable(proxy, error)));
  await tunnel(socket, proxy, endpointOf(target), target);
  return socket;
}

/** The stream stops reading its socket while it is paused, so TCP still slows the broker. */
async function overWebSocket(socket: net.Socket, target: BrokerTarget, signal: AbortSignal): Promise<Duplex> {
  const endpoint = endpointOf(target);
  const webSocket = new WebSocket(`${endpoint.scheme}://${hostAndPort(endpoint)}${endpoint.path}`, 'mqtt', {
    createConnection: () => socket,
    perMessageDeflate: false,
    maxPayload: MAX_FRAME_BYTES,
  });
  const stream = createWebSocketStream(webSocket).on('error', () => undefined);
  stream.once('end', () => stream.destroy());
  try {
    await once(webSocket, 'open', { signal });
  } catch (error) {
    if (isTlsError((error as NodeJS.ErrnoException).code ?? '')) throw error;
    const reason = `${addressOf(target)} opened no WebSocket (${textOf(error)})`;
    const cure = 'Check the port and the path, which is often /mqtt, and whether it needs ws:// or wss://.';
    throw new Fault('connection', 'WEBSOCKET_REFUSED', reason, cure);
  }
  return stream;
}

/** Rejects with a Fault, or with Node.js's error. Abort `signal` in the end, also then, to free the sockets. */
export async function openStream(target: BrokerTarget, signal: AbortSignal): Promise<Duplex> {
  const endpoint = endpointOf(target);
  const proxy = proxyOf(target.settings);
  // Unusable files are reported even while the broker is down.
  let secureContext: tls.SecureContext | undefined;
  try {
    secureContext = target.tls && tls.createSecureContext(target.tls);
  } catch (error) {
    throw unusableTls(error);
  }
  let socket = await (proxy ? throughProxy(target, proxy, signal) : overTcp(endpoint, signal));
  if (target.tls) socket = await overTls(socket, endpoint, { ...target.tls, secureContext }, signal);
  return isWebSocket(endpoint) ? overWebSocket(socket, target, signal) : socket;
}
