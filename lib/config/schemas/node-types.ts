import type { Side } from '../../rules/rule-types';

export const RULE_NODE = 'mapping-rule';
export const DUPLICATE_NODE = 'duplicate';
export const SETTLE_NODE = 'settle';
export const GET_NODE = 'mq-get';
export const REQUEST_NODE = 'mq-request';
export const SANDBOX_NODE = 'bridge-sandbox';
export const TOPIC_NODE = 'cluster-topic';
export const ALIAS_NODE = 'mq-alias';
export const IN_NODES = { amlen: 'amlen-in', mq: 'mq-in' } as const;
export const OUT_NODES = { amlen: 'amlen-out', mq: 'mq-out' } as const;
export const SERVER_NODES = { amlen: 'amlen-broker', mq: 'mq-connection' } as const;
/** The property by which an in-node or out-node names its configuration node. */
export const SERVER_FIELDS = { amlen: 'broker', mq: 'connection' } as const;

const OWN_TYPES = new Set<unknown>([
  ...[RULE_NODE, DUPLICATE_NODE, SETTLE_NODE, SANDBOX_NODE, TOPIC_NODE, ALIAS_NODE],
  GET_NODE,
  REQUEST_NODE,
  ...[IN_NODES, OUT_NODES, SERVER_NODES].flatMap(({ amlen, mq }) => [amlen, mq]),
]);

export const isOwnType = (type: unknown): boolean => OWN_TYPES.has(type);

export function sideOf(type: string, family: Readonly<Record<Side, string>>): Side | undefined {
  return (['amlen', 'mq'] as const).find((side) => family[side] === type);
}

/** The placeholder for an unchanged stored password in Node-RED's editor and API. */
export const UNCHANGED_PASSWORD = '__PWRD__';
