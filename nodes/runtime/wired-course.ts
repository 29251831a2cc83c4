import type { Attempt } from '../../lib/delivery/attempt';
import type { Course } from '../../lib/delivery/consignment';
import type { Received } from '../../lib/delivery/source';
import type { Upheaval } from '../../lib/flow/upheaval';
import type { Bridge } from './bridge';

/** A course that follows wires of the running flow. */
export abstract class WiredCourse implements Course {
  /** The node that it starts from, where that can change, and every node that its messages can reach. */
  protected path: string[] = [];
  #expectsCommit = true;

  constructor(protected readonly bridge: Bridge) {}

  abstract send(attempt: Attempt, received: Received, redelivered: boolean): void;

  isChangedBy(upheaval: Upheaval): boolean {
    return this.path.some((id) => upheaval.touches(id));
  }

  expectsCommit(): boolean {
    return this.#expectsCommit;
  }

  leadsToCommit(id: string): boolean {
    return this.bridge.plan.graph.leadsToCommit(id);
  }

  isDisabled(id: string): boolean {
    return this.bridge.plan.graph.nodes.get(id)?.disabled === true;
  }

  describeNode(id: string): string {
    return this.bridge.tracker.describeNode(id);
  }

  /** `first` are the nodes that its messages go to first. */
  protected trace(first: readonly string[]): void {
    this.path = this.bridge.plan.graph.downstream(first).map(({ id }) => id);
    this.#expectsCommit = first.some((id) => this.leadsToCommit(id));
  }
}
