import type { Socket } from 'node:net';
import type { AmlenState } from '../state';
import { takeOverPublishing } from './publishing';
import { takeOverSessions } from './sessions';

export interface Broker {
  accept(socket: Socket): void;
  /** Whether a client with this id is connected, or has left a durable session. */
  hasClient(clientId: string): boolean;
  close(): Promise<void>;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** MQTT 3.1.1. aedes runs the protocol's exchanges, and the sandbox's own topics hold the messages. */
export async function startBroker(state: AmlenState): Promise<Broker> {
  const { Aedes } = await import('aedes');
  const broker = await Aedes.createBroker({
    // The bridge stops reading its socket, for as long as it takes, when a destination is down.
    drainTimeout: LONGEST_TIMER_MS,
    // Clients of MQTT 3.1.1 cannot be told a limit on open QoS 2 messages, or on packets sent early.
    maxInflightInbound: 0,
    queueLimit: 65535,
  });
  const sessions = takeOverSessions(broker, state);
  takeOverPublishing(broker, state.topics, sessions);
  return {
    accept: (socket) => void broker.handle(socket),
    hasClient: (clientId) => sessions.has(clientId),
    close: () => new Promise((resolve) => broker.close(resolve)),
  };
}
