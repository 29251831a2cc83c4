import type { Aedes, Client, PublishPacket } from 'aedes';
import { MAX_MESSAGE_BYTES } from '../state';
import { hasTooManyLevels, type Topics } from '../topics';
import { fromPublication, type Publication } from './convert';
import type { Sessions } from './sessions';
import { storeOf } from './store';

/** Publishes on the shared topics, at the last point at which aedes can still withhold the acknowledgement. */
export function takeOverPublishing(broker: Aedes, topics: Topics, sessions: Sessions): void {
  const refused = new WeakSet<Client>();

  function publish(client: Client, publication: Publication): boolean {
    const { topic, payload } = publication;
    const isValid = !topic.startsWith('$') && !hasTooManyLevels(topic) && payload.length <= MAX_MESSAGE_BYTES;
    const pending = isValid ? topics.publish(topic, fromPublication(publication), client.id) : undefined;
    pending?.commit();
    return pending !== undefined;
  }

  /** MQTT 3.1.1 refuses by closing. What came before is acknowledged first, and what follows is ignored. */
  function refuse(client: Client): false {
    refused.add(client);
    setImmediate(() => client.conn.end(() => client.close()));
    return false;
  }

  /** As in Amlen, a QoS 2 message is forwarded at its first PUBLISH. False if it is not to be answered. */
  function receive(client: Client, packet: PublishPacket): boolean {
    const unreleased = sessions.unreleasedOf(client);
    if (!unreleased || refused.has(client)) return false;
    const id = packet.qos === 2 ? packet.messageId : undefined;
    // Amlen takes a repeat only if it has DUP set.
    if (id !== undefined && unreleased.has(id)) return packet.dup || refuse(client);
    if (!publish(client, packet as Publication)) return refuse(client);
    if (id !== undefined) unreleased.add(id);
    return true;
  }

  broker.authorizePublish = (client, packet, done) => {
    // Only a will comes from a client that has gone.
    if (client?.closed) publish(client, packet as Publication);
    else if (client && !receive(client, packet)) return;
    done(null);
  };

  // aedes's own record of packet ids is asynchronous, and so goes wrong for packets that arrive together.
  storeOf(broker).incomingGetPacket = (client, { cmd, messageId }) => {
    if (cmd !== 'pubrel') return Promise.resolve();
    const unreleased = sessions.unreleasedOf(client);
    if (!unreleased) return new Promise(() => undefined);
    unreleased.delete(messageId);
    return Promise.resolve();
  };

  // aedes's own routing is left with nothing to do. Its callback is the last argument.
  broker.publish = (...parameters: unknown[]) => queueMicrotask(parameters.at(-1) as () => void);
}
