import type { BrokerSettings } from '../../config/schemas/broker';
import { Publication } from './packets';

/** A broker node's birth or will, if it has one. */
export function noticeOf(settings: BrokerSettings, kind: 'birth' | 'will'): Publication | undefined {
  const topic = settings[`${kind}Topic`];
  if (topic === '') return undefined;
  const qos = settings[`${kind}Qos`] === '1' ? 1 : 0;
  return new Publication(topic, Buffer.from(settings[`${kind}Payload`]), qos, settings[`${kind}Retain`]);
}
