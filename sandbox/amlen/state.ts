import { Backlog } from './backlog';
import { Branches } from './native/branches';
import { STOCK_MAX_MESSAGES, Topics } from './topics';

/** The limit of Amlen's demonstration endpoint. */
export const MAX_MESSAGE_BYTES = 4096 * 1024;

export interface AmlenOptions {
  /** The most messages that each queue holds, by name. */
  amlenQueues?: Readonly<Record<string, number>>;
  /** Passwords by user. Without them, any login or none is accepted. */
  amlenLogins?: Readonly<Record<string, string>>;
}

/** What the MQTT and native protocols share. */
export class AmlenState {
  readonly topics = new Topics();
  readonly queues = new Map<string, Backlog>();
  readonly branches = new Branches();
  /** The native clients that are connected. */
  readonly nativeClientIds = new Set<string>();
  readonly #passwords: ReadonlyMap<string, string> | undefined;

  constructor({ amlenQueues = {}, amlenLogins }: AmlenOptions) {
    this.defineQueue('DemoQueue');
    for (const [name, maxMessages] of Object.entries(amlenQueues)) this.defineQueue(name, maxMessages);
    this.#passwords = amlenLogins && new Map(Object.entries(amlenLogins));
  }

  /** A queue that exists keeps its messages and takes the new limit. */
  defineQueue(name: string, maxMessages = STOCK_MAX_MESSAGES): void {
    const queue = this.queues.get(name);
    if (queue) queue.limit.maxMessages = maxMessages;
    else this.queues.set(name, new Backlog({ maxMessages }));
  }

  /** Whether a native client with this id is connected, or has left a durable subscription. */
  hasNativeClient(clientId: string): boolean {
    return (
      this.nativeClientIds.has(clientId) ||
      [...this.topics.subscriptions].some(
        (other) => other.protocol === 'native' && other.clientId === clientId,
      )
    );
  }

  admits(user = '', password = ''): boolean {
    return !this.#passwords || this.#passwords.get(user) === password;
  }
}
