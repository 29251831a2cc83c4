import { Fault } from '../../../lib/delivery/fault';
import { quote } from '../../../lib/rules/problem';

/** `KEYWORD` or `KEYWORD(value)`. As in MQ, whatever is not quoted is in upper case. */
export interface Word {
  keyword: string;
  value?: string;
  line: number;
}

export type Statement = [Word, ...Word[]];

/** Lines joined by their continuation marks, and where in the text each of them starts. */
interface JoinedLines {
  text: string;
  starts: { offset: number; line: number }[];
}

const TOKEN =
  /[\s,]+|(?<end>;)|(?<keyword>[a-z]\w*)(?:\s*\(\s*(?:'(?<quoted>(?:[^']|'')*)'\s*|(?<bare>[^\s()']+)\s*)?(?<closed>\)))?/iy;

export function mqscError(line: number, problem: string, cure: string): Fault {
  return new Fault('config', `MQSC line ${line}: ${problem}`, cure);
}

/** The text of a file in UTF-8, or in the UTF-16 that Windows tools write. */
export function decodeMqsc(bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString('hex');
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes);
}

export function parseMqsc(text: string): Statement[] {
  return joinLines(text).flatMap(readStatements);
}

/** "+" goes on at the next line's first word, and "-" at its first column. "*" starts a comment line. */
function joinLines(text: string): JoinedLines[] {
  const all: JoinedLines[] = [];
  let mark: string | undefined;
  for (const [index, whole] of text.split(/\r\n|\r|\n/).entries()) {
    // Trimming also removes a byte order mark.
    const trimmed = whole.trim();
    if (trimmed === '' || trimmed.startsWith('*')) continue;
    if (mark === undefined) all.push({ text: '', starts: [] });
    const joined = all.at(-1) as JoinedLines;
    const line = mark === '-' ? whole.trimEnd() : trimmed;
    mark = /[+-]$/.exec(line)?.[0];
    joined.starts.push({ offset: joined.text.length, line: index + 1 });
    joined.text += mark === undefined ? line : line.slice(0, -1);
  }
  const last = all.at(-1)?.starts.at(-1);
  if (mark !== undefined && last) {
    throw mqscError(
      last.line,
      `it ends with "${mark}", but no line follows`,
      'Finish the command, or remove the mark.',
    );
  }
  return all;
}

function readStatements({ text, starts }: JoinedLines): Statement[] {
  const statements: Word[][] = [[]];
  for (let offset = 0; offset < text.length; offset = TOKEN.lastIndex) {
    const line = starts.findLast((start) => start.offset <= offset)?.line ?? 1;
    TOKEN.lastIndex = offset;
    const token: Record<string, string | undefined> | undefined = TOKEN.exec(text)?.groups;
    if (!token) {
      const cure =
        "Write KEYWORD(value), with any text in straight single quotes, and start a comment's line with *.";
      throw mqscError(line, `cannot read ${quote(text.slice(offset))}`, cure);
    }
    const { end, keyword, quoted, bare, closed } = token;
    if (end) statements.push([]);
    if (!keyword) continue;
    const value = closed && (quoted?.replaceAll("''", "'").trim() ?? bare?.toUpperCase() ?? '');
    statements.at(-1)?.push({ keyword: keyword.toUpperCase(), value, line });
  }
  return statements.filter((words): words is Statement => words.length > 0);
}
