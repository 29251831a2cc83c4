// What IBM's client prints and logs about a failure, which often says more than its reason code.
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { oneLine } from '../../../common/words';

const MAX_LINES = 3;
const MAX_LINE_LENGTH = 300;
/** Of one printed line, and of the log. It is more than the longest secret, so none is cut before it is hidden. */
const MAX_READ_BYTES = 64 * 1024;
/** Only IBM's own messages are kept, since the binding's traces can hold passwords. */
const PRINTED = /^(?:[\d\-T:.Z]+ )?(AMQ\d{4}[A-Z]?: .*)/;
/** In the log a message can take several lines, and ends at an empty one. */
const LOGGED = /^AMQ\d{4}[A-Z]?: .*(?:\r?\n.+)*/m;
const END_OF_ENTRY = /^-{5}.*$/m;

/** The AMQnnnn messages of one MQ process. */
export class ClientLines {
  readonly #printed: string[] = [];
  /** How long each log was before the process started. An earlier process can have had the same id. */
  readonly #logs: { file: string; start: number }[];
  #secrets: string[] = [];

  constructor(dataPaths: readonly string[]) {
    this.#logs = dataPaths
      .map((folder) => path.join(folder, 'errors', 'AMQERR01.LOG'))
      .map((file) => ({ file, start: sizeOf(file) }));
  }

  hide(secrets: readonly string[]): void {
    const all = new Set([...this.#secrets, ...secrets.filter(Boolean)]);
    this.#secrets = [...all].sort((one, other) => other.length - one.length);
  }

  listen(output: Readable | null | undefined): void {
    let rest = '';
    output?.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = (rest + chunk).split('\n');
      rest = (lines.pop() ?? '').slice(0, MAX_READ_BYTES);
      for (const line of lines) {
        const message = PRINTED.exec(line)?.[1];
        if (message && this.#printed.push(message) > MAX_LINES) this.#printed.shift();
      }
    });
    output?.on('error', () => undefined);
  }

  /** The latest few, without secrets. */
  of(pid: number | undefined): string[] {
    const logged = this.#logs
      .flatMap(({ file, start }) => readFrom(file, start).split(END_OF_ENTRY))
      .filter((entry) => entry.includes(` Process(${String(pid)}.`))
      .flatMap((entry) => LOGGED.exec(entry)?.[0] ?? []);
    return [...new Set([...logged, ...this.#printed].map((line) => this.#clean(line)))].slice(-MAX_LINES);
  }

  #clean(message: string): string {
    const hide = (text: string): string =>
      this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
    // Again after joining the lines, since the log breaks them at blanks.
    return oneLine(hide(hide(message).replace(/\s+/g, ' ')))
      .trim()
      .slice(0, MAX_LINE_LENGTH);
  }
}

function sizeOf(file: string): number {
  try {
    return statSync(file).size;
  } catch {
    return 0;
  }
}

/** The end of what was added to a log. Blank if it cannot be read. */
function readFrom(file: string, start: number): string {
  const size = sizeOf(file);
  // A log that has shrunk was started anew.
  const from = Math.max(size < start ? 0 : start, size - MAX_READ_BYTES);
  const buffer = Buffer.alloc(size - from);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    return buffer.toString('utf8', 0, readSync(descriptor, buffer, 0, buffer.length, from));
  } catch {
    return '';
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
