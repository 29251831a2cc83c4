import type { Socket } from 'node:net';
import { takeOverDurableSessions } from './durable-sessions';

export interface Broker {
  accept(socket: Socket): void;
  close(): Promise<void>;
}

/** An MQTT 3.1.1 broker that accepts any login. */
export async function startBroker(): Promise<Broker> {
  const { Aedes } = await import('aedes');
  const broker = await Aedes.createBroker({
    // The bridge stops reading its socket, for as long as it takes, when a destination is down.
    drainTimeout: 0,
    // Clients of MQTT 3.1.1 cannot be told a limit on open QoS 2 messages, or on packets sent early.
    maxInflightInbound: 0,
    queueLimit: 65535,
  });
  takeOverDurableSessions(broker);
  return {
    accept: (socket) => void broker.handle(socket.setMaxListeners(0)),
    close: () => new Promise((resolve) => broker.close(resolve)),
  };
}
