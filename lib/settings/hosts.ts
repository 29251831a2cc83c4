const LOOPBACK = new Set(['127.0.0.1', '::1']);

/** One spelling for the spellings of a host that can be told equal without a look-up. */
export function canonicalHost(host: string): string {
  return LOOPBACK.has(host) ? 'localhost' : host.toLowerCase();
}
