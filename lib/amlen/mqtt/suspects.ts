import { createHash } from 'node:crypto';
import { Fault } from '../../delivery/fault';
import { blamesTopic, publishRefused, type LinkFault } from './faults';
import type { Link } from './link';
import type { Publication } from './publication';

const STRIKES_TO_CONDEMN = 3;
/** A verdict lapses, since a broker may have closed only because it was full. */
const REMEMBERED_MS = 60_000;
const MAX_RECORDS = 1000;
/** A close that comes later than this share of the keep-alive is no answer to the message. */
const PROMPT_SHARE = 0.25;
const DWELL_FACTOR = 1.5;
const DWELL_MARGIN_MS = 100;

interface CaseRecord {
  strikes: number;
  /** How long the next connection must last, idle, before the message is sent again. */
  dwellMs: number;
  /** The reason code of the last DISCONNECT, if there was one. */
  code: number | undefined;
  lapsesAt: number;
}

/** The caller may rebuild a message between tries, so it is known by its content. Its expiry runs down. */
function fingerprintOf(publication: Publication): string {
  const { topic, qos, retain, userProperties, contentType, responseTopic, payload } = publication;
  return createHash('sha256')
    .update(JSON.stringify([topic, qos, retain, userProperties, contentType, responseTopic]))
    .update(payload)
    .digest('base64');
}

function verdictOn(topic: string, code: number | undefined, chosenByMessage: boolean): Fault {
  if (blamesTopic(code)) return publishRefused(topic, code, chosenByMessage);
  return new Fault(
    'message',
    `the broker closes the connection whenever it is sent this message for "${topic}"`,
    "The broker's log says why: look for a forbidden topic, a size limit or a full subscription.",
  );
}

/**
 * Finds, over successive connections, the message that a broker refuses by closing.
 *
 * After a close, as many messages as were unconfirmed go one at a time. One earns a strike only when
 * the broker answered a ping just before it and closed promptly after it. Each further try first
 * leaves the connection idle for longer than the whole last try took, so a link that fails by itself
 * fails then. That, silence or a failed connect wipes the strikes.
 */
export class Suspects {
  private readonly records = new Map<string, CaseRecord>();
  private toSendAlone = 0;

  /** A connection ended with `count` messages unconfirmed. */
  noteLoss(fault: LinkFault, count: number): void {
    if (fault.ending === 'dropped') this.toSendAlone = Math.max(this.toSendAlone, count);
  }

  /** The broker or the link failed with no message to blame. */
  noteOutage(): void {
    this.records.clear();
  }

  mustGoAlone(publication: Publication): boolean {
    this.forgetLapsed();
    return this.toSendAlone > 0 || (this.records.size > 0 && this.records.has(fingerprintOf(publication)));
  }

  /**
   * Tries a message on an idle link with `send`, unless it is condemned. Resolves with the verdict or
   * with what `send` gave. Rejects when the link ends.
   */
  async tryAlone<T>(
    link: Link,
    { publication, chosenByMessage }: { publication: Publication; chosenByMessage: boolean },
    send: () => Promise<T>,
  ): Promise<T | Fault> {
    const fingerprint = fingerprintOf(publication);
    const record = this.records.get(fingerprint);
    if (record && record.strikes >= STRIKES_TO_CONDEMN) {
      this.noteSettled();
      return verdictOn(publication.topic, record.code, chosenByMessage);
    }

    // Only a close that passes every test below puts the record back.
    this.records.delete(fingerprint);
    const startedAt = performance.now();
    if (record) await link.survive(record.dwellMs);
    await link.ping();
    const sentAt = performance.now();
    try {
      const result = await send();
      this.noteSettled();
      return result;
    } catch (error) {
      const now = performance.now();
      const keepAliveMs = link.keepAliveSeconds * 1000;
      if (link.fault?.ending === 'dropped' && now - sentAt <= keepAliveMs * PROMPT_SHARE) {
        this.records.set(fingerprint, {
          strikes: (record?.strikes ?? 0) + 1,
          dwellMs: (now - startedAt) * DWELL_FACTOR + DWELL_MARGIN_MS,
          code: link.fault.code,
          lapsesAt: now + REMEMBERED_MS,
        });
      }
      throw error;
    }
  }

  private noteSettled(): void {
    this.toSendAlone = Math.max(this.toSendAlone - 1, 0);
  }

  /** Records are kept in the order in which they lapse. */
  private forgetLapsed(): void {
    for (const [fingerprint, { lapsesAt }] of this.records) {
      if (lapsesAt > performance.now() && this.records.size <= MAX_RECORDS) return;
      this.records.delete(fingerprint);
    }
  }
}
