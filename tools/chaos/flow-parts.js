// The nodes that a run's flows are made of. Each server is reached over one of the world's wires.
const HOST = '127.0.0.1';
const CLIENT_ID = 'chaos';
/** Short, so that a dead connection is noticed within a round. */
const PATIENCE_SECONDS = 3;

const chain = (...nodes) =>
  nodes.map((node, at) => ({ wires: [nodes[at + 1] ? [nodes[at + 1].id] : []], ...node }));

const broker = (id, { port }, more) => ({
  id,
  type: 'amlen-broker',
  host: HOST,
  port,
  clientId: CLIENT_ID,
  keepAlive: PATIENCE_SECONDS,
  ...more,
});

const connection = (id, { port, driver }, more) => ({
  id,
  type: 'mq-connection',
  driver,
  connectionName: `${HOST}(${port})`,
  callTimeout: PATIENCE_SECONDS,
  ...more,
});

const rule = (id, ruleType, source, destination, more) => ({
  id,
  type: 'mapping-rule',
  name: id,
  ruleType,
  source,
  destination,
  ...more,
});

const amlenIn = (id, server, more) => ({ id, type: 'amlen-in', broker: server, ...more });
const amlenOut = (id, server) => ({ id, type: 'amlen-out', broker: server });
const mqIn = (id, server = 'first') => ({ id, type: 'mq-in', connection: server });
const mqOut = (id, server = 'first', more) => ({ id, type: 'mq-out', connection: server, ...more });

/** It fails each poison message. `touches` changes its code. */
const check = (id, touches) => ({
  id,
  type: 'function',
  outputs: 1,
  func: `if (msg.payload.startsWith('poison')) throw new Error('poison'); return msg; // ${touches}`,
});

/** One rule with an output for each queue manager. */
const spread = () => [
  ...chain(
    amlenIn('spread-in', 'source'),
    rule('spread', 1, 'spread', 'SPREAD', { outputs: 2, wires: [['spread-first'], ['spread-second']] }),
  ),
  mqOut('spread-first'),
  mqOut('spread-second', 'second'),
];

/** From MQ to a queue on Amlen, and back. */
const thereAndBack = (queue) => [
  ...chain(
    mqIn('there-in'),
    rule('there', 12, 'THERE', queue, { allowChain: true }),
    amlenOut('there-out', 'amlen'),
  ),
  ...chain(
    amlenIn('back-in', 'amlen'),
    rule('back', 10, queue, 'BACK', { allowChain: true }),
    mqOut('back-out'),
  ),
];

module.exports = {
  HOST,
  CLIENT_ID,
  PATIENCE_SECONDS,
  chain,
  broker,
  connection,
  rule,
  check,
  amlenIn,
  amlenOut,
  mqIn,
  mqOut,
  spread,
  thereAndBack,
};
