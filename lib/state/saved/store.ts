import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { quote } from '../../common/diagnostics';
import { Fault, textOf } from '../../common/errors';
import { fingerprint } from '../../common/fingerprint';
import { MIB } from '../../common/sizes';
import { lineOf, type MessageRecord } from '../../message/file-form';
import { WRITE_FAILED_CURE } from '../json-file';
import { MESSAGES_EXTENSION, SavedFile } from './file';
import type { Label, Recipient, SavedFigures, SavedSet } from './label';

export const SAVED_FOLDER = 'amlen-mq-saved';
export const DEFAULT_LIMIT_MIB = 1024;
/** A file is deleted only when all of it is delivered, so small files free space sooner. */
const FILE_BYTES = 16 * MIB;
const DISK_RETRY_MS = 5000;

/** What delivers one owner's saved messages. */
export interface StoreListener {
  readonly recipient: Recipient;
  /** False while its node is invalid. */
  readonly isWorking: boolean;
  /** What is saved for its owner has changed. */
  onChange(): void;
  /** Takes back what it has in flight. It starts again at the next `onChange`. */
  halt(): Promise<void>;
}

export interface StoreOptions {
  /** Without one nothing can be written. */
  userDir: string | undefined;
  limitBytes: number;
  info(text: string): void;
  error(text: string): void;
}

export const keyOf = ({ owner, cause, isDue, destination }: Label): string =>
  fingerprint(JSON.stringify([owner.id, cause, isDue, destination]));

const linesOf = (records: readonly MessageRecord[]): Buffer =>
  Buffer.concat(records.map((record) => Buffer.from(`${lineOf(record)}\n`)));

const sum = (files: readonly SavedFile[], field: 'count' | 'bytes'): number =>
  files.reduce((total, file) => total + file[field], 0);

/** The saved messages: those that the bridge could not deliver yet, and that no server keeps. */
export class SavedStore {
  readonly #options: StoreOptions;
  readonly #folder: string;
  /** In the order of delivery. */
  #files: SavedFile[] = [];
  readonly #consumers = new Set<StoreListener>();
  #diskRetry: NodeJS.Timeout | undefined;

  constructor(options: StoreOptions) {
    this.#options = options;
    this.#folder = options.userDir ? path.resolve(options.userDir, SAVED_FOLDER) : '';
    this.#load();
  }

  get isFull(): boolean {
    return sum(this.#files, 'bytes') >= this.#options.limitBytes;
  }

  /**
   * For messages that a server still has. Resolves once they are flushed. Rejects with a Fault at the limit,
   * which does not apply to those that only move from another file, and if the disk refuses.
   */
  async save(label: Label, records: readonly MessageRecord[], { isMove = false } = {}): Promise<void> {
    if (!isMove && this.isFull) throw this.#limitReached();
    const file = this.#fileFor(label);
    try {
      await file.append(linesOf(records), records.length);
    } catch (error) {
      throw this.#diskFault(error);
    } finally {
      this.#changed(file);
    }
  }

  /** As `save`, for a caller that cannot wait. False if they are not saved. */
  trySave(label: Label, records: readonly MessageRecord[]): boolean {
    return (
      !this.isFull && this.#appendNow(this.#fileFor(label), linesOf(records), records.length) === undefined
    );
  }

  /**
   * For messages that have no other copy. The limit does not apply, and what the disk refuses stays in memory
   * until it is delivered or the disk takes it. `isOldest` puts them before the owner's others.
   */
  forceSave(label: Label, records: readonly MessageRecord[], { isOldest = false } = {}): void {
    if (records.length === 0) return;
    const lines = linesOf(records);
    const fileFor = (): SavedFile => (isOldest ? this.#newFile(label, true) : this.#fileFor(label));
    const what = `${records.length} message${records.length === 1 ? '' : 's'} of ${label.owner.kind} ${quote(label.owner.name)}`;
    const fault = this.#appendNow(fileFor(), lines, records.length);
    if (!fault) return this.#options.info(`Saved ${what}: ${label.cause}.`);
    const file = this.#newFile(label, isOldest);
    file.keepInMemory(lines, records.length);
    this.#changed(file);
    this.#diskRetry ??= setInterval(() => this.retryDisk(), DISK_RETRY_MS).unref();
    this.#options.error(`Cannot save ${what}, so they last only while this process does: ${fault.message}`);
  }

  /** Writes what is only in memory, if the disk now takes it. */
  retryDisk(): void {
    try {
      for (const file of this.#files) file.moveToDisk();
      clearInterval(this.#diskRetry);
      this.#diskRetry = undefined;
    } catch {
      // That was logged by `forceSave`, and the sidebar shows it.
    }
  }

  /** The files that an owner is to deliver, in order. */
  dueFor(owner: string): SavedFile[] {
    return this.#files.filter(({ description }) => description.isDue && description.owner.id === owner);
  }

  countsFor(owner: string): { due: number; listed: number } {
    const own = this.#files.filter(({ description }) => description.owner.id === owner);
    const due = sum(this.dueFor(owner), 'count');
    return { due, listed: sum(own, 'count') - due };
  }

  /** Records how far a file is delivered, and deletes it when all of it is. */
  noteProgress(file: SavedFile): void {
    if (file.count > 0) file.saveProgress();
    this.#changed(file);
  }

  /** Returns the function that detaches it. */
  attach(consumer: StoreListener): () => void {
    this.#consumers.add(consumer);
    return () => this.#consumers.delete(consumer);
  }

  filesOf(key: string): SavedFile[] {
    return this.#files.filter(({ description }) => keyOf(description) === key);
  }

  /** Gives the files another label, behind what its owner has already. Rejects with a Fault. */
  relabel(files: readonly SavedFile[], label: Label): Promise<void> {
    return this.#change(files, (file) => {
      file.describe({ ...label, savedAt: file.description.savedAt, order: this.#nextOrder() });
      this.#files = [...this.#files.filter((other) => other !== file), file];
    });
  }

  /** For an owner that has a new node id. Its messages keep their order. */
  move(from: string, to: string): void {
    try {
      for (const file of this.#files.filter(({ description }) => description.owner.id === from))
        file.describe({ ...file.description, owner: { ...file.description.owner, id: to } });
    } catch (error) {
      this.#options.error(`Saved messages cannot follow their rule: ${this.#diskFault(error).message}`);
    }
  }

  discard(files: readonly SavedFile[]): Promise<void> {
    return this.#change(files, (file) => file.remove());
  }

  figures(): SavedFigures {
    for (const file of this.#files)
      if (!file.description.isDue && file.takeOverProgress()) this.#changed(file);
    const working = [...this.#consumers].filter(({ isWorking }) => isWorking);
    const recipients = new Map(working.map(({ recipient }) => [recipient.id, recipient]));
    const sets = new Map<string, SavedSet>();
    for (const { description, count, bytes, isInMemory } of this.#files) {
      const { owner, cause, isDue, destination, savedAt } = description;
      const key = keyOf(description);
      const earlier = sets.get(key);
      sets.set(key, {
        key,
        owner: { ...owner, name: recipients.get(owner.id)?.name ?? owner.name },
        cause,
        isDue,
        destination,
        count: count + (earlier?.count ?? 0),
        bytes: bytes + (earlier?.bytes ?? 0),
        savedAt: Math.min(savedAt, earlier?.savedAt ?? savedAt),
        hasConsumer: recipients.has(owner.id),
        isInMemory: isInMemory || earlier?.isInMemory === true,
      });
    }
    const { limitBytes } = this.#options;
    return {
      sets: [...sets.values()],
      recipients: [...recipients.values()],
      bytes: sum(this.#files, 'bytes'),
      limitBytes,
    };
  }

  #load(): void {
    const unlabelled =
      (name: string) =>
      (cause: string): Label => ({
        owner: { id: name, kind: 'file', name },
        cause,
        isDue: false,
      });
    const report = (what: string, error: unknown): void =>
      this.#options.error(
        `Cannot read ${what}: ${textOf(error)}. Let Node-RED read it, and restart Node-RED.`,
      );
    let names: string[] = [];
    try {
      if (this.#folder && existsSync(this.#folder)) names = readdirSync(this.#folder);
    } catch (error) {
      report(this.#folder, error);
    }
    for (const name of names.filter((each) => each.toLowerCase().endsWith(MESSAGES_EXTENSION))) {
      const messagesPath = path.join(this.#folder, name);
      try {
        const file = SavedFile.load(messagesPath, unlabelled(name));
        if (file.count > 0) this.#files.push(file);
        else file.remove();
      } catch (error) {
        report(messagesPath, error);
      }
    }
    this.#files.sort((one, other) => one.description.order - other.description.order);
  }

  /** Messages that are due go only to their owner's newest file, which keeps their order. */
  #fileFor(label: Label): SavedFile {
    const key = keyOf(label);
    const newest = (label.isDue ? this.dueFor(label.owner.id) : this.filesOf(key)).at(-1);
    const fits = newest?.canGrow && newest.bytes < FILE_BYTES && keyOf(newest.description) === key;
    return fits ? newest : this.#newFile(label, false);
  }

  #newFile(label: Label, isOldest: boolean): SavedFile {
    const now = new Date();
    const name = `${now.toISOString().replace(/[-:.]/g, '')}-${randomBytes(4).toString('hex')}`;
    const order = isOldest ? (this.#files[0]?.description.order ?? 1) - 1 : this.#nextOrder();
    const file = new SavedFile(path.join(this.#folder, name), { ...label, savedAt: now.getTime(), order });
    this.#files.splice(isOldest ? 0 : this.#files.length, 0, file);
    return file;
  }

  #nextOrder(): number {
    return (this.#files.at(-1)?.description.order ?? 0) + 1;
  }

  #appendNow(file: SavedFile, lines: Buffer, count: number): Fault | undefined {
    try {
      file.appendSync(lines, count);
      return undefined;
    } catch (error) {
      return this.#diskFault(error);
    } finally {
      this.#changed(file);
    }
  }

  /** Stops the files' consumers first, so that none of their messages is in a flow during the change. */
  async #change(files: readonly SavedFile[], change: (file: SavedFile) => void): Promise<void> {
    const readers = new Set(files.flatMap(({ description: { isDue, owner } }) => (isDue ? owner.id : [])));
    const halted = [...this.#consumers].filter(({ recipient }) => readers.has(recipient.id));
    await Promise.all(halted.map((consumer) => consumer.halt()));
    try {
      for (const file of files) if (this.#files.includes(file)) change(file);
    } catch (error) {
      throw this.#diskFault(error);
    } finally {
      this.#files = this.#files.filter(({ count }) => count > 0);
      for (const consumer of this.#consumers) consumer.onChange();
    }
  }

  #changed(file: SavedFile): void {
    if (file.count === 0) this.#drop(file);
    const { id } = file.description.owner;
    for (const consumer of this.#consumers) if (consumer.recipient.id === id) consumer.onChange();
  }

  #drop(file: SavedFile): void {
    this.#files = this.#files.filter((other) => other !== file);
    try {
      file.remove();
    } catch (error) {
      file.saveProgress();
      this.#options.error(`Cannot delete a file that is finished: ${this.#diskFault(error).message}`);
    }
  }

  #limitReached(): Fault {
    return new Fault(
      'busy',
      'SAVED_LIMIT_REACHED',
      `saved messages have reached their limit of ${this.#options.limitBytes / MIB} MiB`,
      'Send or discard some in the sidebar, or raise amlenMq.maxSavedMiB in settings.js.',
    );
  }

  #diskFault(error: unknown): Fault {
    return new Fault(
      'busy',
      'SAVE_FAILED',
      `messages cannot be saved in ${SAVED_FOLDER} (${textOf(error)})`,
      WRITE_FAILED_CURE,
    );
  }
}
