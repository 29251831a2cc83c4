// The file that lists the states which this Node-RED has made.
import { copyFileSync } from 'node:fs';
import path from 'node:path';
import { Fault, textOf } from '../common/errors';
import { isRecord } from '../common/records';
import { readJsonFile, WRITE_FAILED_CURE, writeJsonFile } from '../state/json-file';
import { ROLES, type StateEntry } from './entries';

const FILE_NAME = 'amlen-mq-states.json';
const VERSION = 1;
const TEXTS = ['key', 'owner', 'reader', 'ownerName', 'queue', 'peerQueue', 'prefix', 'session'];

const isTexts = (value: unknown): boolean =>
  Array.isArray(value) && value.every((one) => typeof one === 'string');

export function isEntry(value: unknown): value is StateEntry {
  return (
    isRecord(value) &&
    isTexts(TEXTS.map((name) => value[name])) &&
    isTexts(value.addresses) &&
    isTexts(value.peerAddresses) &&
    ROLES.some((role) => role === value.role) &&
    typeof value.isIdle === 'boolean'
  );
}

export class StateFile {
  readonly entries: StateEntry[] = [];
  readonly #file: string | undefined;
  /** A later version's file must not be overwritten. */
  #refusal: Fault | undefined;

  constructor(folder: string | undefined, warn: (text: string) => void) {
    const file = (this.#file = folder && path.join(folder, FILE_NAME));
    if (!file) return;
    try {
      const { version, states } = readJsonFile(file) ?? { version: VERSION, states: [] };
      if (typeof version === 'number' && version > VERSION) {
        const reason = `${FILE_NAME} has format ${version}, from a later version of this package`;
        this.#refusal = new Fault('config', 'STATE_FILE_TOO_NEW', reason, 'Install that version again.');
      } else if (version === VERSION && Array.isArray(states) && states.every(isEntry)) {
        this.entries = states;
      } else {
        throw new Error('it is no list of states');
      }
    } catch (error) {
      warn(
        `Cannot read ${file}: ${textOf(error)}. Exactly-once rules go on from their state queues, but what a deleted rule left there stays. ${keepCopy(file)}`,
      );
    }
  }

  /** Throws a Fault. */
  write(states: readonly StateEntry[]): void {
    if (this.#refusal) throw this.#refusal;
    try {
      if (this.#file) writeJsonFile(this.#file, { version: VERSION, states });
    } catch (error) {
      const reason = `${FILE_NAME} cannot be written (${textOf(error)})`;
      throw new Fault('busy', 'STATE_NOT_RECORDED', reason, WRITE_FAILED_CURE);
    }
  }
}

function keepCopy(file: string): string {
  try {
    copyFileSync(file, `${file}.damaged`);
    return `A copy is kept as ${FILE_NAME}.damaged.`;
  } catch (error) {
    return `No copy of it could be kept: ${textOf(error)}.`;
  }
}
