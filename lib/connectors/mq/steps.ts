import type { Fault } from '../../common/errors';
import { faultOfMq } from './reasons';

interface StepEvents {
  onStepEnded(): void;
  /** Called once. */
  onLost(fault: Fault): void;
}

/** The uses of one connection. They run one at a time, so none finds the unit of work half changed. */
export class Steps {
  /** No step runs after it is set. */
  lost: Fault | undefined;
  readonly #object: string;
  readonly #events: StepEvents;
  #last: Promise<unknown> = Promise.resolve();
  #unfinished = 0;

  /** `object` is what the connection works on, for a Fault. */
  constructor(object: string, events: StepEvents) {
    this.#object = object;
    this.#events = events;
  }

  get isIdle(): boolean {
    return this.#unfinished === 0;
  }

  /** Runs after every earlier step. Rejects with a Fault, which the caller is free to ignore. */
  run<Result>(action: () => Promise<Result>): Promise<Result> {
    this.#unfinished++;
    const step = this.#last.then(async () => {
      try {
        if (this.lost) throw this.lost;
        return await action();
      } catch (error) {
        const fault = this.faultOf(error);
        throw fault.kind === 'connection' ? this.lose(fault) : fault;
      } finally {
        this.#unfinished--;
        this.#events.onStepEnded();
      }
    });
    this.#last = step.catch(() => undefined);
    return step;
  }

  /** For a call whose failure leaves MQ's unit of work different from ours, so that no commit may follow. */
  async loseOnError<Result>(call: Promise<Result>): Promise<Result> {
    try {
      return await call;
    } catch (error) {
      throw this.lose(this.faultOf(error));
    }
  }

  /** Returns the first fault. */
  lose(fault: Fault): Fault {
    if (this.lost) return this.lost;
    this.lost = fault;
    this.#events.onLost(fault);
    return fault;
  }

  faultOf(error: unknown): Fault {
    return faultOfMq(error, this.#object);
  }
}
