// Splits a user's file of messages into lines, without holding more than one of them.
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { ContentError, Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import { decodeText, TextError } from '../common/text';

/** Enough for MQ's longest message in base64, with its text in two code pages. */
const MAX_LINE_BYTES = 384 * MIB;
const LINE_FEED = 0x0a;

export interface NumberedLine {
  /** From 1, as an editor counts. */
  number: number;
  /** An error if the bytes are not text. */
  text: string | ContentError;
}

/** PowerShell's redirection writes UTF-16. The first chunk of a file has its whole byte order mark. */
async function* asUtf8(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let decoder: InstanceType<typeof TextDecoder> | null | undefined;
  try {
    for await (const chunk of chunks) {
      const encoding = decoder === undefined ? getBOMEncoding(chunk) : null;
      decoder ??= encoding && encoding !== 'utf-8' ? new TextDecoder(encoding, { fatal: true }) : null;
      yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk;
    }
    decoder?.decode();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new Fault('config', 'NOT_TEXT', 'the file is not valid UTF-16', 'Save it again, as UTF-8.');
  }
}

async function* splitAtLineFeeds(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [parts, length]: [Buffer[], number] = [[], 0];
  for await (const chunk of chunks) {
    let start = 0;
    for (let end; (end = chunk.indexOf(LINE_FEED, start)) >= 0; start = end + 1) {
      yield Buffer.concat([...parts, chunk.subarray(start, end)]);
      [parts, length] = [[], 0];
    }
    parts.push(chunk.subarray(start));
    length += chunk.length - start;
    if (length > MAX_LINE_BYTES) {
      const reason = `the file has a line of over ${MAX_LINE_BYTES / MIB} MiB`;
      throw new Fault('config', 'LINE_TOO_LONG', reason, 'Give each message a line of its own.');
    }
  }
  yield Buffer.concat(parts);
}

/** Empty lines are counted, and left out. */
export async function* linesIn(chunks: AsyncIterable<Buffer>): AsyncGenerator<NumberedLine> {
  let number = 0;
  for await (const bytes of splitAtLineFeeds(asUtf8(chunks))) {
    let texts: string[];
    try {
      texts = decodeText(bytes).replace(/\r+$/, '').split('\r');
    } catch (error) {
      if (!(error instanceof TextError)) throw error;
      yield {
        number: ++number,
        text: new ContentError(error.code, 'its line in the file is not text in UTF-8', error.cure),
      };
      continue;
    }
    for (const text of texts.map((each) => each.trim())) {
      number++;
      if (text !== '') yield { number, text };
    }
  }
}
