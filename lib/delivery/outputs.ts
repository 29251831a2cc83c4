/** What an output needs to know of the lane that its messages end in. */
export interface Outlet {
  readonly accepting: boolean;
}

/** Shares a rule's messages among its outputs in turn, passing over those that are down. */
export class Outputs {
  /** An output's lane is known only once that lane has handed a message back. */
  readonly #outlets = new Map<number, Outlet>();
  #last = -1;

  /** `open` tells, for each output, whether enabled nodes connect it to a destination. */
  constructor(private readonly open: readonly boolean[]) {}

  /** With every output down, one that can recover by itself is the best place to wait. */
  next(): number {
    return (
      this.#nextWhere((port) => this.#isUp(port)) ?? this.#nextWhere((port) => this.open[port] === true) ?? 0
    );
  }

  /** Another output for a message that `port` cannot commit, if one is up. */
  instead(port: number, outlet: Outlet): number | undefined {
    this.#outlets.set(port, outlet);
    return this.#nextWhere((other) => other !== port && this.#isUp(other));
  }

  #isUp(port: number): boolean {
    return this.open[port] === true && this.#outlets.get(port)?.accepting !== false;
  }

  #nextWhere(suits: (port: number) => boolean): number | undefined {
    for (let step = 1; step <= this.open.length; step++) {
      const port = (this.#last + step) % this.open.length;
      if (suits(port)) return (this.#last = port);
    }
    return undefined;
  }
}
