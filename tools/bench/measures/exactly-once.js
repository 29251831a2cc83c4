const assert = require('node:assert/strict');
const { statesOf } = require('../../../test/e2e/exactly-once/paths');
const { amlenBroker } = require('../support/bridges');
const { inTurn, printSamples, printTarget, ratio } = require('../support/figures');
const { stream } = require('../support/load');
const { MESSAGE_BYTES } = require('../support/stage');
const { costOf } = require('../support/usage');

const DELAYS = { STAND_IN_COMMIT_US: 2000 };
const ROUNDS = 5;
/** The warm-up has the first count, and each run as many as the one before moved in that time. */
const [FIRST_COUNT, RUN_SECONDS] = [4000, 1.3];
const NAME = 'R0';
const STATE_QUEUE = 'STATE';

/** By rule type. `role` is what the bridge calls the protocol of such a rule's state. */
const TYPES = {
  5: {
    role: 'from-mqtt',
    parties: async (stage, broker, mq) => [
      await stage.publisher(broker, [`${NAME}/line1/speed`], MESSAGE_BYTES, 2),
      mq.subscriber([NAME]),
    ],
  },
  3: {
    role: 'to-mqtt',
    parties: async (stage, broker, mq) => [
      mq.publisher([NAME]),
      await stage.subscriber(broker, NAME, MESSAGE_BYTES, 2),
    ],
  },
  10: {
    role: 'from-native',
    parties: (_stage, _broker, mq) => [mq.amlenPublisher(NAME), mq.subscriber([NAME])],
  },
  12: {
    role: 'to-native',
    parties: (_stage, _broker, mq) => [mq.publisher([NAME]), mq.amlenSubscriber(NAME)],
  },
};

function flowOf(type, delivery, broker, { connectionName }) {
  const [amlen, mq] = [
    (way) => ({ type: `amlen-${way}`, broker: 'broker' }),
    (way) => ({ type: `mq-${way}`, connection: 'qm' }),
  ];
  const [from, to] = TYPES[type].role.startsWith('from') ? [amlen, mq] : [mq, amlen];
  const rule = { name: NAME, ruleType: Number(type), source: NAME, destination: NAME, delivery };
  return [
    { ...amlenBroker('broker', broker), protocol: broker.protocol ?? 'mqtt' },
    { id: 'qm', type: 'mq-connection', driver: 'ibmmq', connectionName, stateQueue: STATE_QUEUE },
    { id: 'in', ...from('in'), wires: [['rule']] },
    { id: 'rule', type: 'mapping-rule', ...rule, wires: [['out']] },
    { id: 'out', ...to('out') },
  ];
}

/** Starts one rule with servers of its own. Gives a function that makes a run, and checks how it was delivered. */
async function startSubject(stage, type, delivery) {
  const { role, parties } = TYPES[type];
  const mq = await stage.queueManager();
  const broker = role.endsWith('mqtt')
    ? await stage.mosquitto()
    : { port: mq.sandbox.amlenPort, protocol: 'native' };
  const stateQueue = mq.define(STATE_QUEUE);
  const stateIds = () => stateQueue.browse().map(({ md }) => Buffer.from(md.MsgId).toString('hex'));
  const [publisher, subscriber] = await parties(stage, broker, mq);
  const red = await stage.nodeRed(flowOf(type, delivery, broker, mq), DELAYS);
  await red.running('rule');
  const isExact = delivery === 'exactly-once';
  let count = FIRST_COUNT;
  return async () => {
    const before = stateIds().join();
    const { rate, cpu } = await costOf(red.pid, count, () => stream(publisher, subscriber, count));
    count = Math.ceil(rate * RUN_SECONDS);
    const roles = statesOf(red).map((state) => state.role);
    assert.deepEqual(roles, isExact ? [role] : [], `The ${delivery} rule has the states [${roles}].`);
    assert.equal(
      stateIds().join() !== before,
      isExact,
      `The state queue does not show that it was ${delivery}.`,
    );
    assert.equal(subscriber.repeated, 0, `The ${delivery} rule repeated messages.`);
    if (role === 'to-mqtt')
      assert.equal(subscriber.lowestQos, 2, `The ${delivery} rule published below QoS 2.`);
    return { rate, cpu };
  };
}

exports.title = `Exactly once beside at least once, over MQTT at QoS 2 or natively, with a commit of 2 ms: ${ROUNDS} runs`;

exports.parts = ['5', '3', '10', '12'];

exports.run = async (stage, types) => {
  for (const type of types) {
    const subjects = {};
    for (const delivery of ['exactly-once', 'at-least-once'])
      subjects[`type ${type}, ${delivery}`] = await startSubject(stage, type, delivery);
    const samples = await inTurn(subjects, ROUNDS);
    await stage.end();
    printSamples(samples);
    const [exact, lesser] = Object.values(samples).map(({ rate }) => rate);
    printTarget(`type ${type} against its at-least-once rate`, ratio(exact, lesser), '×', { least: 0.7 });
  }
};
