import { error, isError, prefixed, type FieldProblem } from '../../lib/common/diagnostics';
import { Fault } from '../../lib/common/errors';
import { inputOf, type Input } from '../../lib/config/inputs';
import type { Plan, PlannedEnd } from '../../lib/config/plan';
import { SERVER_FIELDS, SERVER_NODES } from '../../lib/config/schemas/node-types';
import type { OutSettings } from '../../lib/config/schemas/out-node';
import type { Subscription } from '../../lib/config/subscription';
import { removeLimit } from '../../lib/connectors/amlen/admin/backlog-limit';
import type { AdminTarget } from '../../lib/connectors/amlen/admin/rest-client';
import type { BrokerTarget } from '../../lib/connectors/broker/target';
import type { MqEnd } from '../../lib/connectors/mq/adapters';
import type { MqTarget } from '../../lib/connectors/mq/session';
import type { OpenSink } from '../../lib/engine/sink';
import type { OpenSource } from '../../lib/engine/source';
import type { Ends } from '../../lib/exactly-once/ends';
import type { StateEntry } from '../../lib/exactly-once/entries';
import type { Address } from '../../lib/message/message';
import { sharesAddress } from '../../lib/rules/names';
import type { Side } from '../../lib/rules/rule-types';
import type { SubscriptionServers } from '../../lib/state/subscription-ending';

/** A configured broker or queue manager. It has no connection: each source and sink makes its own. */
export interface Server {
  side: Side;
  addresses: string[];
  problems: FieldProblem[];
  sandbox: boolean;
  /** Amlen's REST API, if the user has given it. */
  admin?: AdminTarget;
  /** How to reach a queue manager. */
  target?: MqTarget;
  /** An exactly-once rule makes its own connections, from one of these two. */
  mq?: MqEnd;
  broker?: BrokerTarget;
  /** For a server that has a connection of its own. Called at each deploy, and when its node closes. */
  apply?(plan: Plan): Promise<void>;
  close?(): Promise<void>;
  source(input: Input): OpenSource;
  /** `kind` can decide the protocol. */
  sink(writer: PlannedEnd<OutSettings>, kind: Address['kind']): OpenSink;
  removeSubscription(subscription: Subscription, signal: AbortSignal): Promise<void>;
}

/** Why a node cannot use the server that it names. */
export function serverProblems(
  { side, server: id }: Pick<PlannedEnd<unknown>, 'side' | 'server'>,
  server: Server | undefined,
): FieldProblem[] {
  const [type, field] = [SERVER_NODES[side], SERVER_FIELDS[side]];
  if (server?.side === side)
    return server.problems
      .filter(isError)
      .map((problem) => ({ ...prefixed(`In its ${type}:`, problem), field }));
  const missing = error(
    'SERVER_NODE_MISSING',
    `Its ${type} is missing or disabled`,
    'Enable it, or pick another.',
  );
  return id ? [{ ...missing, field }] : [];
}

const isUsable = (server: Server | undefined): boolean =>
  server !== undefined && !server.problems.some(isError);

function reached<End>(end: End | undefined): End {
  if (end) return end;
  throw new Fault(
    'config',
    'NO_CONNECTION_NODE',
    'no configuration node reaches its server',
    'Add one back, and deploy.',
  );
}

function endsOf(mq: () => Server | undefined, peer: () => Server | undefined): Ends {
  return {
    mq: () => reached(mq()?.mq),
    broker: () => reached(peer()?.broker),
    peerMq: () => reached(peer()?.mq),
  };
}

/** The configured servers, by node id. */
export class Servers implements SubscriptionServers {
  readonly #current = new Map<string, Server>();
  /** Servers outlive their nodes here, since what a deleted node left on one must still be removed. */
  readonly #former = new Map<string, Server>();

  readonly #serials = new Map<string, number>();
  #added = 0;
  /** By in-node, deleted ones included: a backlog is saved as its in-node would have read it. */
  readonly #conversions = new Map<string, Pick<Input, 'conversion' | 'nelAsLineFeed'>>();

  /** Changes whenever a deploy makes the node anew. */
  serialOf(id: string): number | undefined {
    return this.#serials.get(id);
  }

  add(id: string, server: Server): void {
    this.#serials.set(id, ++this.#added);
    this.#current.set(id, server);
    if (isUsable(server)) this.#former.set(JSON.stringify([server.addresses, server.admin?.url]), server);
  }

  delete(id: string): void {
    this.#current.delete(id);
    this.#serials.delete(id);
  }

  get(id: string): Server | undefined {
    return this.#current.get(id);
  }

  recordConversions({ readers }: Plan): void {
    for (const [id, { settings }] of readers)
      this.#conversions.set(id, { conversion: settings.conversion, nelAsLineFeed: settings.nelAsLineFeed });
  }

  isUsable(id: string): boolean {
    return isUsable(this.get(id));
  }

  open(subscription: Subscription, durable: boolean): OpenSource {
    const conversion = this.#conversions.get(subscription.reader);
    return async (context) =>
      this.#serverOf(subscription).source({ ...inputOf(subscription, durable), ...conversion })(context);
  }

  async remove(subscription: Subscription, signal: AbortSignal): Promise<void> {
    await this.#serverOf(subscription).removeSubscription(subscription, signal);
  }

  async removeLimit(subscription: Subscription, signal: AbortSignal): Promise<void> {
    const admin = this.#reaching(subscription).findLast((server) => server.admin)?.admin;
    if (!admin)
      throw new Fault('config', 'NO_ADMIN_URL', 'no amlen-broker has its admin URL', 'Give it to one.');
    await removeLimit(admin, subscription.name, signal);
  }

  /** For a running rule: its two configuration nodes. */
  endsOfNodes(mq: string, peer: string): Ends {
    return endsOf(
      () => this.get(mq),
      () => this.get(peer),
    );
  }

  /** For a state whose rule may be gone. */
  endsOfState({ addresses, peerAddresses, role }: StateEntry): Ends {
    const side = role === 'to-mq' ? 'mq' : 'amlen';
    return endsOf(
      () => this.#reaching({ side: 'mq', addresses }).at(-1),
      () => this.#reaching({ side, addresses: peerAddresses }).at(-1),
    );
  }

  #serverOf(subscription: Subscription): Server {
    return reached(this.#reaching(subscription).at(-1));
  }

  /** The usable servers at a subscription's addresses, with the current ones last. */
  #reaching({ side, addresses }: Pick<Subscription, 'side' | 'addresses'>): Server[] {
    const known = [...this.#former.values(), ...this.#current.values()];
    return known.filter(
      (server) => isUsable(server) && server.side === side && sharesAddress(server.addresses, addresses),
    );
  }
}
