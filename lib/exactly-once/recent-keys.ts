// The idempotency keys of the latest messages, as pages of hashes that are attached to the state.
import { createHash } from 'node:crypto';
import type { State } from './state';

const KEY_BYTES = 16;
/** Only the last page is written again at each commit. */
const PAGE_BYTES = 1000 * KEY_BYTES;
const FULL_PAGES = 10;
const PREFIX = 'keys-';

/** A key in the form in which it is kept. */
export const hashOfKey = (key: string | Buffer): string =>
  createHash('sha256').update(key).digest().toString('latin1', 0, KEY_BYTES);

function pagesOf({ attachments }: State): number[] {
  const names = [...attachments.keys()].filter((name) => name.startsWith(PREFIX));
  return names.map((name) => Number(name.slice(PREFIX.length))).sort((one, other) => one - other);
}

/** Adds the keys to a state that is yet to be committed, and drops the oldest beyond the limit. */
export function addKeys(next: State, keys: readonly string[]): void {
  const { attachments } = next;
  let page = pagesOf(next).at(-1) ?? 0;
  const last = attachments.get(PREFIX + String(page)) ?? Buffer.alloc(0);
  const bytes = Buffer.concat([last, Buffer.from(keys.join(''), 'latin1')]);
  for (let at = 0; at < bytes.length; at += PAGE_BYTES)
    attachments.set(PREFIX + String(page++), bytes.subarray(at, at + PAGE_BYTES));
  for (const old of pagesOf(next).slice(0, -FULL_PAGES - 1)) attachments.delete(PREFIX + String(old));
}

const indexes = new WeakMap<Buffer, Set<string>>();

export function hasKey({ attachments }: State, key: string): boolean {
  for (const [name, page] of attachments) {
    if (!name.startsWith(PREFIX)) continue;
    let index = indexes.get(page);
    if (!index) {
      indexes.set(page, (index = new Set()));
      for (let at = 0; at < page.length; at += KEY_BYTES)
        index.add(page.toString('latin1', at, at + KEY_BYTES));
    }
    if (index.has(key)) return true;
  }
  return false;
}
