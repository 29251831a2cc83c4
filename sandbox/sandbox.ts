import { startAmlen } from './amlen/server';
import type { AmlenOptions, AmlenState } from './amlen/state';
import { amqpChannel } from './amqp/channel';
import { listen } from './listen';
import { QueueManagers } from './mq/queue-managers';
import { serveConnection, type Interceptor } from './mq/server';

export interface SandboxPorts {
  amlenPort: number;
  mqPort: number;
  /** Without one, it has no AMQP channel. */
  amqpPort?: number;
}

/** The objects that a sandbox has besides its stock ones. */
export interface Contents extends Pick<AmlenOptions, 'amlenQueues'> {
  /** Texts that each stand alone. Where they disagree, the earlier wins. */
  mqsc?: readonly string[];
}

export interface SandboxOptions extends SandboxPorts, AmlenOptions, Contents {
  intercept?: Interceptor;
}

export interface Sandbox extends SandboxPorts {
  amlen: AmlenState;
  queueManagers: QueueManagers;
  /** For each MQSC text that it started with, sentences on what was not done. */
  notes: string[][];
  /** Applies new contents, and keeps every message. Returns, for each MQSC text, sentences on what was not done. */
  declare(contents: Contents): string[][];
  dropAmlenConnections(): void;
  dropAmqpConnections(): void;
  close(): Promise<void>;
}

/** Runs imitations of Amlen and of queue managers in this process. Rejects with a `config` Fault that has the cure. */
export async function startSandbox({
  amlenPort,
  mqPort,
  amqpPort,
  mqsc = [],
  intercept,
  ...amlenOptions
}: SandboxOptions): Promise<Sandbox> {
  const queueManagers = new QueueManagers();
  const firstNotes = queueManagers.declare(mqsc);

  const parts: { close(): Promise<void> }[] = [];
  async function close(): Promise<void> {
    await Promise.all(parts.splice(0).map((part) => part.close()));
  }
  try {
    const broker = await startAmlen(amlenOptions);
    parts.push(broker);
    const amlen = await listen('Amlen', amlenPort, (socket) => broker.accept(socket));
    parts.push(amlen);
    const mq = await listen('MQ', mqPort, (socket) => serveConnection(socket, queueManagers, intercept));
    parts.push(mq);
    const amqp =
      amqpPort === undefined ? undefined : await listen('AMQP', amqpPort, amqpChannel(queueManagers));
    if (amqp) parts.push(amqp);
    return {
      amlenPort: amlen.port,
      mqPort: mq.port,
      amqpPort: amqp?.port,
      amlen: broker.state,
      queueManagers,
      notes: firstNotes,
      declare(contents) {
        const notes = queueManagers.declare(contents.mqsc ?? []);
        for (const [name, limit] of Object.entries(contents.amlenQueues ?? {}))
          broker.state.defineQueue(name, limit);
        return notes;
      },
      dropAmlenConnections: () => amlen.dropConnections(),
      dropAmqpConnections: () => amqp?.dropConnections(),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
