import { faultOf } from '../../common/errors';
import type { SourceContext } from '../../engine/source';
import type { Qos } from '../../message/message';
import type { Connection } from './connection';
import { subscribeDowngraded, subscribeRefused } from './faults';
import { FIRST_REFUSAL, RETAIN_HANDLING, type InboundPublish, type Publication } from './packets';

/** How long a resumed MQTT 3.1.1 session is given to show a backlog. */
const QUIET_MS = 1000;

export interface SubscriptionSpec {
  filter: string;
  qos: Qos;
  durable: boolean;
  /** The caller then subscribes, once that is safe, and answers each PUBREL. */
  exactlyOnce?: {
    /** A Fault that it throws ends the connection. */
    onGranted(qos: number): void;
  };
}

/**
 * Renews one subscription on each new connection, so that it is never missing and its retained messages
 * are forwarded once. When in doubt, they are repeated rather than lost.
 */
export class Subscription {
  /** Retained messages may have been missed that the broker will not send again unless asked. */
  #needsRetained = false;
  #skippingRetained = false;
  #hasDelivered = false;
  /** What the first message of the session showed. */
  #delivered: { subscriptionId?: number } | undefined;

  constructor(readonly spec: SubscriptionSpec) {}

  /** Resolves once subscribed. Call it before listening to `connection`, which it ends if it is refused. */
  async start(connection: Connection, context: SourceContext): Promise<void> {
    if (context.purpose === 'ending') return;
    if (context.purpose === 'stand-in') return this.#subscribe(connection, RETAIN_HANDLING.never);
    // A durable session that was not resumed has lost its backlog, so the retained messages may be new to us.
    if (this.spec.durable && !connection.sessionPresent) this.#needsRetained = true;
    if (!connection.sessionPresent) this.#delivered = undefined;
    this.#skippingRetained = false;
    this.#hasDelivered = false;
    if (!this.spec.exactlyOnce) return this.renew(connection, context);
  }

  async renew(connection: Connection, context: SourceContext, subscriptionId?: number): Promise<void> {
    const resumed = this.spec.durable && connection.sessionPresent;
    const forwarded = context.established && !this.#needsRetained;
    if (connection.limits.version === 5) {
      const handling = this.#needsRetained ? 'always' : forwarded && !resumed ? 'never' : 'ifNew';
      await this.#subscribe(connection, RETAIN_HANDLING[handling], subscriptionId);
    } else if (forwarded && resumed) {
      // A failure ends the connection, and is reported as that.
      this.#renewIfQuiet(connection).catch(() => undefined);
    } else {
      this.#skippingRetained = forwarded;
      await this.#subscribe(connection, RETAIN_HANDLING.always);
    }
  }

  /** False for a retained message that has been passed on before. */
  accepts({ publication, duplicate, subscriptionId }: InboundPublish): boolean {
    this.#delivered ??= { subscriptionId };
    this.#hasDelivered = true;
    // A redelivery shows that there is a backlog after all, and none of it may be skipped.
    if (duplicate) this.#skippingRetained = false;
    return !(this.#skippingRetained && publication.retain);
  }

  /** True if only a new subscription would deliver this message again. */
  needsNewSubscription({ retain, qos }: Publication): boolean {
    return retain && (qos === 0 || !this.spec.durable);
  }

  /** A connection ended while such a message was unacknowledged. */
  noteRetainedMissed(): void {
    this.#needsRetained = true;
  }

  /**
   * In 3.1.1 every SUBSCRIBE brings the retained messages, and they look just like those in a backlog.
   * Yet a session may lack its subscription, if it was lost and we crashed while making it again. A
   * delivery proves that the subscription exists. Silence proves that there is no backlog, so it is safe
   * to subscribe.
   */
  async #renewIfQuiet(connection: Connection): Promise<void> {
    await connection.waitWhileOpen(QUIET_MS);
    await connection.ping();
    if (this.#hasDelivered) return;
    this.#skippingRetained = true;
    await this.#subscribe(connection, RETAIN_HANDLING.always);
  }

  async #subscribe(connection: Connection, retainHandling: number, subscriptionId?: number): Promise<void> {
    const { filter, qos } = this.spec;
    // Amlen disconnects a client that changes the identifier of a subscription with Retain As Published.
    const id = this.#delivered ? this.#delivered.subscriptionId : subscriptionId;
    const granted = await connection.subscribe(
      filter,
      qos,
      retainHandling,
      connection.limits.hasSubscriptionIds ? id : undefined,
    );
    if (granted >= FIRST_REFUSAL) connection.fail(subscribeRefused(filter, granted));
    else if (granted < Math.min(qos, 1)) connection.fail(subscribeDowngraded(filter));
    if (connection.fault) throw connection.fault;
    try {
      this.spec.exactlyOnce?.onGranted(granted);
    } catch (error) {
      connection.fail(faultOf(error));
      throw error;
    }
    this.#needsRetained = false;
  }
}
