import { error, quote, type Finding } from '../../common/diagnostics';
import { flag, integer, text } from './fields';
import { checkIdempotencyKey, keyPropertyOf } from './idempotency-key';

/** In-nodes and rules both have these. */
export const TRACE_FIELDS = {
  /** A property of `msg`, such as an order's number. If blank, the idempotency key. */
  traceKey: text(),
  /** How many messages are remembered, and as many failures. */
  traceSize: integer(2000, 0, 100_000),
  traceLog: flag(false),
};

export const isWholePayload = (key: string): boolean => keyPropertyOf(key) === 'payload';

export function checkTraceKey(key: string): Finding | undefined {
  if (isWholePayload(key)) {
    const reason = `is ${quote(key)}, and the trace keeps no bodies`;
    return error('TRACE_KEY_IS_BODY', reason, 'Name one field, such as payload.orderId.');
  }
  const finding = checkIdempotencyKey(key);
  return finding && { ...finding, code: finding.code.replace('IDEMPOTENCY', 'TRACE') };
}
