// A file of messages that a command reads: one of the bridge's saved messages, or a download.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { Fault, textOf } from '../common/errors';
import { readJsonFile } from '../state/json-file';
import { MESSAGES_EXTENSION, SavedFile, type Line } from '../state/saved/file';
import { SAVED_FOLDER } from '../state/saved/store';
import { linesIn, type NumberedLine } from './read-lines';

const RECORD_EXTENSION = '.replayed';

export interface FileLine {
  text: NumberedLine['text'];
  /** Names it in a report. */
  place: string;
  /** An earlier run has replayed it. */
  isReplayed?: boolean;
  /** Where it lies in a file of saved messages. */
  saved?: Line;
}

export interface MessageFile {
  lines(): AsyncIterable<FileLine> | Iterable<FileLine>;
  /** Why its messages must not be replayed now. */
  whyNotToReplay(): Fault | undefined;
  /** Records that these are replayed, so that no later run repeats them. Throws a Fault, even for none. */
  record(lines: readonly FileLine[]): void;
}

const notRecorded = (file: string): Fault =>
  new Fault(
    'config',
    'PROGRESS_NOT_RECORDED',
    `${file} cannot be written, so another run would repeat what is replayed`,
    'Free some space, or run the command as a user who may write there.',
  );

/**
 * A running Node-RED may append to the file, so it is only read. Progress goes to its `.done` file, which
 * Node-RED writes only while the messages are due, and otherwise takes over.
 */
class StoredFile implements MessageFile {
  readonly #file: SavedFile;
  readonly #path: string;

  constructor(file: string) {
    const name = path.basename(file);
    this.#path = file;
    this.#file = SavedFile.load(file, (cause) => ({
      owner: { id: name, kind: 'file', name },
      cause,
      isDue: false,
    }));
  }

  *lines(): Generator<FileLine> {
    let number = 0;
    for (const saved of this.#file.lines())
      yield { text: saved.text, saved, place: `message ${++number} of ${path.basename(this.#path)}` };
  }

  /** It reads the description again, since an operator may have sent or discarded them meanwhile. */
  whyNotToReplay(): Fault | undefined {
    if (!fs.existsSync(this.#path))
      return new Fault(
        'config',
        'SAVED_GONE',
        'it is no longer saved',
        'It was delivered or discarded meanwhile.',
      );
    let isDue = this.#file.description.isDue;
    try {
      isDue ||= readJsonFile(`${this.#file.stem}.json`)?.isDue === true;
    } catch {
      // Node-RED lists a file whose description it cannot read.
    }
    if (!isDue) return undefined;
    const cure = 'Let that node run. To send it elsewhere, use the sidebar.';
    return new Fault(
      'config',
      'SAVED_ARE_DUE',
      'a node is to deliver it, and a replay would repeat it',
      cure,
    );
  }

  record(lines: readonly FileLine[]): void {
    for (const { saved } of lines) if (saved) this.#file.markDelivered(saved);
    if (this.whyNotToReplay()) return;
    if (!this.#file.saveProgress()) throw notRecorded(`${this.#file.stem}.done`);
  }
}

const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 22);

/** Its record has a digest of each line that is replayed, which holds if lines are corrected or the name is reused. */
class Download implements MessageFile {
  readonly #path: string;
  readonly #recordPath: string;
  /** As the record was at the start. */
  readonly #replayed: string[];

  constructor(file: string) {
    fs.accessSync(file, fs.constants.R_OK);
    this.#path = file;
    this.#recordPath = file + RECORD_EXTENSION;
    this.#replayed = fs.existsSync(this.#recordPath)
      ? fs.readFileSync(this.#recordPath, 'latin1').split(/\s+/)
      : [];
  }

  async *lines(): AsyncGenerator<FileLine> {
    const counts = new Map<string, number>();
    for (const digest of this.#replayed) counts.set(digest, (counts.get(digest) ?? 0) + 1);
    for await (const { number, text } of linesIn(fs.createReadStream(this.#path))) {
      const digest = counts.size > 0 && typeof text === 'string' ? digestOf(text) : undefined;
      const count = digest === undefined ? 0 : (counts.get(digest) ?? 0);
      if (digest && count > 0) counts.set(digest, count - 1);
      yield { text, place: `line ${number}`, isReplayed: count > 0 };
    }
  }

  whyNotToReplay(): undefined {
    return undefined;
  }

  record(lines: readonly FileLine[]): void {
    const digests = lines.map(({ text }) => `${digestOf(String(text))}\n`).join('');
    try {
      fs.appendFileSync(this.#recordPath, digests, { flush: true });
    } catch {
      throw notRecorded(this.#recordPath);
    }
  }
}

const isMessageFile = (name: string): boolean => name.toLowerCase().endsWith(MESSAGES_EXTENSION);

const unreadableFile = (name: string, error: unknown): Fault =>
  new Fault(
    'config',
    'FILE_UNREADABLE',
    `${name} cannot be read (${textOf(error)})`,
    'Check its name and its permissions.',
  );

/** One file, or those of a folder in the order of their names, which for saved messages is that of their age. */
export function openMessageFiles(given: string): MessageFile[] {
  try {
    const real = fs.realpathSync(given);
    const paths = fs.statSync(real).isDirectory()
      ? fs
          .readdirSync(real)
          .filter(isMessageFile)
          .sort()
          .map((name) => path.join(real, name))
      : [real];
    return paths.map((file) =>
      path.basename(path.dirname(file)) === SAVED_FOLDER ? new StoredFile(file) : new Download(file),
    );
  } catch (error) {
    throw unreadableFile(given, error);
  }
}
