// GB 18030 has all of Unicode, which is too much for a table. A library converts all but our corrections.
import { lengthOfCode, type CodePage } from './code-page';
import type { Corrections } from './corrections';

type Library = typeof import('@exodus/bytes/multi-byte.js');

/** The length of the code that starts here. A digit as its second byte makes it four bytes. */
function lengthAt(data: Buffer, at: number): number {
  const [first, second] = [data[at] ?? 0, data[at + 1] ?? 0];
  if (first <= 0x80) return 1;
  return Math.min(second >= 0x30 && second <= 0x39 ? 4 : 2, data.length - at);
}

function bytesOf(code: number): Buffer {
  const bytes = Buffer.alloc(lengthOfCode(code));
  bytes.writeUIntBE(code, 0, bytes.length);
  return bytes;
}

export function gb18030(library: Library, corrections: Corrections): CodePage {
  const decode = library.createMultibyteDecoder('gb18030');
  const encode = library.createMultibyteEncoder('gb18030');
  const characters = new Map(Object.entries(corrections).map(([code, text]) => [Number(code), text]));
  const codes = new Map([...characters].flatMap(([code, text]) => (text ? [[text, bytesOf(code)]] : [])));
  const corrected = new RegExp(`([${[...codes.keys()].join('')}])`);

  return {
    decode(data) {
      let [text, start] = ['', 0];
      for (let at = 0, length; at < data.length; at += length) {
        length = lengthAt(data, at);
        const character = characters.get(data.readUIntBE(at, length));
        if (character === undefined) continue;
        const before = unlessRefused(() => decode(data.subarray(start, at)));
        if (character === null || before === undefined) return undefined;
        text += before + character;
        start = at + length;
      }
      return unlessRefused(() => text + decode(data.subarray(start)));
    },
    firstInvalid(data) {
      const valid = new Set<number>();
      for (let at = 0, length; at < data.length; at += length) {
        length = lengthAt(data, at);
        const code = data.readUIntBE(at, length);
        if (valid.has(code)) continue;
        if (this.decode(data.subarray(at, at + length)) === undefined) return at;
        valid.add(code);
      }
      return undefined;
    },
    encode: (text) =>
      unlessRefused(() =>
        Buffer.concat(text.split(corrected).map((part) => codes.get(part) ?? encode(part))),
      ),
  };
}

/** The library throws a TypeError for what it cannot convert. */
function unlessRefused<T>(convert: () => T): T | undefined {
  try {
    return convert();
  } catch (error) {
    if (error instanceof TypeError) return undefined;
    throw error;
  }
}
