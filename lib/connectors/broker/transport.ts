// Opens the byte stream to one host: TCP, then any proxy's tunnel, TLS and WebSocket.
import { once } from 'node:events';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { createWebSocketStream, WebSocket } from 'ws';
import { Fault, textOf } from '../../common/errors';
import { MIB } from '../../common/sizes';
import { hostAndPort, isWebSocket, type Endpoint } from '../../config/schemas/broker-address';
import { isTlsError, unusableTls } from './faults';
import { proxyServerOf, proxyUnreachable, tunnel, type ProxyServer } from './proxy';
import { addressOf, endpointOf, type BrokerTarget } from './target';

/** Above MQTT's largest packet. */
const MAX_FRAME_BYTES = 257 * MIB;

/**
 * Builds one socket on another. Only the outermost is ever destroyed, and it takes the rest with it.
 * Node.js can crash if a socket is destroyed under the TLS socket that wraps it.
 */
class Layers {
  #outermost: net.Socket | undefined;

  constructor(readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.#outermost?.destroy());
  }

  /** Without `options`, it is plain TCP. With them, it is TLS, over the socket so far if there is one. */
  async add({ host, port }: Endpoint, options: tls.ConnectionOptions | undefined): Promise<net.Socket> {
    const { signal } = this;
    signal.throwIfAborted();
    const socket = options ? this.#secure(host, port, options) : net.connect({ host, port });
    // Its errors are read where it is awaited, or from the stream that wraps it.
    this.#outermost = socket.setNoDelay(true).on('error', () => undefined);
    await once(socket, options ? 'secureConnect' : 'connect', { signal });
    return socket;
  }

  #secure(host: string, port: number, options: tls.ConnectionOptions): net.Socket {
    const servername = options.servername || (net.isIP(host) ? undefined : host);
    try {
      return tls.connect({ ...options, servername, host, port, socket: this.#outermost });
    } catch (error) {
      throw unusableTls(error);
    }
  }
}

/** As `openStream`, up to TLS. */
export async function openSocket(
  endpoint: Endpoint,
  { proxy, tls: options }: { proxy?: ProxyServer; tls?: tls.ConnectionOptions },
  signal: AbortSignal,
): Promise<net.Socket> {
  const layers = new Layers(signal);
  if (!proxy) return layers.add(endpoint, options);
  const socket = await layers
    .add(proxy, proxy.scheme === 'https' ? {} : undefined)
    .catch((error: unknown) => {
      throw proxyUnreachable(proxy, error);
    });
  await tunnel(socket, proxy, endpoint);
  return options ? layers.add(endpoint, options) : socket;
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
  const socket = await openSocket(endpoint, { proxy: proxyServerOf(target), tls: target.tls }, signal);
  return isWebSocket(endpoint) ? overWebSocket(socket, target, signal) : socket;
}
