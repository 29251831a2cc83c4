/** Lower case, with `prefix` before each byte. */
export const hexOf = (bytes: Uint8Array, prefix = ''): string =>
  Array.from(bytes, (byte) => prefix + byte.toString(16).padStart(2, '0')).join('');
