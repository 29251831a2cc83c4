import { MIB } from '../../basics/sizes';
import { Fault } from '../../delivery/fault';
import { decodeText } from '../../text/decode';
import { TextError } from '../../text/lines';

export const MAX_FILE_BYTES = 16 * MIB;

/** A user's file, or what they pasted. */
export interface UserFile {
  /** What messages call it. */
  name: string;
  text: string;
}

export const unreadable = (name: string, why: string): Fault =>
  new Fault('config', `${name} cannot be read`, why);

/** Runs `read`, and turns its TextError into a Fault that names the file. */
export function within<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof TextError ? unreadable(name, error.message) : error;
  }
}

export function checkSize(name: string, bytes: number): void {
  if (bytes > MAX_FILE_BYTES)
    throw unreadable(name, `It has over ${MAX_FILE_BYTES / MIB} MiB. Check that it is the right file.`);
}

/** Throws a Fault if the bytes are too many, or not text. */
export function fileOf(name: string, bytes: Uint8Array): UserFile {
  checkSize(name, bytes.length);
  return { name, text: within(name, () => decodeText(bytes)) };
}
