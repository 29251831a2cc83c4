import type { Coding } from './ccsid';
import { StructureReader, StructureWriter, type Content, type Labels, type Layout } from './structure';

/** The dead-letter header, under MQ's own field names. */
export interface Dlh {
  Reason: number;
  DestQName: string;
  DestQMgrName: string;
  PutApplType: number;
  PutApplName: string;
  PutDate: string;
  PutTime: string;
}

const LAYOUT: Layout = { name: 'DLH', eyeCatcher: 'DLH ', version: 1, length: 172, labelsAt: 108 };
const REASON_AT = 8;
const PUT_APPL_TYPE_AT = 124;
/** Offset and length. */
const TEXT = {
  DestQName: [12, 48],
  DestQMgrName: [60, 48],
  PutApplName: [128, 28],
  PutDate: [156, 8],
  PutTime: [164, 8],
} as const;

export function readDlh(content: Content): { dlh: Dlh; rest: Content } {
  const reader = new StructureReader(LAYOUT, content);
  const text = ([offset, length]: readonly [number, number]): string => reader.text(offset, length);
  const dlh = {
    Reason: reader.integer(REASON_AT),
    DestQName: text(TEXT.DestQName),
    DestQMgrName: text(TEXT.DestQMgrName),
    PutApplType: reader.integer(PUT_APPL_TYPE_AT),
    PutApplName: text(TEXT.PutApplName),
    PutDate: text(TEXT.PutDate),
    PutTime: text(TEXT.PutTime),
  };
  return { dlh, rest: reader.rest(LAYOUT.length) };
}

/** The header alone, written in `coding`, for content that has the labels `next`. */
export function writeDlh(dlh: Dlh, next: Labels, coding: Coding): Buffer {
  const writer = new StructureWriter(LAYOUT, coding, next);
  writer.integer(REASON_AT, dlh.Reason);
  writer.integer(PUT_APPL_TYPE_AT, dlh.PutApplType);
  for (const [field, [offset, length]] of Object.entries(TEXT)) {
    writer.text(offset, length, dlh[field as keyof typeof TEXT]);
  }
  return writer.data;
}
