// Which guarantee each input has, and why.
import type { Explanation } from '../common/errors';
import { protocolFor, type Protocol } from './capabilities';
import type { InputSpec } from './inputs';
import type { Plan } from './plan';

/** A server whose out-nodes commit together with the source. */
export interface PathDestination {
  /** The id of its configuration node. */
  server: string;
  protocol: Protocol;
  /** The ids of those out-nodes. Any other commits by itself. */
  writers: string[];
}

/** What an exactly-once input commits to. */
export interface ExactlyOncePath {
  source: Protocol;
  /** Several only for a rule that reads a broker, and has an output for each queue manager. */
  destinations: PathDestination[];
  /** The user asked for `exactly-once`, so a broker without QoS 2 is refused. */
  isRequired: boolean;
  /** Blank for none. */
  idempotencyKey: string;
}

export type Guarantee =
  { delivery: 'exactly-once'; path: ExactlyOncePath } | { delivery: 'at-least-once'; why: Explanation };

export function guaranteeOf(plan: Plan, { reader, rule, input }: InputSpec): Guarantee {
  const { node, settings } = rule ?? reader;
  const writers = plan.graph.downstream(node.wires.flat()).flatMap(({ id }) => plan.writers.get(id) ?? []);
  const ends = [reader, ...writers].filter(({ side }) => side === 'mq');
  if (
    settings.delivery === 'at-least-once' ||
    ends.length === 0 ||
    ends.some(({ stateQueue }) => !stateQueue)
  ) {
    const why = { code: 'NO_STATE_QUEUE', reason: 'it has no state queue', cure: 'Give it one.' };
    return { delivery: 'at-least-once', why };
  }
  const destinations = new Map<string, PathDestination>();
  for (const writer of writers) {
    const kind = writer.settings.kind === 'rule' ? rule?.mapping?.type.to.kind : writer.settings.kind;
    const { server } = writer;
    const known = destinations.get(server) ?? {
      server,
      protocol: protocolFor(kind ?? 'topic', writer),
      writers: [],
    };
    known.writers.push(writer.node.id);
    destinations.set(server, known);
  }
  return {
    delivery: 'exactly-once',
    path: {
      source: protocolFor(input.kind, reader),
      destinations: [...destinations.values()],
      isRequired: settings.delivery === 'exactly-once',
      idempotencyKey: settings.idempotencyKey,
    },
  };
}
