import type { Outgoing } from '../engine/sink';
import type { TracedOutput } from '../engine/tracing';
import type { Address } from '../message/message';
import { idCopyOf, Names } from './fields';

class Output implements TracedOutput {
  constructor(
    readonly kind: Address['kind'],
    readonly name: string,
    readonly queueManager: string | undefined,
    readonly id: string | undefined,
    readonly rule: string | undefined,
    readonly at: number,
  ) {}
}

/** Describes what one out-node commits. */
export class Outputs {
  readonly #names = new Names();
  #latest: Output | undefined;

  /** The messages of a batch that have no ids share one, since all that a trace keeps is work for the collector. */
  describe({ destination, resolved, sentId }: Outgoing, rule: string | undefined): TracedOutput {
    const { kind } = destination;
    const name = this.#names.copyOf(resolved?.queue || destination.name);
    const queueManager = resolved?.queueManager;
    const at = Date.now();
    const latest = this.#latest;
    const isSame =
      latest?.at === at &&
      latest.id === sentId &&
      latest.name === name &&
      latest.kind === kind &&
      latest.queueManager === queueManager &&
      latest.rule === rule;
    return isSame
      ? latest
      : (this.#latest = new Output(kind, name, queueManager, idCopyOf(sentId), rule, at));
  }
}
