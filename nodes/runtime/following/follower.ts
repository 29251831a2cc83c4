import type { Fault } from '../../../lib/common/errors';
import { describeNode } from '../../../lib/config/wiring';
import { deliveryOf } from '../../../lib/engine/derived-delivery';
import type { FlowMessage } from '../../../lib/message/flow-message';
import type { Registration, TokenRegistry } from '../../../lib/tracking/token-registry';
import { callersOf, callsDone } from '../node-red-internals';
import type { Red, RedNode, SendEvent } from '../red';
import type { RunningFlow } from '../running-flow';

export interface FollowingParts {
  red: Red;
  flow: RunningFlow;
  tokens: TokenRegistry;
}

/**
 * Tells when one node has finished with a message. This class is for a node that calls `done` after it
 * has sent, or sends before its handler returns. The core nodes that do otherwise have a subclass each.
 */
export class Follower {
  /** True for a node that would keep a withdrawn copy, or deliver it. */
  readonly refusesWithdrawn: boolean = false;
  /** True while the follower itself gives the node messages. The tracker ignores those. */
  isReplaying = false;

  #isReceiving = false;
  /** For a node that takes no `done`: whether it has sent since its handler was called. */
  #hasSent = false;
  /** The inputs that such a node may still send, each with the function that stops the wait. */
  #awaited: Map<Registration, (() => void)[]> | undefined;

  constructor(
    protected readonly parts: FollowingParts,
    protected readonly node: RedNode,
  ) {}

  /** For a message that the node is handling. If a function makes a new object, only `_msgid` is kept. */
  registrationOf(msg: FlowMessage): Registration | undefined {
    const { tokens } = this.parts;
    return tokens.find(msg._delivery) ?? tokens.lastInputOf(msg._msgid, this.node.id)?.registration;
  }

  /** Why a message that has a source must wait before the node until the flow is changed. */
  objectionTo?(msg: FlowMessage): Fault | undefined;

  /** A tracked message waits for a promise that this returns, before the node gets it. */
  whenFree(): Promise<void> | undefined {
    return undefined;
  }

  /** The node is about to get a message, which may be untracked. */
  onReceive(msg: FlowMessage, registration: Registration | undefined): void;
  onReceive(): void {
    this.#isReceiving = true;
    this.#hasSent = false;
  }

  /** The node's handler has returned. */
  afterReceive(msg: FlowMessage): void {
    this.#isReceiving = false;
    if (callsDone(this.node)) return;
    const registration = this.registrationOf(msg);
    if (!registration) return;
    if (!this.#hasSent) this.awaitSend(registration);
    registration.ackHandle.left(this.node.id, msg);
  }

  /** One event for each wire. The messages wait for a promise that this returns. */
  onSend(events: SendEvent[]): Promise<void> | undefined {
    if (this.#awaited?.size || !callsDone(this.node)) this.#noteSent(events);
    return undefined;
  }

  onDone(msg: FlowMessage): void {
    this.registrationOf(msg)?.ackHandle.left(this.node.id, msg);
  }

  /** The node has reported an error, with or without a message. Returns the tracked message that it fails. */
  onError(msg: FlowMessage, error: unknown): Registration | undefined;
  onError(msg: FlowMessage): Registration | undefined {
    return this.registrationOf(msg);
  }

  /** False after a deciding `http request`, whose bad answers are withdrawn but may still be sorted and shown. */
  protected get leadsToCommit(): boolean {
    return this.parts.flow.plan.graph.leadsToAnyCommit(this.node.id);
  }

  /** True if nothing is lost with what the node drops. The plan does not show all that a link call leads to. */
  protected isTapFor(msg: FlowMessage): boolean {
    const { graph } = this.parts.flow.plan;
    const { id } = this.node;
    return graph.nodes.has(id) && ![id, ...callersOf(msg)].some((node) => graph.leadsToEffect(node));
  }

  /** For an error's reason. */
  protected get name(): string {
    const planned = this.parts.flow.plan.graph.nodes.get(this.node.id);
    return planned ? describeNode(planned) : this.node.type;
  }

  /** As a key, for a node that keeps something for each topic. Blank if the message has none. */
  protected topicOf(msg: FlowMessage, property: string): string {
    try {
      const topic = this.parts.red.util.getMessageProperty(msg, property) as string | number | undefined;
      return topic ? String(topic) : '';
    } catch {
      // A path such as `payload.id` can lead through a value that is missing.
      return '';
    }
  }

  /** Calls `action` when the attempt ends. If it `isWithdrawn`, the message may come again. */
  protected atEndOf({ entry, token }: Registration, action: (isWithdrawn: boolean) => void): void {
    (entry.closers ??= []).push(() => action(this.parts.tokens.isWithdrawn(token)));
  }

  /** Keeps a message in the flow until the node sends it, for at most its `dropTimeout`. */
  protected awaitSend(registration: Registration, extraMs = 0): void {
    const { node, parts } = this;
    const limitMs = deliveryOf(registration)?.owner.policy.dropTimeoutMs;
    const { graph } = parts.flow.plan;
    if (limitMs === undefined || !node.wires.flat().some((id) => graph.leadsToEffect(id))) return;
    const release = registration.ackHandle.holdAt(node.id);
    const timer = setTimeout(() => this.#stopAwaiting(registration), limitMs + extraMs).unref();
    const awaited = (this.#awaited ??= new Map<Registration, (() => void)[]>());
    const stop = (): void => {
      clearTimeout(timer);
      release();
    };
    awaited.set(registration, [...(awaited.get(registration) ?? []), stop]);
  }

  #noteSent([event]: readonly SendEvent[]): void {
    const registration = event && this.registrationOf(event.msg);
    if (!registration) return;
    if (this.#isReceiving) this.#hasSent = true;
    else this.#stopAwaiting(registration);
  }

  #stopAwaiting(registration: Registration): void {
    const stops = this.#awaited?.get(registration);
    stops?.shift()?.();
    if (stops?.length === 0) this.#awaited?.delete(registration);
  }
}
