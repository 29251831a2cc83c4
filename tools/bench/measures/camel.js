// camel/Bridge.java says how Camel is set up, and what it guarantees.
const assert = require('node:assert/strict');
const { startArtemis } = require('../../interop/artemis/server');
const { compileCamel, startCamel } = require('../camel');
const { amqpPublisher, amqpSubscriber } = require('../support/amqp-load');
const { flowOf } = require('../support/bridges');
const { inTurn, printSamples, printTarget, ratio, saveSamples, shown } = require('../support/figures');
const { keepOutstanding, stream } = require('../support/load');
const { MESSAGE_BYTES } = require('../support/stage');
const { meter } = require('../support/usage');

/** Enough for the JVM's optimising compiler, which takes a method after at most 15,000 calls. */
const WARM_UP = 20_000;
const OUTSTANDING = 1000;
const RUN_MS = 1500;
const ROUNDS = 5;
/** The load's client, rhea, takes only ASCII. */
const LOGIN = { user: 'bench', password: 'bench' };

exports.title = `Rules beside Apache Camel, on one Mosquitto and one Artemis that syncs its journal: ${ROUNDS} runs after ${WARM_UP} messages`;

exports.parts = ['5', '3'];

async function startRule(stage, { broker, artemis }, type, name, keepOrder) {
  const changes = {
    'amlen-broker': { clientId: name },
    'mq-connection': { driver: 'amqp', keepOrder, credentials: artemis.login },
    // It would publish a persistent message at QoS 2.
    'amlen-out': { qos: 1 },
  };
  const flow = flowOf(broker, { connectionName: `127.0.0.1(${artemis.port})` }, [[type, name]]);
  const red = await stage.nodeRed([]);
  // Only a deploy takes credentials from a flow.
  await red.deploy(flow.map((node) => ({ ...node, ...changes[node.type] })));
  await red.running(`rule-${name}`);
  return { pid: red.pid };
}

const SUBJECTS = [
  { label: 'our rule', start: (...where) => startRule(...where, true) },
  { label: 'Camel, transacted', start: (...where) => startCamel(...where, true) },
  { label: 'Camel, not transacted', start: (...where) => startCamel(...where, false) },
  { label: 'our rule, not keeping order', only: 5, start: (...where) => startRule(...where, false) },
];

async function partiesOf(stage, { broker, artemis }, type, name) {
  await artemis.call('defineQueue', name);
  if (type === 5)
    return {
      publisher: await stage.publisher(broker, [`${name}/line1/speed`]),
      subscriber: await amqpSubscriber(stage, artemis, name),
    };
  return {
    publisher: await amqpPublisher(stage, artemis, name, MESSAGE_BYTES),
    subscriber: await stage.subscriber(broker, `${name}/out`, MESSAGE_BYTES, 2),
  };
}

/** The clock runs until every message that was sent has arrived. */
async function runOnce({ pid, publisher, subscriber }) {
  const [first, read] = [subscriber.arrived, meter(pid)];
  await keepOutstanding(publisher, subscriber, OUTSTANDING, RUN_MS);
  await subscriber.until(() => subscriber.arrived === publisher.sent);
  return read(subscriber.arrived - first);
}

function check(type, { label, subscriber: { repeated, outOfTurn, transient, lowestQos } }) {
  assert.equal(repeated, 0, `${label}: ${repeated} messages were repeated`);
  assert.equal(outOfTurn, 0, `${label}: ${outOfTurn} messages were out of order`);
  if (type === 5) assert.equal(transient, 0, `${label}: ${transient} messages were not persistent`);
  else assert.equal(lowestQos, 1, `${label}: it published at QoS ${lowestQos}`);
}

async function compare(stage, servers, type) {
  const subjects = [];
  for (const { label, start } of SUBJECTS.filter(({ only = type }) => only === type)) {
    const name = `T${type}S${subjects.length}`;
    const parties = await partiesOf(stage, servers, type, name);
    subjects.push({ label, ...parties, ...(await start(stage, servers, type, name)) });
  }
  await Promise.all(subjects.map(({ publisher, subscriber }) => stream(publisher, subscriber, WARM_UP)));
  const runs = subjects.map((subject) => [subject.label, () => runOnce(subject)]);
  const samples = await inTurn(Object.fromEntries(runs), ROUNDS);
  for (const subject of subjects) check(type, subject);

  console.log(`  type ${type}, with Camel ${subjects[1].version} and Artemis ${servers.artemis.version}`);
  printSamples(samples);
  saveSamples(`camel-${type}`, samples);
  const [ours, transacted, plain] = Object.values(samples);
  const against = (peer, figure) => ratio(ours[figure], peer[figure]);
  printTarget(`the rate of type ${type} against transacted Camel's`, against(transacted, 'rate'), '×', {
    least: 1.5,
  });
  printTarget("its PSS against transacted Camel's", against(transacted, 'memory'), '×', { most: 0.5 });
  console.log(`  its rate against Camel's without transactions is ${shown(against(plain, 'rate'))}×`);
}

exports.run = async (stage, parts) => {
  compileCamel();
  for (const type of parts.map(Number)) {
    const artemis = await startArtemis({ journal: true, flags: [], login: LOGIN });
    stage.atEnd(artemis.stop);
    await compare(stage, { artemis, broker: await stage.mosquitto() }, type);
    await stage.end();
  }
};
