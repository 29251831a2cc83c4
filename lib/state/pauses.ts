import { copyFileSync } from 'node:fs';
import path from 'node:path';
import { Fault, textOf } from '../common/errors';
import { isRecord } from '../common/records';
import type { Pause } from '../engine/health';
import { readJsonFile, WRITE_FAILED_CURE, writeJsonFile } from './json-file';

const FILE_NAME = 'amlen-mq-pauses.json';

export function isPause(value: unknown): value is Pause {
  return (
    isRecord(value) && typeof value.at === 'number' && ['string', 'undefined'].includes(typeof value.user)
  );
}

/** The paused rules and in-nodes, by node id. They are kept in a file, so that a restart resumes none. */
export class Pauses {
  readonly #file: string | undefined;
  readonly #warn: (text: string) => void;
  #pauses = new Map<string, Pause>();
  /** While the file cannot be read, every rule has this pause. */
  #inDoubt: Pause | undefined;

  constructor(folder: string | undefined, warn: (text: string) => void) {
    const file = (this.#file = folder && path.join(folder, FILE_NAME));
    this.#warn = warn;
    if (!file) return;
    try {
      const content = readJsonFile(file) ?? {};
      if (!Object.values(content).every(isPause)) throw new Error('it is no list of pauses');
      this.#pauses = new Map(Object.entries(content as Record<string, Pause>));
    } catch (error) {
      this.#inDoubt = { at: Date.now(), isInDoubt: true };
      const cure =
        'Resume in the sidebar those that should run, or repair or delete the file and restart Node-RED.';
      warn(`Cannot read ${file}: ${textOf(error)}. Any rule may have been paused, so all are. ${cure}`);
    }
  }

  get(id: string): Pause | undefined {
    return this.#inDoubt ?? this.#pauses.get(id);
  }

  /** Throws a Fault, and changes nothing, if that cannot be recorded. */
  add(id: string, user: string | undefined): void {
    this.#replace(new Map(this.#pauses).set(id, { at: Date.now(), user }));
  }

  /** As `add`. If the file was unreadable, all other `readers` are recorded as paused. */
  remove(id: string, readers: readonly string[]): void {
    const doubt = this.#inDoubt;
    const pauses = new Map(doubt ? readers.map((reader) => [reader, doubt]) : this.#pauses);
    pauses.delete(id);
    this.#replace(pauses);
  }

  /** For a rule that has a new node id. It stays paused even if that cannot be recorded. */
  move(from: string, to: string): void {
    const pause = this.#pauses.get(from);
    if (!pause) return;
    this.#pauses.set(to, pause);
    this.forget((id) => id === from);
  }

  /** Gives these nodes just the pauses that another instance had. They apply even if that cannot be recorded. */
  adopt(ids: readonly string[], pauses: ReadonlyMap<string, Pause>): void {
    if (this.#inDoubt) return;
    const next = new Map([...[...this.#pauses].filter(([id]) => !ids.includes(id)), ...pauses]);
    try {
      if (next.size + this.#pauses.size > 0) this.#replace(next);
    } catch (error) {
      this.#pauses = next;
      this.#warn(textOf(error));
    }
  }

  /** For nodes that are deleted. */
  forget(isGone: (id: string) => boolean): void {
    const kept = [...this.#pauses].filter(([id]) => !isGone(id));
    try {
      if (kept.length < this.#pauses.size) this.#replace(new Map(kept));
    } catch (error) {
      this.#warn(textOf(error));
    }
  }

  #replace(pauses: Map<string, Pause>): void {
    const file = this.#file;
    try {
      if (file && this.#inDoubt) copyFileSync(file, `${file}.damaged`);
    } catch {
      // It is kept only in case someone wants to look at it.
    }
    try {
      if (file) writeJsonFile(file, Object.fromEntries(pauses));
    } catch (error) {
      const reason = `That cannot be recorded in ${FILE_NAME} (${textOf(error)}), so nothing was done`;
      throw new Fault('busy', 'PAUSE_NOT_RECORDED', reason, WRITE_FAILED_CURE);
    }
    [this.#pauses, this.#inDoubt] = [pauses, undefined];
  }
}
