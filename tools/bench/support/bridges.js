// Rules of type 5 and 3 between a Mosquitto and the stand-in, each ready to be fed.
const amlenBroker = (id, { port }) => ({
  id,
  type: 'amlen-broker',
  host: '127.0.0.1',
  port,
  clientId: 'bench',
});

/** A rule's source and destination. `name` is its queue, and the root of its topics. */
const ENDS = {
  5: (name) => ({ source: name, destination: name }),
  3: (name) => ({ source: name, destination: `${name}/out` }),
};

const namesOf = (count) => Array.from({ length: count }, (_, index) => `R${index}`);

/** The rules, given as `[type, name]`, between one in-node and one out-node for each side. `mqIn` has more settings. */
function flowOf(broker, { connectionName }, rules, { mqIn } = {}) {
  const idsOf = (wanted) => rules.filter(([type]) => type === wanted).map(([, name]) => `rule-${name}`);
  const way = (type, from, to) =>
    idsOf(type).length === 0
      ? []
      : [
          { ...from, id: `in${type}`, wires: [idsOf(type)] },
          { ...to, id: `out${type}` },
        ];
  const [amlen, mq] = [{ broker: 'broker' }, { connection: 'qm' }];
  return [
    amlenBroker('broker', broker),
    { id: 'qm', type: 'mq-connection', driver: 'ibmmq', connectionName },
    ...way(5, { type: 'amlen-in', ...amlen }, { type: 'mq-out', ...mq }),
    ...way(3, { type: 'mq-in', ...mq, ...mqIn }, { type: 'amlen-out', ...amlen }),
    ...rules.map(([ruleType, name]) => ({
      id: `rule-${name}`,
      type: 'mapping-rule',
      name,
      ruleType,
      ...ENDS[ruleType](name),
      wires: [[`out${ruleType}`]],
    })),
  ];
}

async function startRules(stage, broker, mq, rules, delays, settings) {
  const red = await stage.nodeRed(flowOf(broker, mq, rules, settings), delays);
  await red.running(...rules.map(([, name]) => `rule-${name}`));
  return red;
}

/** What feeds the rules of one type that have these names, and counts their arrivals. */
async function partiesOf(stage, broker, mq, type, names, joined = 1) {
  if (type === 3)
    return { publisher: mq.publisher(names), subscriber: await stage.subscriber(broker, '+/out') };
  const topics = names.map((name) => `${name}/line1/speed`);
  return { publisher: await stage.publisher(broker, topics), subscriber: mq.subscriber(names, joined) };
}

/** Gives `{ pid, publisher, subscriber }` for so many rules of one type, with servers of their own. */
async function startBridge(stage, type, { count = 1, delays, mqIn } = {}) {
  const [broker, mq] = [await stage.mosquitto(), await stage.queueManager()];
  const names = namesOf(count);
  const parties = await partiesOf(stage, broker, mq, type, names);
  const { pid } = await startRules(
    stage,
    broker,
    mq,
    names.map((name) => [type, name]),
    delays,
    { mqIn },
  );
  return { pid, ...parties };
}

/** The same for hand-written loops that commit up to `batch` messages at a time. `pid` is a list. */
async function startLoop(stage, type, { count = 1, batch, delays }) {
  const [broker, mq] = [await stage.mosquitto(), await stage.queueManager()];
  const parties = await partiesOf(stage, broker, mq, type, namesOf(count));
  const options = { type, batch, port: broker.port, connectionName: mq.connectionName };
  const pid = [];
  for (const name of namesOf(count))
    pid.push(await stage.peer('loop.js', { ...options, ...ENDS[type](name) }, delays));
  return { pid, ...parties };
}

module.exports = { amlenBroker, flowOf, partiesOf, startBridge, startLoop, startRules };
