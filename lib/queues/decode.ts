// A message as a person reads it: as a row, in full, and for a search.
import { Fault, type Explanation } from '../common/errors';
import { MIB } from '../common/sizes';
import { oneLine } from '../common/words';
import { readFolders } from '../connectors/mq/codec/folders';
import { FORMAT, readHeaderChain, type Content } from '../connectors/mq/codec/headers';
import { isBlankId } from '../connectors/mq/codec/mqmd';
import { restoreNames } from '../connectors/mq/codec/property-names';
import { decodeText, firstInvalidByte } from '../connectors/mq/codec/text';
import { MQC } from '../connectors/mq/constants';
import { contentOf, putTimeOf } from '../connectors/mq/convert/descriptor';
import { isPartOfMessage } from '../connectors/mq/convert/group';
import { REASONS } from '../connectors/mq/reasons';
import type { RawMessage } from '../connectors/mq/session';
import { looksLikeText, unconvertedError } from '../message/body';
import type { NamedValue } from '../message/message';
import { isKnownCcsid } from '../rules/labels';
import { readDeadLetter, type DeadLetter } from '../connectors/mq/read-dead-letter';
import { formatKey, keyOf } from './keys';
import { returnAddressOf } from './replay';
import { explanationOf } from './tally';
import type { DeadLetterView, MessageSummary, MessageView } from './views';

const PREVIEW = { characters: 120, bytes: 512, hexBytes: 32 };
const SHOWN = { textBytes: 256 * 1024, hexBytes: 64 * 1024, properties: 1000, valueCharacters: 4096 };
const SEARCHED_BYTES = 4 * MIB;
const MAX_CHARACTER_BYTES = 4;
/** A shorter run of digits, such as an order number, would be found in many ids by chance. */
const PART_OF_ID = /^(?:id:)?([\da-f]{16,48})$/;
const BYTES = /^0x((?:[\da-f]{2})+)$/;

const BODY_TYPES = new Map<unknown, MessageView['bodyType']>(
  (['text', 'bytes', 'object', 'none', 'map', 'stream'] as const).map((type) => [`jms_${type}`, type]),
);

/** A message behind its headers. With damaged headers, the body is all of it. */
class Decoded {
  readonly body: Content;
  readonly properties: NamedValue[] = [];
  readonly letter: DeadLetter | undefined;
  readonly problem: Explanation | undefined;

  constructor(raw: RawMessage) {
    this.body = contentOf(raw);
    try {
      this.letter = readDeadLetter(raw);
      const chain = readHeaderChain(this.body);
      this.properties = [...readFolders(chain.folders)].flatMap(([folder, values]) =>
        folder === 'usr'
          ? restoreNames(values)
          : values.map((each) => ({ ...each, name: `${folder}.${each.name}` })),
      );
      this.body = chain.body;
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      // Only the first segment has the header that the format names.
      if (!isPartOfMessage(raw.md)) this.problem = explanationOf(error);
    }
  }

  get type(): MessageView['bodyType'] {
    const domain = this.properties.find(({ name }) => name === 'mcd.Msd')?.value;
    return BODY_TYPES.get(domain) ?? (this.body.labels.format === FORMAT.text ? 'text' : 'bytes');
  }

  get isLabelledAsText(): boolean {
    return ['text', 'map', 'stream'].includes(this.type);
  }

  /** Bytes count as text too, if they read as such in their CCSID. */
  text(maxBytes: number): string | undefined {
    const { labels, data } = this.body;
    // The cut may fall inside a character.
    const tries = data.length > maxBytes ? MAX_CHARACTER_BYTES : 1;
    for (let less = 0; less < tries; less++) {
      const text = decodeText(data.subarray(0, maxBytes - less), labels);
      if (text !== undefined)
        return this.isLabelledAsText || looksLikeText(Buffer.from(text)) ? text : undefined;
    }
    return undefined;
  }
}

const hexOf = (id: Buffer): string | undefined => (isBlankId(id) ? undefined : id.toString('hex'));

const textOfValue = ({ value }: NamedValue): string =>
  Buffer.isBuffer(value) ? value.toString('hex') : String(value);

const cut = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length).replace(/\p{Surrogate}$/u, '')}…` : text;

function viewOfDeadLetter(letter: DeadLetter, { md }: RawMessage): DeadLetterView {
  const { dlh, reason, text, origin } = letter;
  const address = returnAddressOf(letter);
  return {
    reason,
    reasonName: reason === undefined ? undefined : REASONS.get(reason)?.name,
    text: text && cut(text, SHOWN.valueCharacters),
    origin: origin && { ...origin, name: cut(origin.name, SHOWN.valueCharacters) },
    by: dlh?.PutApplName,
    at: dlh && putTimeOf({ ...md, ...dlh }),
    needsDestination: address instanceof Fault ? explanationOf(address) : undefined,
  };
}

export function summaryOf(raw: RawMessage, position: number, decoded = new Decoded(raw)): MessageSummary {
  const { md, data } = raw;
  const { body, letter } = decoded;
  const text = decoded.text(PREVIEW.bytes);
  return {
    key: formatKey(keyOf({ md, data, length: data.length }, position)),
    position,
    msgId: md.MsgId.toString('hex'),
    correlId: hexOf(md.CorrelId),
    groupId: hexOf(md.GroupId),
    putAt: putTimeOf(md),
    putBy: md.PutApplName,
    length: data.length,
    format: body.labels.format,
    ccsid: body.labels.ccsid,
    persistent: md.Persistence === MQC.MQPER_PERSISTENT,
    priority: md.Priority,
    backoutCount: md.BackoutCount,
    preview:
      text === undefined
        ? body.data.toString('hex', 0, PREVIEW.hexBytes)
        : cut(oneLine(text), PREVIEW.characters),
    isBinary: text === undefined,
    deadLetter: letter && viewOfDeadLetter(letter, raw),
  };
}

function whyNotText({ labels, data }: Content): Explanation {
  const isKnown = isKnownCcsid(labels.ccsid);
  const unconverted = isKnown ? 'TEXT_INVALID' : 'CCSID_UNKNOWN';
  const invalidAt = isKnown ? firstInvalidByte(data, labels) : undefined;
  const { code, reason } = unconvertedError({ ...labels, data, unconverted, invalidAt });
  return { code, reason, cure: 'Read it in hex.' };
}

export function viewOf(raw: RawMessage, position: number): MessageView {
  const decoded = new Decoded(raw);
  const { body, properties, problem } = decoded;
  const text = decoded.text(SHOWN.textBytes);
  const fields = Object.entries(raw.md) as [string, string | number | Buffer][];
  return {
    ...summaryOf(raw, position, decoded),
    mqmd: Object.fromEntries(
      fields.map(([name, value]) => [name, Buffer.isBuffer(value) ? value.toString('hex') : value]),
    ),
    properties: properties.slice(0, SHOWN.properties).map((property) => ({
      name: cut(property.name, SHOWN.valueCharacters),
      type: property.type,
      value: cut(textOfValue(property), SHOWN.valueCharacters),
    })),
    propertiesLeftOut: Math.max(0, properties.length - SHOWN.properties),
    bodyType: decoded.type,
    bodyLength: body.data.length,
    text,
    isTextCut: text !== undefined && body.data.length > SHOWN.textBytes,
    hex: body.data.toString('hex', 0, SHOWN.hexBytes),
    isHexCut: body.data.length > SHOWN.hexBytes,
    problem: problem ?? (text === undefined && decoded.isLabelledAsText ? whyNotText(body) : undefined),
  };
}

/** Tests whether a message has this text, in any case. `0x` and hex digits find those bytes too. */
export function matcherOf(search = ''): (raw: RawMessage) => boolean {
  const wanted = search.trim().toLowerCase();
  if (wanted === '') return () => true;
  const id = PART_OF_ID.exec(wanted)?.[1];
  const hex = BYTES.exec(wanted)?.[1];
  const bytes = hex && Buffer.from(hex, 'hex');
  const has = (text = ''): boolean => text.toLowerCase().includes(wanted);

  return (raw) => {
    const ids = [raw.md.MsgId, raw.md.CorrelId, raw.md.GroupId];
    if (ids.some((each) => (id ? each.toString('hex').includes(id) : false) || has(textOfId(each))))
      return true;
    if (bytes && raw.data.includes(bytes)) return true;
    const { body, properties, letter } = new Decoded(raw);
    const start = body.data.subarray(0, SEARCHED_BYTES);
    return (
      has(decodeLeniently({ ...body, data: start })) ||
      properties.some((property) => !isTime(property) && has(`${property.name}=${textOfValue(property)}`)) ||
      (letter !== undefined &&
        has(
          `${letter.reason ?? ''} ${REASONS.get(letter.reason ?? 0)?.name ?? ''} ${letter.origin?.name ?? ''}`,
        ))
    );
  };
}

/** Their 13 digits would match a short number by chance. */
const isTime = ({ name }: NamedValue): boolean => name === 'jms.Tms' || name === 'jms.Exp';

/** An id that a sender wrote as text. Those that MQ makes are not. */
function textOfId(id: Buffer): string {
  const used = id.subarray(0, id.findLastIndex((byte) => byte !== 0) + 1);
  return looksLikeText(used) ? used.toString() : '';
}

/** A record with binary fields, or text with one bad byte, must still be found by the rest. */
function decodeLeniently({ labels, data }: Content): string {
  const text = decodeText(data, labels);
  if (text !== undefined) return text;
  const start = isKnownCcsid(labels.ccsid)
    ? decodeText(data.subarray(0, firstInvalidByte(data, labels)), labels)
    : '';
  return `${start ?? ''}\n${data.toString()}`;
}
