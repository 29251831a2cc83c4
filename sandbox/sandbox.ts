import { startAmlen } from './amlen/server';
import type { AmlenOptions, AmlenState } from './amlen/state';
import { listen } from './listen';
import { developerQueueManager } from './mq/developer-objects';
import { runMqsc } from './mq/mqsc/commands';
import type { QueueManager } from './mq/queue-manager';
import { serveConnection, type Interceptor } from './mq/server';

export interface SandboxPorts {
  amlenPort: number;
  mqPort: number;
}

export interface SandboxOptions extends SandboxPorts, AmlenOptions {
  /** Commands to run before the first connection. */
  mqsc?: string;
  intercept?: Interceptor;
}

export interface Sandbox extends SandboxPorts {
  amlen: AmlenState;
  queueManager: QueueManager;
  dropAmlenConnections(): void;
  close(): Promise<void>;
}

/** Runs imitations of Amlen and a queue manager in this process. Rejects with a `config` Fault that has the cure. */
export async function startSandbox({
  amlenPort,
  mqPort,
  mqsc = '',
  intercept,
  ...amlenOptions
}: SandboxOptions): Promise<Sandbox> {
  const queueManager = developerQueueManager();
  runMqsc(queueManager, mqsc);

  const parts: { close(): Promise<void> }[] = [];
  async function close(): Promise<void> {
    await Promise.all(parts.splice(0).map((part) => part.close()));
  }
  try {
    const broker = await startAmlen(amlenOptions);
    parts.push(broker);
    const amlen = await listen('Amlen', amlenPort, (socket) => broker.accept(socket));
    parts.push(amlen);
    const mq = await listen('MQ', mqPort, (socket) => serveConnection(socket, queueManager, intercept));
    parts.push(mq);
    return {
      amlenPort: amlen.port,
      mqPort: mq.port,
      amlen: broker.state,
      queueManager,
      dropAmlenConnections: () => amlen.dropConnections(),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
