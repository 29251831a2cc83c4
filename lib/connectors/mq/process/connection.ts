// One connection in an MQ process, as the parent sees it.
import { Fault } from '../../../common/errors';
import { Overdue, type Caller, type MqProcess, type OnPart } from './mq-process';
import { valueOf, type Holds, type Operations } from './protocol';

export function closedFault(): Fault {
  return new Fault('connection', 'MQ_CONNECTION_CLOSED', 'the MQ connection is closed', 'Open a new one.');
}

/** `isCause` is true if the connection's own call was running. */
export type OnProcessEnding = (fault: Fault, isCause: boolean) => void;

/** It takes one call at a time. */
export class Connection implements Caller {
  /** As of the latest call. */
  holds: Holds = 'nothing';
  /** How long the latest call ran, without its wait for those of other connections. */
  lastCallMs = 0;
  isOpen = false;
  readonly process: MqProcess;

  readonly #id: number;
  readonly #onProcessEnding: OnProcessEnding;
  #rejectCall: ((cause: Fault) => void) | undefined;
  #cause: Fault | undefined;

  constructor(process: MqProcess, onProcessEnding: OnProcessEnding) {
    this.process = process;
    this.#onProcessEnding = onProcessEnding;
    this.#id = process.add(this);
  }

  /** Rejects if the process cannot load its driver. */
  async loaded(): Promise<void> {
    valueOf(await this.#unlessEnded(this.process.loaded));
  }

  async call<Name extends keyof Operations>(
    name: Name,
    args: Parameters<Operations[Name]>,
    limitMs: number,
    onPart?: OnPart,
    via: 'call' | 'poll' = 'call',
  ): Promise<ReturnType<Operations[Name]>> {
    if (this.#cause) throw this.#cause;
    // At once, so that two which close for lack of work do not each leave the other as the last.
    if (name === 'disconnect') this.isOpen = false;
    const takePart: OnPart = (part) => (this.#cause ? undefined : onPart?.(part));
    const request = { connection: this.#id, name, args };
    const answer = await this.#unlessEnded(this.process[via](request, limitMs, takePart));
    this.holds = answer.holds;
    this.lastCallMs = answer.ms;
    if (name === 'connect') this.isOpen = answer.type === 'value';
    return valueOf(answer) as ReturnType<Operations[Name]>;
  }

  /**
   * Rejects the call under way, and leaves the process. The last to leave kills it, and waits until it is
   * gone. Otherwise that call may still run, and the process then backs out and disconnects.
   */
  async end(cause = closedFault()): Promise<void> {
    if (this.#stop(cause)) this.process.remove(this, this.#id);
    if (this.process.isEnding) await this.process.ended;
  }

  onProcessEnding(cause: Fault, running: number | undefined): void {
    const isCause = running === this.#id;
    const fault = cause instanceof Overdue && running !== undefined && !isCause ? ofNeighbour(cause) : cause;
    if (this.#stop(fault)) this.#onProcessEnding(fault, isCause);
  }

  /** False if it had stopped before. */
  #stop(cause: Fault): boolean {
    if (this.#cause) return false;
    this.#cause = cause;
    this.isOpen = false;
    this.#rejectCall?.(cause);
    return true;
  }

  #unlessEnded<Value>(step: Promise<Value>): Promise<Value> {
    return new Promise<Value>((resolve, reject) => {
      if (this.#cause) reject(this.#cause);
      this.#rejectCall = reject;
      step.then(resolve, reject);
    }).finally(() => (this.#rejectCall = undefined));
  }
}

function ofNeighbour({ kind, code, reason, cure }: Fault): Fault {
  return new Overdue(kind, code, `${reason}, on another connection of the same MQ process`, cure);
}
