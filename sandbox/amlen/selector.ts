import { SYSTEM_PROPERTY } from '../../lib/connectors/amlen/codec';
import type { Operand } from '../../lib/rules/selector/operators';
import { parseSelector } from '../../lib/rules/selector/parser';
import { findProperty, type Message, type Selector } from './message';

const HEADERS = new Map<string, number>([
  ['JMSCorrelationID', SYSTEM_PROPERTY.correlationId],
  ['JMSExpiration', SYSTEM_PROPERTY.expiresAt],
  ['JMSMessageID', SYSTEM_PROPERTY.messageId],
  ['JMSTimestamp', SYSTEM_PROPERTY.timestamp],
  ['JMSType', SYSTEM_PROPERTY.type],
  ['JMS_Topic', SYSTEM_PROPERTY.topic],
]);

function operandOf(message: Message, identifier: string): Operand {
  if (identifier === 'JMSDeliveryMode') return message.persistent ? 'PERSISTENT' : 'NON_PERSISTENT';
  if (identifier === 'JMSPriority') return BigInt(message.priority);
  const property = findProperty(message.block, HEADERS.get(identifier) ?? identifier);
  if (!property || property.type === 'bytes') return null;
  const isInteger = property.type === 'int8' || property.type === 'int16' || property.type === 'int32';
  return isInteger ? BigInt(property.value) : property.value;
}

/** Undefined for a blank selector, which takes everything. Throws a SelectorError. */
export function compileSelector(text: string): Selector | undefined {
  if (text.trim() === '') return undefined;
  const { matches } = parseSelector(text, 'amlen');
  return (message) => matches((identifier) => operandOf(message, identifier));
}
