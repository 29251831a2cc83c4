import type { Aedes, Client } from 'aedes';
import { MAX_MESSAGE_BYTES } from '../state';
import { hasTooManyLevels, type Topics } from '../topics';
import { fromPublication, type Publication } from './convert';
import { storeOf } from './store';

/** Publishes on the shared topics, at the last point at which aedes can still withhold the acknowledgement. */
export function takeOverPublishing(broker: Aedes, topics: Topics): void {
  const refused = new WeakSet<Client>();

  function publish(client: Client, publication: Publication): boolean {
    const { topic, payload } = publication;
    const isValid = !topic.startsWith('$') && !hasTooManyLevels(topic) && payload.length <= MAX_MESSAGE_BYTES;
    const pending = isValid ? topics.publish(topic, fromPublication(publication), client.id) : undefined;
    pending?.commit();
    return pending !== undefined;
  }

  /** MQTT 3.1.1 refuses by closing. What came before is acknowledged first, and what follows is ignored. */
  function publishOrClose(client: Client, publication: Publication): boolean {
    if (refused.has(client)) return false;
    if (publish(client, publication)) return true;
    refused.add(client);
    setImmediate(() => client.conn.end(() => client.close()));
    return false;
  }

  broker.authorizePublish = (client, packet, done) => {
    const publication = packet as Publication;
    // Only a will comes from a client that has gone.
    if (client?.closed) publish(client, publication);
    else if (client && packet.qos < 2 && !publishOrClose(client, publication)) return;
    done(null);
  };

  const store = storeOf(broker);
  const remember = store.incomingStorePacket.bind(store);
  store.incomingStorePacket = (client, packet) =>
    publishOrClose(client, packet) ? remember(client, packet) : new Promise(() => undefined);

  // aedes's own routing is left with nothing to do. Its callback is the last argument.
  broker.publish = (...parameters: unknown[]) => queueMicrotask(parameters.at(-1) as () => void);
}
