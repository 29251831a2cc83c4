import type { DeployDiff } from '../../lib/config/deploy-diff';
import type { Dispatcher } from '../../lib/engine/delivery';
import type { Received } from '../../lib/engine/source';
import type { Attempt } from '../../lib/tracking/attempt';
import type { Red } from './red';
import type { RunningFlow } from './running-flow';
import type { Tracker } from './tracker';

/** What is needed to put a message into the flow and track it. */
export interface TrackingParts {
  red: Red;
  flow: RunningFlow;
  tracker: Tracker;
}

/** A dispatcher that follows wires of the running flow. */
export abstract class WiredDispatcher implements Dispatcher {
  /** The node that it starts from, where that can change, and every node that its messages can reach. */
  protected path: string[] = [];
  #expectsCommit = true;

  constructor(protected readonly parts: TrackingParts) {}

  abstract send(attempt: Attempt, received: Received, redelivered: boolean): void;

  isChangedBy(deployDiff: DeployDiff): boolean {
    return this.path.some((id) => deployDiff.touches(id));
  }

  expectsCommit(received: Received): boolean;
  expectsCommit(): boolean {
    return this.#expectsCommit;
  }

  leadsToCommit(id: string): boolean {
    return this.parts.flow.plan.graph.leadsToCommit(id);
  }

  isDisabled(id: string): boolean {
    return this.parts.flow.plan.graph.nodes.get(id)?.disabled === true;
  }

  describeNode(id: string): string {
    return this.parts.tracker.describeNode(id);
  }

  /** `first` are the nodes that its messages go to first. */
  protected trace(first: readonly string[]): void {
    this.path = this.parts.flow.plan.graph.downstream(first).map(({ id }) => id);
    this.#expectsCommit = first.some((id) => this.leadsToCommit(id));
  }
}
