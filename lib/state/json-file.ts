// How every state file is read and written.
import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { decodeText } from '../common/text';
import { parseRecord } from '../common/records';
import { MIB } from '../common/sizes';

const MAX_MIB = 16;

export const WRITE_FAILED_CURE = 'Free some space, or let Node-RED write to its user directory.';

/** Undefined if there is no such file. Throws an Error whose message completes "Cannot read the file: ". */
export function readJsonFile(path: string): Record<string, unknown> | undefined {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === undefined) return undefined;
  if (size > MAX_MIB * MIB) throw new Error(`it is larger than ${MAX_MIB} MiB`);
  const content = parseRecord(decodeText(readFileSync(path)));
  if (content) return content;
  throw new Error('it is not a JSON object');
}

/**
 * Replaces the file whole or, if it throws, not at all. write-file-atomic and atomically ignore a
 * short write, so on a full disk they put a cut file in its place.
 */
export function writeJsonFile(path: string, content: object, { flush = true, mode = 0o666 } = {}): void {
  const draft = `${path}.new`;
  try {
    writeFileSync(draft, `${JSON.stringify(content, null, 2)}\n`, { flush, mode });
  } catch (error) {
    // A draft that was cut short would take up the little room that is left.
    if ((error as NodeJS.ErrnoException).code === 'ENOSPC') rmSync(draft, { force: true });
    throw error;
  }
  renameSync(draft, path);
}
