import type { Aedes, Client } from 'aedes';
import type { Qos } from '../../../lib/message/message';

/** The part of aedes's store that is replaced. aedes has no types for it, so its version is pinned. */
interface Store {
  /** Decides whether CONNACK says that a session is present. */
  subscriptionsByClient(client: Pick<Client, 'id'>): Promise<{ topic: string; qos: Qos }[]>;
  /** Called at once for a QoS 2 PUBLISH, and for a PUBREL. If it finds a PUBLISH, aedes only sends PUBREC. */
  incomingGetPacket(client: Client, packet: { cmd: string; messageId: number }): Promise<unknown>;
  outgoingUpdate(client: Client, pubrel: { messageId: number }): Promise<void>;
  outgoingClearMessageId(client: Client, acknowledgement: { messageId: number }): Promise<void>;
}

export function storeOf(broker: Aedes): Store {
  return (broker as Aedes & { persistence: Store }).persistence;
}
