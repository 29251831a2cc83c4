// Converts a message's body to and from the content that MQ has for it.
import { isUtf8 } from 'node:buffer';
import { Fault } from '../../../common/errors';
import { isRelabelledAsBytes, mayBeText, unconvertedError } from '../../../message/body';
import { newBody, young, type Body, type Message, type MqBody } from '../../../message/message';
import { isKnownCcsid, UTF_16, UTF_8 } from '../../../rules/labels';
import { readMap, readStream, writeMap, writeStream } from '../codec/folders';
import { FORMAT, readHeaderChain, type Content, type Labels } from '../codec/headers';
import { decodeText, encodeText, firstInvalidByte, isLittleEndian, OWN_CODING, toUtf8 } from '../codec/text';
import { checkedLabels } from './descriptor';

const EMPTY = Buffer.alloc(0);

const MIXED_BYTES = new Fault(
  'message',
  'BYTES_NOT_CONVERTIBLE',
  'its payload was joined from bytes in different CCSIDs or encodings',
  'Join only messages with the same labels, or put the batch with a blank format.',
);

/** Text and bytes need none, as their format tells them apart. */
const DOMAINS: Partial<Record<Body['type'], string>> = {
  object: 'jms_object',
  none: 'jms_none',
  map: 'jms_map',
  stream: 'jms_stream',
};

/**
 * `domain` is the RFH2's `mcd.Msd`. Text that cannot be converted stays bytes and is marked, as it can still
 * go to MQ unchanged.
 */
export function readBody(
  { labels, data }: Content,
  domain: string | undefined,
  nelAsLineFeed = false,
): { body: Body; mqBody: MqBody } {
  const { format, encoding, ccsid } = labels;
  const mqBody: MqBody = young({ format, encoding, ccsid, domain, data });
  const body = decodeBody({ labels, data }, domain, nelAsLineFeed);
  if (!body) mqBody.unconverted = isKnownCcsid(ccsid) ? 'TEXT_INVALID' : 'CCSID_UNKNOWN';
  if (mqBody.unconverted === 'TEXT_INVALID') mqBody.invalidAt = firstInvalidByte(data, labels);
  return { body: body ?? { type: 'bytes', data }, mqBody };
}

function decodeBody(
  { labels, data }: Content,
  domain: string | undefined,
  nelAsLineFeed: boolean,
): Body | undefined {
  switch (domain) {
    case 'jms_bytes':
      return newBody('bytes', data);
    case 'jms_object':
      return { type: 'object', data };
    case 'jms_none':
      return data.length === 0 ? { type: 'none' } : { type: 'bytes', data };
    case 'jms_map':
    case 'jms_stream': {
      const xml = decodeText(data, labels, nelAsLineFeed);
      if (xml === undefined) return undefined;
      return domain === 'jms_map'
        ? { type: 'map', entries: readMap(xml) }
        : { type: 'stream', values: readStream(xml) };
    }
    default: {
      if (domain !== 'jms_text' && labels.format !== FORMAT.text) return newBody('bytes', data);
      const text = data.length === 0 ? data : toUtf8(data, labels, nelAsLineFeed);
      return text && newBody('text', text);
    }
  }
}

/** The out-node's settings for the body. */
export interface BodySettings {
  /** Default: 1208, with which an unchanged body keeps its own. */
  ccsid?: number;
  /** If blank, it follows from the body. */
  format?: string;
  lineFeedAsNel?: boolean;
}

export interface WrittenBody extends Content {
  domain?: string;
}

/** Each label is the flow's, else the node's, else the one that it came with. Throws a `message` Fault. */
export function writeBody(message: Message, settings: BodySettings): WrittenBody {
  const { body, mqBody: kept } = message;
  const stated = checkedLabels(message.labels);
  const nodeFormat = settings.format ? settings.format.trimEnd() : undefined;
  const nodeCcsid = settings.ccsid === UTF_8 ? undefined : settings.ccsid;
  const askedFormat = statedFormat(stated.format, body) ?? nodeFormat;
  const isText = isWrittenAsText(message, askedFormat, stated.ccsid, nodeCcsid);

  const format = askedFormat ?? kept?.format ?? (isText ? FORMAT.text : FORMAT.none);
  // The labels of bytes that were only split or joined are true under any format.
  const sent = message.hasFlowBytes ? undefined : message.formerLabels;
  const former = format === message.formerLabels?.format ? message.formerLabels : format ? sent : undefined;
  const encoding = stated.encoding ?? (kept ?? former)?.encoding ?? OWN_CODING.encoding;
  const domain = DOMAINS[body.type] ?? (format === kept?.format ? kept.domain : undefined);

  if (isText) {
    const labels = { format, encoding, ccsid: stated.ccsid ?? nodeCcsid ?? kept?.ccsid ?? UTF_8 };
    const data = kept && hasCoding(kept, labels) ? kept.data : encodeBody(body, labels, settings);
    return { labels, data, domain };
  }
  // Another CCSID asks for a conversion, and as a mere label it would garble the text.
  if (
    kept?.unconverted &&
    !isRelabelledAsBytes(message) &&
    (stated.ccsid ?? nodeCcsid ?? kept.ccsid) !== kept.ccsid
  )
    throw Fault.from('message', unconvertedError(kept));
  if (message.hasMixedBytes && (format !== FORMAT.none || (stated.ccsid ?? UTF_8) !== UTF_8))
    throw MIXED_BYTES;
  const takesNodeCcsid = format !== FORMAT.none && !sent;
  const ccsid =
    stated.ccsid ?? kept?.ccsid ?? (takesNodeCcsid ? nodeCcsid : undefined) ?? former?.ccsid ?? UTF_8;
  const labels = { format, encoding, ccsid };
  if (body.type === 'bytes' && !message.hasFlowBytes) checkSendersBytes(kept ?? sent, labels);
  return { labels, data: dataOf(body), domain };
}

/** Bytes that are not converted may have only the CCSID that their sender gave them, or the default. */
function checkSendersBytes(kept: Labels | undefined, { format, ccsid }: Labels): void {
  if (ccsid === kept?.ccsid) return;
  if (ccsid === UTF_8 && (kept ? format === FORMAT.none : format !== FORMAT.text)) return;
  throw new Fault(
    'message',
    'BYTES_NOT_CONVERTIBLE',
    `its payload is bytes, which the bridge cannot convert to CCSID ${ccsid}`,
    "Send text in UTF-8, or make a string of it in the flow. If the bytes are in that CCSID already, set msg.jms.bodyType to 'raw' and msg.mqmd.CodedCharSetId.",
  );
}

/** A descriptor that a flow has copied can name a header that was left behind at the in-node. */
function statedFormat(format: string | undefined, body: Body): string | undefined {
  if (format !== FORMAT.rfh2 && format !== FORMAT.dlh) return format;
  if (body.type !== 'bytes') return undefined;
  try {
    readHeaderChain({ labels: { ...OWN_CODING, format }, data: body.data });
    return format;
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}

/** One control character makes an MQTT payload bytes. It is text all the same if a label asks for text. */
function isWrittenAsText(
  { body, mqBody, formerLabels, hasFlowBytes, hasMixedBytes }: Message,
  format: string | undefined,
  statedCcsid: number | undefined,
  nodeCcsid: number | undefined,
): boolean {
  if (body.type !== 'bytes') return body.type === 'text' || body.type === 'map' || body.type === 'stream';
  if (mqBody || hasMixedBytes || (hasFlowBytes ? statedCcsid !== undefined : formerLabels)) return false;
  if (format === FORMAT.text) return isUtf8(body.data);
  return mayBeText(body) && (statedCcsid ?? nodeCcsid ?? UTF_8) !== UTF_8;
}

function hasCoding(kept: MqBody, { ccsid, encoding }: Labels): boolean {
  if (kept.ccsid !== ccsid) return false;
  return !UTF_16.includes(ccsid) || isLittleEndian(kept.encoding) === isLittleEndian(encoding);
}

function dataOf(body: Body): Buffer {
  if (body.type === 'map') return Buffer.from(writeMap(body.entries));
  if (body.type === 'stream') return Buffer.from(writeStream(body.values));
  return body.type === 'none' ? EMPTY : body.data;
}

function encodeBody(body: Body, labels: Labels, { lineFeedAsNel }: BodySettings): Buffer {
  const utf8 = dataOf(body);
  const { ccsid } = labels;
  if (ccsid === UTF_8) return utf8;
  if (!isKnownCcsid(ccsid)) {
    const cure = 'Choose a CCSID that the page "Conversion" lists, or give the payload as a Buffer.';
    throw new Fault('message', 'CCSID_UNKNOWN', `the bridge cannot write text in CCSID ${ccsid}`, cure);
  }
  if (!isUtf8(utf8)) {
    const reason = `its text is not valid UTF-8, at byte ${firstInvalidByte(utf8, OWN_CODING) + 1}`;
    throw new Fault(
      'message',
      'TEXT_INVALID',
      reason,
      'Correct its sender, or the node that cut a character in two.',
    );
  }
  // A byte order mark is not part of the text.
  const text = utf8.toString().replace(/^\ufeff/, '');
  const data = encodeText(text, labels, lineFeedAsNel);
  if (data) return data;

  const reason = `its text has a character that CCSID ${ccsid} lacks: ${firstLacking(text, labels)}`;
  const cure = 'Replace that character, or write a CCSID that has it, such as 1208.';
  throw new Fault('message', 'CHARACTER_NOT_IN_CCSID', reason, cure);
}

/** In the form "U+20AC, at character 7". */
function firstLacking(text: string, labels: Labels): string {
  const known = new Set<string>();
  let [position, previous] = [0, ''];
  for (const character of text) {
    position++;
    if (known.has(character) || encodeText(character, labels)) known.add(character);
    // Some pages have a combining mark only together with its letter.
    else if (!encodeText(previous + character, labels)) {
      const digits = (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0');
      return `U+${digits}, at character ${position}`;
    }
    previous = character;
  }
  return 'one of a sequence';
}
