// An AMQP message as its sections, with each value's type kept.
import rhea, { type Typed } from 'rhea';

export const SECTION = {
  header: 0x70,
  deliveryAnnotations: 0x71,
  messageAnnotations: 0x72,
  properties: 0x73,
  applicationProperties: 0x74,
  data: 0x75,
  sequence: 0x76,
  value: 0x77,
  footer: 0x78,
} as const;

/** A sender can give a section's symbol in place of its number. */
const SYMBOLS = [
  'header:list',
  'delivery-annotations:map',
  'message-annotations:map',
  'properties:list',
  'application-properties:map',
  'data:binary',
  'amqp-sequence:list',
  'amqp-value:*',
  'footer:map',
].map((name) => `amqp:${name}`);

/** The places of the fields in their sections. */
export const HEADER = { durable: 0, priority: 1, ttl: 2, deliveryCount: 4 } as const;
export const PROPERTY = {
  messageId: 0,
  to: 2,
  subject: 3,
  replyTo: 4,
  correlationId: 5,
  contentType: 6,
  expiresAt: 8,
  createdAt: 9,
  groupId: 10,
  groupSequence: 11,
} as const;

export type Fields = (Typed | undefined)[];

export interface Section {
  code: number;
  content: Typed;
}

export interface Sections {
  header: Fields;
  properties: Fields;
  /** Keys and values in turn. */
  applicationProperties: Typed[];
  body: Section[];
  hasAnnotations?: boolean;
}

interface TypeDescription {
  name: string;
  width: number;
}

interface Reader {
  buffer: Buffer;
  position: number;
  read(): Typed;
  remaining(): number;
  read_uint(width: number): number;
  read_bytes(count: number): Buffer;
  read_fixed_width(type: TypeDescription): unknown;
  read_variable_width(type: TypeDescription): unknown;
  read_size_count(width: number): { count: number };
}

interface Writer {
  write(value: Typed): void;
  write_uint(value: number, width: number): void;
  write_bytes(bytes: Buffer): void;
  toBuffer(): Buffer;
}

/** A value with the bytes that it was read from. */
type Verbatim = Typed & { encoded?: Buffer };

/** The byte before a descriptor. */
const DESCRIBED = 0;
const LONG_TYPES = new Set(['Long', 'Ulong', 'Timestamp']);

export const { types } = rhea;
const codec = types as unknown as { Reader: new (buffer: Buffer) => Reader; Writer: new () => Writer };

/** Leaves text and 64-bit values as bytes, which rhea would mend or round. */
class ExactReader extends codec.Reader {
  override read_fixed_width(type: TypeDescription): unknown {
    return LONG_TYPES.has(type.name) ? this.read_bytes(type.width) : super.read_fixed_width(type);
  }

  override read_variable_width(type: TypeDescription): Buffer {
    return this.read_bytes(this.read_uint(type.width));
  }

  override read_size_count(width: number): { count: number } {
    const limits = super.read_size_count(width);
    if (limits.count > this.buffer.length) throw new RangeError('a count exceeds the message');
    return limits;
  }
}

class VerbatimReader extends ExactReader {
  override read(): Verbatim {
    const start = this.position;
    return Object.assign(super.read(), { encoded: this.buffer.subarray(start, this.position) });
  }
}

/** rhea cannot write all that it has read: it empties the lists in an array, and throws at an array of longs. */
class VerbatimWriter extends codec.Writer {
  override write(value: Verbatim): void {
    if (value.encoded) this.write_bytes(value.encoded);
    else super.write(value);
  }
}

/** The AMQP type, whichever of its encodings was used: `Str8` and `Str32` are both `str`. */
export function typeOf({ type }: Typed): string {
  return type.name.replace(/^Small|\d+$/g, '').toLowerCase();
}

function itemsOf(content: Typed, type: 'list' | 'map'): Typed[] {
  if (typeOf(content) === 'null') return [];
  if (typeOf(content) !== type) throw new RangeError(`a section is no ${type}`);
  return [...(content.value as Typed[])];
}

function codeOf(descriptor: Typed): number {
  const value: unknown = descriptor.value;
  if (!Buffer.isBuffer(value)) return Number(value);
  if (typeOf(descriptor) === 'ulong') return Number(value.readBigUInt64BE());
  return SECTION.header + SYMBOLS.indexOf(value.toString());
}

/** Throws if the bytes are no AMQP message. */
export const readSections = (data: Buffer): Sections => sectionsIn(new ExactReader(data));

/** As `readSections`, for values that are to be written again. Each keeps its bytes. */
export const readVerbatim = (data: Buffer): Sections => sectionsIn(new VerbatimReader(data));

function sectionsIn(reader: Reader): Sections {
  const sections: Sections = { header: [], properties: [], applicationProperties: [], body: [] };
  while (reader.remaining() > 0) {
    if (reader.read_uint(1) !== DESCRIBED) throw new RangeError('a section is not known');
    const code = codeOf(reader.read());
    const content = reader.read();
    if (code === SECTION.header) sections.header = itemsOf(content, 'list');
    else if (code === SECTION.properties) sections.properties = itemsOf(content, 'list');
    else if (code === SECTION.applicationProperties) sections.applicationProperties = itemsOf(content, 'map');
    else if (code >= SECTION.data && code <= SECTION.value) sections.body.push({ code, content });
    else if (code === SECTION.messageAnnotations) sections.hasAnnotations = true;
    else if (code !== SECTION.deliveryAnnotations && code !== SECTION.footer)
      throw new RangeError('a section is not known');
  }
  if (reader.remaining() < 0) throw new RangeError('it is cut short');
  return sections;
}

/** Writes no annotations, which MQ rejects. */
export function writeSections({ header, properties, applicationProperties, body }: Sections): Buffer {
  const writer = new VerbatimWriter();
  const write = (code: number, content: Typed): void => {
    writer.write_uint(DESCRIBED, 1);
    writer.write(types.wrap_ulong(code) as Typed);
    writer.write(content);
  };
  const listOf = (fields: Fields): Typed => types.wrap_list(Array.from(fields, (field) => field ?? null));
  write(SECTION.header, listOf(header));
  write(SECTION.properties, listOf(properties));
  if (applicationProperties.length > 0) write(SECTION.applicationProperties, mapOf(applicationProperties));
  for (const { code, content } of body) write(code, content);
  return writer.toBuffer();
}

const constructors = types as unknown as Record<'Map32' | 'Str32' | 'Null', (value?: unknown) => Typed>;

export const mapOf = (keysAndValues: Typed[]): Typed => constructors.Map32(keysAndValues);
export const stringOf = (utf8: Buffer): Typed => constructors.Str32(utf8);
export const nothing = (): Typed => constructors.Null();
