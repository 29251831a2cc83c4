import type { Fault } from '../../common/errors';
import { keepTrying } from '../../engine/retry';
import type { BrokerTarget } from '../broker/target';
import { Dialer } from './dialer';
import { RivalWatch, UNCONTESTED_MS } from './rival';

/**
 * Carries a broker node's birth and will. It is a connection of its own, since those of the rules come and go
 * with each edit. Its id is stable, so a reconnect ends the old connection, whose will cannot then follow the birth.
 */
export class StatusConnection {
  readonly #stopping = new AbortController();
  readonly #ended: Promise<void>;

  /** `onFault` is called once for each spell of failures. */
  constructor(target: BrokerTarget, clientId: string, onFault: (fault: Fault) => void) {
    const { signal } = this.#stopping;
    const dialer = new Dialer(target);
    const rivalWatch = new RivalWatch(clientId);
    let reported: Fault | undefined;
    const stay = async (progressed: () => void): Promise<void> => {
      const connection = await dialer.dial({ clientId, durable: false, announces: true, rivalWatch }, signal);
      const close = (): void => void connection.close();
      signal.addEventListener('abort', close);
      try {
        signal.throwIfAborted();
        await connection.waitWhileOpen(UNCONTESTED_MS);
        progressed();
        reported = undefined;
        await connection.ended();
      } finally {
        signal.removeEventListener('abort', close);
        await connection.close();
      }
    };
    this.#ended = keepTrying(stay, {
      signal,
      onFault: (fault) => {
        if (fault.kind !== reported?.kind) onFault(fault);
        reported = fault;
      },
    });
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#ended;
  }
}
