import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { isRecord } from '../../basics/records';
import { MIB } from '../../basics/sizes';
import { textOf } from '../../delivery/fault';
import type { Pause } from './figures';

const FILE_NAME = 'amlen-mq-pauses.json';
const MAX_FILE_BYTES = MIB;

function isPause(value: unknown): value is Pause {
  return (
    isRecord(value) && typeof value.at === 'number' && ['string', 'undefined'].includes(typeof value.user)
  );
}

function read(file: string): [string, Pause][] {
  if (statSync(file).size > MAX_FILE_BYTES) throw new Error('it is larger than 1 MiB');
  const content: unknown = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  if (!isRecord(content) || !Object.values(content).every(isPause))
    throw new Error('it is no list of pauses');
  return Object.entries(content as Record<string, Pause>);
}

/** The paused rules and in-nodes, by node id. They are kept in a file, so that a restart resumes none. */
export class Pauses {
  readonly #file: string | undefined;
  #pauses = new Map<string, Pause>();

  constructor(
    folder: string | undefined,
    private readonly warn: (text: string) => void,
  ) {
    const file = (this.#file = folder && path.join(folder, FILE_NAME));
    if (!file || !existsSync(file)) return;
    try {
      this.#pauses = new Map(read(file));
    } catch (error) {
      warn(`Cannot read ${file}: ${textOf(error)}. No rule is paused; pause again those that should be.`);
    }
  }

  get(id: string): Pause | undefined {
    return this.#pauses.get(id);
  }

  has(id: string): boolean {
    return this.#pauses.has(id);
  }

  add(id: string, user: string | undefined): void {
    this.#pauses.set(id, { at: Date.now(), user });
    this.#save();
  }

  removeWhere(isOver: (id: string) => boolean): void {
    const over = [...this.#pauses.keys()].filter(isOver);
    for (const id of over) this.#pauses.delete(id);
    if (over.length > 0) this.#save();
  }

  #save(): void {
    if (!this.#file) return;
    const draft = `${this.#file}.new`;
    try {
      writeFileSync(draft, `${JSON.stringify(Object.fromEntries(this.#pauses), null, 2)}\n`, { flush: true });
      renameSync(draft, this.#file);
    } catch (error) {
      this.warn(
        `Cannot record pauses in ${this.#file}: ${textOf(error)}. A restart will undo this change; let Node-RED write to that folder.`,
      );
    }
  }
}
