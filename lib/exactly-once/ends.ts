// The servers of a state, and the participant that reaches the other one.
import type { BrokerTarget } from '../connectors/broker/target';
import type { MqEnd } from '../connectors/mq/adapters';
import type { Refusals } from '../engine/transaction';
import { xaClientIdOf } from './entries';
import type { Participant } from './participant';
import type { RegisteredState } from './registered-state';
import { ToMq } from './to-mq';
import { ToMqtt } from './to-mqtt';
import { ToNative } from './to-native';

/** Each throws a Fault if no configuration node reaches that server. */
export interface Ends {
  /** The queue manager that has the state. */
  mq(): MqEnd;
  /** The other server, as one of these two. */
  broker(): BrokerTarget;
  peerMq(): MqEnd;
}

const nothing = (): Promise<void> => Promise.resolve();

/** For any role but `from-mqtt`. For `from-native` it can only recover. */
export function participantOf(registered: RegisteredState, ends: Ends, needsQos2: boolean): Participant {
  const { entry } = registered;
  if (entry.role === 'to-mq') return new ToMq(ends.peerMq(), entry);
  if (entry.role === 'to-mqtt') return new ToMqtt(ends.broker(), registered, needsQos2);
  if (entry.role !== 'local')
    return new ToNative(ends.broker(), { clientId: xaClientIdOf(entry), key: entry.key });
  const prepare = (): Promise<Refusals> => Promise.resolve(new Map<never, never>());
  return { onChange: () => undefined, connect: nothing, recover: nothing, prepare, complete: nothing };
}
