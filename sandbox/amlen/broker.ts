import type { Socket } from 'node:net';
import { takeOverDelivery } from './delivery';

export interface Broker {
  accept(socket: Socket): void;
  close(): Promise<void>;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** An MQTT 3.1.1 broker that accepts any login. */
export async function startBroker(): Promise<Broker> {
  const { Aedes } = await import('aedes');
  const broker = await Aedes.createBroker({
    // The bridge stops reading its socket, for as long as it takes, when a destination is down.
    drainTimeout: LONGEST_TIMER_MS,
    // Clients of MQTT 3.1.1 cannot be told a limit on open QoS 2 messages, or on packets sent early.
    maxInflightInbound: 0,
    queueLimit: 65535,
  });
  takeOverDelivery(broker);
  return {
    accept: (socket) => void broker.handle(socket),
    close: () => new Promise((resolve) => broker.close(resolve)),
  };
}
