// Picks the protocol of a source or a sink: native for a queue, and the broker's setting for a topic.
import { randomBytes } from 'node:crypto';
import { usesMqtt } from '../../config/capabilities';
import type { Input } from '../../config/inputs';
import type { Subscription } from '../../config/subscription';
import type { OpenSink } from '../../engine/sink';
import type { OpenSource } from '../../engine/source';
import type { Address } from '../../message/message';
import { nativeSink } from '../amlen/sink';
import { nativeSource, removeNativeSubscription } from '../amlen/source';
import { sharedMqttSink } from '../mqtt/shared-sink';
import { mqttSink } from '../mqtt/sink';
import { mqttSource, removeMqttSession } from '../mqtt/source';
import type { BrokerTarget } from './target';

export const mqttFilterOf = (filter: string, group: string | undefined): string =>
  group ? `$share/${group}/${filter}` : filter;

export function amlenSource(target: BrokerTarget, input: Input): OpenSource {
  const { session: clientId, selector } = input;
  if (input.kind === 'queue' || !usesMqtt(input.kind, input))
    return nativeSource(target, { clientId, selector, input });
  return mqttSource(target, { ...input, filter: mqttFilterOf(input.filter, input.shareGroup), clientId });
}

export function amlenSink(
  target: BrokerTarget,
  kind: Address['kind'],
  prefix: string,
  responseTopic: string,
): OpenSink {
  if (target.settings.exactClientId && usesMqtt(kind, target.settings))
    return sharedMqttSink(target, responseTopic);
  // A sink keeps no session, so its id need only differ from every other, on any machine.
  const newClientId = (): string => `${prefix}-out-${randomBytes(6).toString('hex')}`;
  return usesMqtt(kind, target.settings)
    ? mqttSink(target, { newClientId, responseTopic })
    : nativeSink(target, { clientId: newClientId(), responseTopic });
}

/** A subscription is removed through the protocol that made it, whatever the broker is set to now. */
export async function removeAmlenSubscription(
  target: BrokerTarget,
  { protocol, name }: Subscription,
  signal: AbortSignal,
): Promise<void> {
  await (protocol === 'mqtt' ? removeMqttSession : removeNativeSubscription)(target, name, signal);
}
