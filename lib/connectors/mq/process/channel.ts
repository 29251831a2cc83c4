// One end of the pipe between an MQ process and its parent.
import type { ChildProcess, Serializable } from 'node:child_process';

/** Messages arrive in the order in which they were sent. */
export class Channel<Sent extends Serializable, Received> {
  readonly #endpoint: ChildProcess | NodeJS.Process;

  constructor(endpoint: ChildProcess | NodeJS.Process, receive: (message: Received) => void) {
    this.#endpoint = endpoint;
    endpoint.on('message', receive);
  }

  /** Throws, having sent nothing, if the message cannot be serialised. */
  send(message: Sent): void {
    // Writing fails only if the other end has died, which each end learns in its own way.
    this.#endpoint.send?.(message, undefined, undefined, () => undefined);
  }
}
