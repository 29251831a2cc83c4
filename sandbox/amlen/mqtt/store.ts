import type { Aedes, Client } from 'aedes';
import type { Qos } from '../../../lib/message/message';
import type { Publication } from './convert';

/** The part of aedes's store that is replaced. aedes has no types for it, so its version is pinned. */
interface Store {
  /** Decides whether CONNACK says that a session is present. */
  subscriptionsByClient(client: Pick<Client, 'id'>): Promise<{ topic: string; qos: Qos }[]>;
  /** Called once for each QoS 2 message, however often the client repeats it. */
  incomingStorePacket(client: Client, packet: Publication): Promise<void>;
  outgoingUpdate(client: Client, pubrel: { messageId: number }): Promise<void>;
  outgoingClearMessageId(client: Client, acknowledgement: { messageId: number }): Promise<void>;
}

export function storeOf(broker: Aedes): Store {
  return (broker as Aedes & { persistence: Store }).persistence;
}
