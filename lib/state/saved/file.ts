import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { isRecord } from '../../common/records';
import { MIB } from '../../common/sizes';
import { readJsonFile, writeJsonFile } from '../json-file';
import type { Label } from './label';

const FORMAT_VERSION = 1;
const OWNER_ONLY = { folder: 0o700, file: 0o600 };
const CHUNK_BYTES = MIB / 4;
const LINE_FEED = 0x0a;
/** The body is the last field that we write, so a line that goes on after it was not cut short. */
const PAST_BODY = /"data"\s*:\s*"[^"]*"\s*\S/;
const fsync = promisify(fs.fsync);

export const MESSAGES_EXTENSION = '.jsonl';

export interface Line {
  /** Where it starts in its file. */
  offset: number;
  /** Where the next starts. */
  end: number;
  text: string;
}

/** The content of `NAME.json`. */
export interface Description extends Label {
  /** Milliseconds since 1970. */
  savedAt: number;
  /** An owner's files are delivered from the lowest up. */
  order: number;
}

function isDescription(value: Record<string, unknown>): value is Record<string, unknown> & Description {
  const { owner, cause, isDue, savedAt, order } = value;
  return (
    isRecord(owner) &&
    [owner.id, owner.kind, owner.name, cause].every((text) => typeof text === 'string') &&
    typeof isDue === 'boolean' &&
    typeof savedAt === 'number' &&
    typeof order === 'number'
  );
}

/** A new file survives a power cut only once its folder is flushed. Windows has no such call. */
function flushFolder(folder: string): void {
  if (process.platform === 'win32') return;
  const descriptor = fs.openSync(folder, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/**
 * One file of saved messages, `NAME.jsonl`. `NAME.json` describes it, and `NAME.done` tells how far it is
 * delivered. Lines are only ever added. Writes are synchronous, so that nothing sees half of one.
 */
export class SavedFile {
  /** The messages that are not yet delivered. */
  count = 0;
  /** Of its whole lines. */
  bytes = 0;
  /** Every line before this is delivered. */
  offset = 0;
  /** Lines before this have been given to a flow. */
  readTo = 0;
  /** The lines beyond `offset` that are delivered: where each starts and ends. */
  #done = new Map<number, number>();
  /** Its content, while the disk will not take it. */
  #inMemory: Buffer | undefined;
  #isOnDisk = false;
  /** After a failed write, or one by an earlier process, the last line may be torn. */
  #isSealed = false;
  /** The time and size of `NAME.done` when it was last taken over. */
  #progressStamp = '';
  readonly #messagesPath;

  /** `stem` is the path that the names of its files start with. */
  constructor(
    readonly stem: string,
    public description: Description,
    messagesPath = stem + MESSAGES_EXTENSION,
  ) {
    this.#messagesPath = messagesPath;
  }

  /** A file that nothing describes, such as a download that was copied here, gets `fallback` for its label. */
  static load(messagesPath: string, fallback: (cause: string) => Label): SavedFile {
    // An extension in other letters stays in the stem, since "a.JSONL" can stand beside "a.jsonl".
    const stem = messagesPath.endsWith(MESSAGES_EXTENSION)
      ? messagesPath.slice(0, -MESSAGES_EXTENSION.length)
      : messagesPath;
    const { size, mtimeMs } = fs.statSync(messagesPath);
    let description: Description;
    let isOurs = true;
    try {
      const { version, ...content } = readJsonFile(`${stem}.json`) ?? {};
      if (version === undefined) throw new Error('it has no version');
      if (version !== FORMAT_VERSION) throw new Error('a later release wrote it');
      if (!isDescription(content)) throw new Error('it lacks a field');
      description = content;
    } catch (error) {
      isOurs = false;
      const cause = fs.existsSync(`${stem}.json`)
        ? `their description cannot be read: ${(error as Error).message}`
        : 'their file was copied into the folder';
      description = { ...fallback(cause), savedAt: Math.round(mtimeMs), order: 0 };
    }
    const file = new SavedFile(stem, description, messagesPath);
    file.#isOnDisk = file.#isSealed = true;
    file.bytes = size;
    file.#loadProgress();
    file.#countLines(isOurs);
    return file;
  }

  get isInMemory(): boolean {
    return this.#inMemory !== undefined;
  }

  get canGrow(): boolean {
    return !this.#isSealed;
  }

  /** Resolves once the lines are flushed. They are written, or not at all, before it returns. */
  async append(lines: Buffer, count: number): Promise<void> {
    const descriptor = this.#write(lines, count);
    await fsync(descriptor).finally(() => fs.closeSync(descriptor));
  }

  appendSync(lines: Buffer, count: number): void {
    const descriptor = this.#write(lines, count);
    try {
      fs.fsyncSync(descriptor);
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /** For an empty file. */
  keepInMemory(lines: Buffer, count: number): void {
    [this.#inMemory, this.bytes, this.count, this.#isSealed] = [lines, lines.length, count, true];
  }

  /** Throws if the disk still refuses. */
  moveToDisk(): void {
    if (!this.#inMemory) return;
    try {
      this.#create();
      fs.writeFileSync(this.#messagesPath, this.#inMemory, { flush: true });
    } catch (error) {
      this.#unlink();
      throw error;
    }
    this.#inMemory = undefined;
    this.saveProgress();
  }

  /** The undelivered lines from `start` on. */
  *lines(start = this.offset): Generator<Line> {
    let [offset, length] = [start, CHUNK_BYTES];
    while (offset < this.bytes) {
      const chunk = this.#read(offset, Math.min(length, this.bytes - offset));
      const isLast = offset + chunk.length >= this.bytes || chunk.length < length;
      const whole = isLast ? chunk.length : chunk.lastIndexOf(LINE_FEED) + 1;
      if (isLast && whole === 0) throw new Error(`${this.#messagesPath} has become shorter`);
      for (let at = 0; at < whole;) {
        const end = chunk.indexOf(LINE_FEED, at) + 1 || whole;
        // Trimming also takes off a byte order mark and a carriage return.
        const line = { offset: offset + at, end: offset + end, text: chunk.toString('utf8', at, end).trim() };
        if (line.text === '') this.#pass(line);
        else if (line.offset >= this.offset && !this.#done.has(line.offset)) yield line;
        at = end;
      }
      offset += whole;
      length = whole > 0 ? CHUNK_BYTES : length * 4;
    }
  }

  markDelivered(line: Omit<Line, 'text'>): void {
    this.count--;
    this.#pass(line);
  }

  /** Never throws: progress that is not recorded costs repeats after a restart, and no message. */
  saveProgress(): boolean {
    if (!this.#isOnDisk) return false;
    const progress = { offset: this.offset, readTo: this.readTo, done: [...this.#done] };
    try {
      writeJsonFile(`${this.stem}.done`, progress, { flush: false, mode: OWNER_ONLY.file });
      return true;
    } catch {
      // The next call records it.
      return false;
    }
  }

  /** Takes over what `amlen-mq replay` has recorded as delivered. True if that is anything new. Never throws. */
  takeOverProgress(): boolean {
    const before = this.count;
    try {
      const stat = this.#isOnDisk && fs.statSync(`${this.stem}.done`, { throwIfNoEntry: false });
      const stamp = stat ? `${stat.mtimeMs} ${stat.size} ${stat.ino}` : this.#progressStamp;
      if (stamp === this.#progressStamp) return false;
      this.#progressStamp = stamp;
      const recorded = new SavedFile(this.stem, this.description, this.#messagesPath);
      recorded.bytes = this.bytes;
      recorded.#loadProgress();
      for (const line of this.lines())
        if (line.offset < recorded.offset || recorded.#done.has(line.offset)) this.markDelivered(line);
    } catch {
      // They stay listed.
    }
    return this.count < before;
  }

  describe(description: Description): void {
    if (this.#isOnDisk) this.#writeDescription(description);
    this.description = description;
  }

  remove(): void {
    this.#unlink();
    [this.#inMemory, this.bytes, this.count, this.#isSealed] = [undefined, 0, 0, true];
  }

  #pass({ offset, end }: Omit<Line, 'text'>): void {
    if (offset >= this.offset) this.#done.set(offset, end);
    for (let next; (next = this.#done.get(this.offset)) !== undefined; this.offset = next)
      this.#done.delete(this.offset);
  }

  #writeDescription(description: Description): void {
    writeJsonFile(
      `${this.stem}.json`,
      { version: FORMAT_VERSION, ...description },
      { mode: OWNER_ONLY.file },
    );
  }

  #create(): void {
    const folder = path.dirname(this.stem);
    if (!path.isAbsolute(folder)) throw new Error('Node-RED has no user directory');
    if (fs.mkdirSync(folder, { recursive: true, mode: OWNER_ONLY.folder })) flushFolder(path.dirname(folder));
    this.#isOnDisk = true;
    this.#writeDescription(this.description);
    fs.writeFileSync(this.#messagesPath, '', { mode: OWNER_ONLY.file });
    flushFolder(folder);
  }

  #unlink(): void {
    if (!this.#isOnDisk) return;
    // The messages go first: without their progress they would be delivered again.
    for (const file of [this.#messagesPath, `${this.stem}.done`, `${this.stem}.json`])
      fs.rmSync(file, { force: true });
    this.#isOnDisk = false;
  }

  /** Gives the open file. */
  #write(lines: Buffer, count: number): number {
    let descriptor: number | undefined;
    try {
      if (!this.#isOnDisk) this.#create();
      // Not "a", which would quietly make anew a file that someone has deleted.
      descriptor = fs.openSync(this.#messagesPath, 'r+');
      for (let at = 0; at < lines.length;)
        at += fs.writeSync(descriptor, lines, at, lines.length - at, this.bytes + at);
    } catch (error) {
      this.#isSealed = true;
      if (descriptor !== undefined) {
        fs.closeSync(descriptor);
        fs.truncateSync(this.#messagesPath, this.bytes);
      }
      throw error;
    }
    this.bytes += lines.length;
    this.count += count;
    return descriptor;
  }

  #read(offset: number, length: number): Buffer {
    if (this.#inMemory) return this.#inMemory.subarray(offset, offset + length);
    const chunk = Buffer.allocUnsafe(length);
    const descriptor = fs.openSync(this.#messagesPath, 'r');
    try {
      return chunk.subarray(0, fs.readSync(descriptor, chunk, 0, length, offset));
    } finally {
      fs.closeSync(descriptor);
    }
  }

  #loadProgress(): void {
    const isBoundary = (at: unknown): at is number =>
      typeof at === 'number' &&
      (at === 0 || at === this.bytes || (at < this.bytes && this.#read(at - 1, 1)[0] === LINE_FEED));
    try {
      const { offset, readTo, done } = readJsonFile(`${this.stem}.done`) ?? {
        offset: 0,
        readTo: 0,
        done: [],
      };
      const passed = new Map(done as [number, number][]);
      if (![offset, readTo, ...[...passed].flat()].every(isBoundary))
        throw new RangeError('not of this file');
      [this.offset, this.readTo, this.#done] = [offset as number, readTo as number, passed];
    } catch {
      // It starts again, and any of its messages may be a repeat.
      this.readTo = this.bytes;
    }
  }

  #countLines(isOurs: boolean): void {
    let last: Line | undefined;
    for (last of this.lines()) this.count++;
    if (!isOurs || last?.end !== this.bytes || this.#read(last.end - 1, 1)[0] === LINE_FEED) return;
    // A write that a kill cut short was never flushed, so its source still has the message.
    if (!PAST_BODY.test(last.text)) [this.bytes, this.count] = [last.offset, this.count - 1];
  }
}
