const LOOPBACK = new Set(['127.0.0.1', '::1']);

/** True for the address of a broker or a queue manager on one of this machine's `ports`. */
export function isLocalAddress(address: string, ports: readonly number[]): boolean {
  return ports.some((port) => address === `localhost:${port}` || address.endsWith(` at localhost(${port})`));
}

export const isLoopbackAddress = (address: string): boolean => /^localhost:| at localhost\(/.test(address);

/** Normalises a host name, as far as that is possible without a DNS look-up. */
export function canonicalHost(host: string): string {
  return LOOPBACK.has(host) ? 'localhost' : host.toLowerCase();
}
