import { parseRecord } from '../../lib/common/records';
import { isBlankId } from '../../lib/connectors/mq/codec/mqmd';
import { deliveryIdOf } from '../../lib/engine/delivery-id';
import type { Received } from '../../lib/engine/source';
import { hashOfKey } from '../../lib/exactly-once/recent-keys';
import { Original, toFlowMessage, type FlowMessage } from '../../lib/message/flow-message';
import type { PayloadForm } from '../../lib/message/message';
import type { Red } from '../runtime/red';

/** Undefined for a value that different messages could share, since all but the first would be dropped. */
function keyOfValue(value: unknown): string | Buffer | undefined {
  if (typeof value === 'string') return value || undefined;
  if (Buffer.isBuffer(value)) return isBlankId(value) ? undefined : value;
  if (typeof value === 'bigint') return String(value);
  // JSON rounds a larger number.
  return typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? String(value) : undefined;
}

/** Reads `property` from a message as its in-node makes it. The result is undefined for one that has no such key. */
export function idempotencyKeyReader(
  red: Red,
  property: string,
  form: () => PayloadForm,
): (received: Received) => string | undefined {
  const isInPayload = /^payload[.[]/.test(property);
  const valueIn = ({ message }: Received): unknown => {
    const msg: FlowMessage = toFlowMessage(new Original(message, form(), Date.now()));
    const { payload } = msg;
    if (isInPayload && (typeof payload === 'string' || Buffer.isBuffer(payload)))
      msg.payload = parseRecord(payload.toString());
    if (property === 'deliveryId' && message.headers.messageId) msg.deliveryId = deliveryIdOf(message);
    return red.util.getMessageProperty(msg, property);
  };
  return (received) => {
    try {
      const key = received.unreadable ? undefined : keyOfValue(valueIn(received));
      return key === undefined ? undefined : hashOfKey(key);
    } catch {
      // The property is missing, or the message cannot be converted, which its delivery reports.
      return undefined;
    }
  };
}
