// Which states a flow needs, and what finds each again once its rule is gone.
import { createHash } from 'node:crypto';
import type { ExactlyOncePath, PathDestination } from '../config/guarantee';
import type { InputSpec } from '../config/inputs';
import type { Plan } from '../config/plan';
import { isLoopbackAddress } from '../config/schemas/hosts';

const KEY_BYTES = 24;

export const ROLES = ['from-native', 'from-mqtt', 'to-native', 'to-mqtt', 'to-mq', 'local'] as const;

/** What the queue manager that has the state commits with. `local` is with nothing else. */
export type Role = (typeof ROLES)[number];

/** One state on a state queue. */
export interface StateEntry {
  /** The CorrelId of its messages, in hex. */
  key: string;
  /** The ids of its rule, or of its in-node if that reads for itself, and of its in-node. */
  owner: string;
  reader: string;
  ownerName: string;
  role: Role;
  /** Of the queue manager that has it. */
  addresses: string[];
  queue: string;
  /** The other server's addresses, state queue and client id prefix. */
  peerAddresses: string[];
  peerQueue: string;
  prefix: string;
  /** The client id or subscription name of its source. */
  session: string;
  /** Set once it has been taken over. From then on, a state that is not there is not made again. */
  stateId?: string;
  /** Its last connection ended with nothing in doubt. */
  isIdle: boolean;
  /** Earlier states that were locked when an operator resolved them, by id, with the time until which each is looked for. */
  locked?: Record<string, number>;
  /** For an MQTT source whose new session has no subscription yet: the identifier for that. */
  subscriptionId?: number;
  /** For an MQTT source: it has subscribed at QoS 2. */
  hasQos2?: boolean;
  /** The id of the state for which a publishing session has been made on the broker. */
  outboxOf?: string;
}

function roleOf(
  { reader }: InputSpec,
  { source }: ExactlyOncePath,
  { server, protocol }: PathDestination,
): Role {
  if (source !== 'mq') return `from-${source}`;
  return server === reader.server ? 'local' : `to-${protocol}`;
}

/** The state for one destination of a path. Its key changes with anything that the state's content depends on. */
export function entryOf(
  plan: Plan,
  inputSpec: InputSpec,
  path: ExactlyOncePath,
  destination: PathDestination,
): StateEntry {
  const { reader, rule, input } = inputSpec;
  const writer = plan.writers.get(destination.writers[0] ?? '') ?? reader;
  const [mq, peer] = path.source === 'mq' ? [reader, writer] : [writer, reader];
  const { node, settings } = rule ?? reader;
  const entry = {
    owner: node.id,
    reader: reader.node.id,
    role: roleOf(inputSpec, path, destination),
    addresses: [...mq.addresses].sort(),
    queue: mq.stateQueue,
    peerAddresses: [...peer.addresses].sort(),
    peerQueue: peer.stateQueue,
    prefix: peer.prefix,
  };
  const source =
    input.kind === 'queue' ? [input.name] : [input.filter, input.subLevel, input.shareGroup, input.session];
  const isShared = input.kind === 'queue' ? !input.exclusive : input.shareGroup !== undefined;
  // Devices that run one flow, each with a broker of its own, can share a queue manager.
  const isPerDevice = peer.addresses.every(isLoopbackAddress) && !mq.addresses.every(isLoopbackAddress);
  const instance = isShared || isPerDevice ? reader.instance : '';
  const identity = JSON.stringify([entry, destination.server, mq.prefix, source, input.selector, instance]);
  const key = createHash('sha256').update(identity).digest().toString('hex', 0, KEY_BYTES);
  return { key, ...entry, ownerName: settings.name || settings.source, session: input.session, isIdle: true };
}

/** The client id under which it prepares and recovers its XA branches. */
export const xaClientIdOf = ({ role, session, prefix, key }: StateEntry): string =>
  role === 'from-native' ? session : `${prefix}-xa-${key.slice(0, 16)}`;
