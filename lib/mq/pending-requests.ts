import { Recent, type Limits } from './recent';

/** What the reply to an MQTT request needs, and MQ has no field for. */
export interface PendingRequest {
  correlationId?: string | Buffer;
  replyTopic?: string;
}

/**
 * MQTT requests by the MsgId that they were put with. Finding one does not remove it, as a reply
 * can be read twice and a request can have several.
 */
export class PendingRequests {
  private readonly recent: Recent<PendingRequest>;

  constructor(limits?: Partial<Limits>, now?: () => number) {
    this.recent = new Recent(limits, now);
  }

  remember(msgId: Buffer, { correlationId, replyTopic }: PendingRequest): void {
    const bytes = Buffer.byteLength(correlationId ?? '') + Buffer.byteLength(replyTopic ?? '');
    const request = {
      correlationId: Buffer.isBuffer(correlationId) ? detach(correlationId) : correlationId,
      replyTopic,
    };
    this.recent.set(keyOf(msgId), request, bytes);
  }

  find(msgId: Buffer): PendingRequest | undefined {
    return this.recent.get(keyOf(msgId));
  }

  forget(msgId: Buffer): void {
    this.recent.delete(keyOf(msgId));
  }
}

function keyOf(msgId: Buffer): string {
  return msgId.toString('hex');
}

/** A view would keep its whole packet in memory, and a pooled copy its whole pool. */
function detach(view: Buffer): Buffer {
  return Buffer.from(new Uint8Array(view).buffer);
}
