import type { Fault } from '../../delivery/fault';
import type { Address } from '../../message/message';
import { writeDlh } from '../codec/dlh';
import { writeFolders } from '../codec/folders';
import { writeRfh2 } from '../codec/rfh2';
import { FORMAT, type Content } from '../codec/structure';
import type { Put, RawMessage } from '../session';
import { OWN_CODING } from './body';
import { contentOf, labelFields, putOrigin } from './descriptor';
import { DEAD_LETTER_FOLDER, strings } from './values';

/** One message on its way out of its source. */
export interface Move {
  target: string;
  /** As with IBM's JMS, a backout queue gets no DLH, so that the queue's own readers can take from it. */
  isBackoutQueue: boolean;
  /** An MQRC, for the DLH. */
  reason: number;
  why: Fault;
}

export interface MoveContext {
  input: Address;
  queueManager: string;
  now: number;
}

const MAX_TEXT_LENGTH = 1000;

/**
 * The ways to put a dead letter, best first. Each ends with the original bytes, and each later one
 * is for a queue that refuses the one before: for its size, or for a header that MQ finds damaged.
 */
export function* deadLetterPuts(raw: RawMessage, move: Move, context: MoveContext): Generator<Put> {
  const original = contentOf(raw);
  const dlh = {
    Reason: move.reason,
    // A subscription's queue is MQ's own, and no place for a dead-letter handler to retry.
    DestQName: context.input.kind === 'queue' ? context.input.name : '',
    DestQMgrName: context.queueManager,
    ...putOrigin(context.now),
  };
  const note = writeFolders({
    [DEAD_LETTER_FOLDER]: [
      { name: 'Reason', type: 'int32', value: dlh.Reason },
      ...strings({ DestQName: dlh.DestQName, Text: move.why.message.slice(0, MAX_TEXT_LENGTH) }),
    ],
  });

  const behind = (header: Buffer, format: string, { data }: Content): Content => ({
    labels: { ...OWN_CODING, format },
    data: Buffer.concat([header, data]),
  });
  const withNote = (next: Content): Content =>
    behind(writeRfh2(note, next.labels, OWN_CODING), FORMAT.rfh2, next);
  const withDlh = (next: Content): Content =>
    behind(writeDlh(dlh, next.labels, OWN_CODING), FORMAT.dlh, next);
  const putOf = ({ labels, data }: Content): Put => ({
    destination: { kind: 'queue', name: move.target },
    md: { ...raw.md, ...labelFields(labels), BackoutCount: 0 },
    data,
    keepContext: true,
  });
  const inFull = (next: Content): Put =>
    putOf(move.isBackoutQueue ? withNote(next) : withDlh(withNote(next)));

  yield inFull(original);
  yield putOf(withDlh(original));
  yield inFull({ ...original, labels: { ...original.labels, format: FORMAT.none } });
}
