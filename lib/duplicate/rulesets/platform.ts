/** Bytes that are not UTF-8 are read as Latin-1, in which every byte survives being written back. */
export type Charset = 'utf8' | 'latin1';

/** What rulesets need that differs between Node.js and a browser. */
export interface Platform {
  decode(bytes: Uint8Array): { text: string; charset: Charset };
  encode(text: string, charset: Charset): Uint8Array;
  /** Gives undefined if the work had to be stopped. The work may be started more than once. */
  runWithin<T>(milliseconds: number, work: () => T): T | undefined;
}
