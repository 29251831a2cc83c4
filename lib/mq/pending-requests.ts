/** What the reply to an MQTT request needs, and MQ has no field for. */
export interface PendingRequest {
  correlationId?: string | Buffer;
  replyTopic?: string;
}

export interface PendingLimits {
  count: number;
  /** Correlation data and topics together. */
  bytes: number;
  ageMs: number;
}

export const PENDING_LIMITS: PendingLimits = {
  count: 10_000,
  bytes: 16 * 1024 * 1024,
  ageMs: 60 * 60 * 1000,
};

interface Entry {
  request: PendingRequest;
  bytes: number;
  madeAt: number;
}

/**
 * MQTT requests by the MsgId that they were put with. Finding one does not remove it, as a reply
 * can be read twice and a request can have several. Beyond a limit, the oldest go first.
 */
export class PendingRequests {
  /** Oldest first. */
  private readonly entries = new Map<string, Entry>();
  private readonly limits: PendingLimits;
  private bytes = 0;

  constructor(
    limits: Partial<PendingLimits> = {},
    private readonly now: () => number = () => performance.now(),
  ) {
    this.limits = { ...PENDING_LIMITS, ...limits };
  }

  remember(msgId: Buffer, { correlationId, replyTopic }: PendingRequest): void {
    this.forget(msgId);
    const bytes = Buffer.byteLength(correlationId ?? '') + Buffer.byteLength(replyTopic ?? '');
    const request = {
      correlationId: Buffer.isBuffer(correlationId) ? detach(correlationId) : correlationId,
      replyTopic,
    };
    this.entries.set(keyOf(msgId), { request, bytes, madeAt: this.now() });
    this.bytes += bytes;
    this.trim();
  }

  find(msgId: Buffer): PendingRequest | undefined {
    this.trim();
    return this.entries.get(keyOf(msgId))?.request;
  }

  forget(msgId: Buffer): void {
    this.remove(keyOf(msgId));
  }

  private remove(key: string): void {
    this.bytes -= this.entries.get(key)?.bytes ?? 0;
    this.entries.delete(key);
  }

  private trim(): void {
    const { count, bytes, ageMs } = this.limits;
    for (const [key, { madeAt }] of this.entries) {
      if (this.entries.size <= count && this.bytes <= bytes && this.now() - madeAt <= ageMs) return;
      this.remove(key);
    }
  }
}

function keyOf(msgId: Buffer): string {
  return msgId.toString('hex');
}

/** A view would keep its whole packet in memory, and a pooled copy its whole pool. */
function detach(view: Buffer): Buffer {
  return Buffer.from(new Uint8Array(view).buffer);
}
