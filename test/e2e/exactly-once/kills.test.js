// Each step of a protocol has an in-node of its own in one flow, so that one kill serves them all.
const assert = require('node:assert/strict');
const { MQC } = require('../../../dist/lib/connectors/mq/constants');
const { useRig, fn, FAIL_BAD } = require('../rig');
const { closeRelays, openPath, removeFlow } = require('./paths');
const { packet, verb, stopAt, reached, killAt, forAll, takenOver, assertNothingLeft } = require('./steps');

/** Neither a payload nor a MsgId tells these apart. */
const FIRST = ['a', 'a', 'b', 'a', 'c'];
const LATER = ['c', 'a', 'd'];
const ONE_MSG_ID = { MsgId: Buffer.alloc(24, 7) };

const around = (name, on, more) => ['before', 'after'].map((when) => verb(when, name, on, more));
const request = (name, skip) => [packet(name, skip), packet(`reply to ${name}`, skip)];

const XA = ['xaStart', 'xaEnd', 'xaPrepare', 'xaCommit'].flatMap((name) => request(name));
const GET = around('MQGET', 'source', { option: MQC.MQGMO_SYNCPOINT, skip: 1 });
const PUT = around('MQPUT', 'destination', { skip: 1 });
const STATE = [verb('after', 'MQGET', 'state'), verb('after', 'MQPUT', 'state')];
const COMMIT = around('MQCMIT', 'state');
const SOURCE_COMMIT = around('MQCMIT', 'source');
const RECEIVING = [
  packet('PUBREC'),
  packet("broker's PUBREL"),
  ...around('MQCMIT', 'state', { since: "broker's PUBREL" }),
  packet('PUBCOMP'),
];
const PUBLISHING = [
  packet('PUBLISH'),
  packet("broker's PUBREC"),
  ...around('MQCMIT', 'state', { since: "broker's PUBREC" }),
  packet('PUBREL'),
  packet("broker's PUBCOMP"),
];
const partly = (...names) => names.map((name) => packet(name, 2));
const FROM_MQTT = [
  ...partly("broker's PUBLISH", 'PUBREC', 'PUBCOMP'),
  ...PUT,
  ...STATE,
  ...COMMIT,
  ...RECEIVING,
];
const TO_MQTT = [...GET, ...STATE, ...COMMIT, ...PUBLISHING, ...partly('PUBLISH', 'PUBREL')];

const STEPS = {
  'native to MQ': [packet("broker's send", 2), ...PUT, ...XA, ...STATE, ...COMMIT],
  'MQ to native': [...GET, ...request('send', 1), ...XA, ...STATE, ...COMMIT],
  'MQTT 5 to MQ': FROM_MQTT,
  'MQTT 3.1.1 to MQ': [...COMMIT, ...RECEIVING],
  'MQ to MQTT 5': TO_MQTT,
  'MQ to MQTT 3.1.1': PUBLISHING,
  'MQ to MQ': [...GET, ...PUT, ...STATE, ...COMMIT],
  'MQ to MQ 2': [
    ...GET,
    ...PUT,
    ...STATE,
    ...SOURCE_COMMIT,
    ...around('MQCMIT', 'destination'),
    ...around('MQCMIT', 'source', { skip: 1 }),
  ],
};

const DEAD_LETTER_STEPS = {
  'native to MQ': [...request('send'), ...XA, ...COMMIT],
  'MQTT 5 to MQ': [...COMMIT, ...PUBLISHING, packet('PUBREC'), packet("broker's PUBREL"), packet('PUBCOMP')],
  'MQ to native': [...around('MQPUT', 'dead'), ...COMMIT],
};

/** The first step leaves work in doubt, and the second is in its recovery. */
const RECOVERY_STEPS = Object.fromEntries(
  Object.entries({
    'native to MQ': [
      [COMMIT[0], request('xaRollback')],
      [COMMIT[1], [...COMMIT, ...request('xaCommit')]],
    ],
    'MQ to native': [
      [COMMIT[0], request('xaRollback')],
      [COMMIT[1], request('xaCommit')],
    ],
    'MQTT 5 to MQ': [[COMMIT[1], [COMMIT[1], packet('PUBREC'), packet("broker's PUBREL")]]],
    'MQ to MQTT 5': [
      [packet("broker's PUBREC"), [COMMIT[1], packet("broker's PUBREC")]],
      [packet('PUBREL'), [packet("broker's PUBCOMP")]],
    ],
    'MQ to MQ 2': [[SOURCE_COMMIT[1], around('MQCMIT', 'destination')]],
  }).map(([name, pairs]) => [
    name,
    pairs.flatMap(([first, seconds]) => seconds.map((second) => [first, second])),
  ]),
);

/** Where an at-least-once rule has delivered, and its source does not know. */
const repeating = (name) => ({
  name,
  steps: [name.startsWith('MQ to') ? SOURCE_COMMIT[0] : verb('after', 'MQCMIT', 'destination')],
  repeats: true,
});

const casesOf = (table, name, more) => table[name].map((steps) => ({ name, steps: [steps].flat(), ...more }));

describe('exactly once, stopped at each step', () => {
  const rig = useRig();
  let runs = [];
  let opened = 0;

  after(closeRelays);

  const forEach = (action) => forAll(runs, action);

  async function open(one) {
    const { name, steps, isDead, repeats } = one;
    const path = await openPath(rig, name, { id: `c${++opened}`, isRelayed: true, isApart: true });
    const reader = {
      ...(repeats && { delivery: 'at-least-once' }),
      deadLetter: path.source.dead,
      maxAttempts: 1,
    };
    return {
      ...one,
      path,
      title: `${name} (${path.id}), ${steps.map(({ title }) => title).join(', and then ')}`,
      flow: path.flow(isDead ? [fn(`check${path.id}`, FAIL_BAD)] : [], reader),
      send: (payloads) => path.source.send(payloads, path.from === 'MQ' ? ONE_MSG_ID : {}),
    };
  }

  async function arm(round, how) {
    const stop = async ({ path, steps, title }) => ({
      title,
      ...(await stopAt(rig, path, steps[round], how)),
    });
    return Promise.all(runs.map(stop));
  }

  /** Whatever is repeated arrives before the marker, or is left at the source when the flow is deleted. */
  async function assertDelivered(expected) {
    await forEach(async ({ path, send, isDead }) => {
      await send(['end']);
      await rig.red.until(async () => (await path.destination.texts()).includes('end'), 'the marker');
      if (isDead)
        await rig.red.until(async () => (await path.source.deadTexts()).length >= 2, 'the dead letters');
    });
    await removeFlow(rig);
    await rig.red.until(() => rig.red.subscriptions().length === 0, 'every subscription to be removed');
    await forEach(async ({ path, repeats, isDead, key }) => {
      const texts = await path.destination.texts();
      if (repeats) return assert.ok(texts.length > expected.length + 1, `it repeated nothing: ${texts}`);
      assert.deepEqual(texts, [...expected, 'end']);
      assert.deepEqual(await path.source.deadTexts(), isDead ? ['bad', 'bad'] : []);
      if (path.from === 'MQ') assert.equal(await rig.mq.depth(path.source.name), 0);
      await assertNothingLeft(rig, path, key);
    });
    const { sets } = (await rig.operator.do('figures')).saved;
    // The dead letters of an MQTT source are saved too.
    if (!runs[0].isDead) assert.deepEqual(sets, []);
  }

  /** `how` is `hold`, which ends in a kill, or `drop`. */
  async function play(cases, how) {
    runs = await Promise.all(cases.map(open));
    await rig.run(runs.flatMap(({ flow }) => flow));
    await forEach(async (run) => run.repeats || (run.key = (await takenOver(rig, run.path)).key));
    let stops = await arm(0, how);
    await forEach(({ send, isDead }) => send(isDead ? ['bad', 'bad'] : FIRST));
    if (how === 'drop') await reached(rig, stops);
    for (let round = 1; how === 'hold' && round <= cases[0].steps.length; round++) {
      await killAt(rig, stops);
      if (round < cases[0].steps.length) stops = await arm(round, how);
      await rig.red.start();
    }
    await forEach(({ send }) => send(LATER));
    await assertDelivered([...(cases[0].isDead ? [] : FIRST), ...LATER]);
  }

  it('repeats nothing after a kill on either side of the deciding commit, as an at-least-once rule does', () => {
    const names = ['native to MQ', 'MQ to native', 'MQTT 5 to MQ', 'MQ to MQTT 5', 'MQ to MQ 2'];
    const commitsOf = (name) => (name.startsWith('MQ to') ? SOURCE_COMMIT : COMMIT);
    const cases = names.flatMap((name) => commitsOf(name).map((step) => ({ name, steps: [step] })));
    return play([...cases, repeating('native to MQ'), repeating('MQ to MQTT 5')], 'hold');
  });

  describe('a kill [long]', () => {
    for (const name of Object.keys(STEPS))
      it(`${name}: delivers once and in order`, () => play(casesOf(STEPS, name), 'hold'));

    for (const name of Object.keys(DEAD_LETTER_STEPS))
      it(`${name}: moves a dead letter once`, () =>
        play(casesOf(DEAD_LETTER_STEPS, name, { isDead: true }), 'hold'));
  });

  // Before the prepare, a lost connection only backs the work out. test/protocols loses one at every step.
  describe('a lost connection, from the prepare on [long]', () => {
    const isLate = ({ steps: [{ verb, packet = '' }] }) =>
      verb === 'MQCMIT' || /xaPrepare|xaCommit|PUBRE[CL]|PUBCOMP/.test(packet);
    for (const name of Object.keys(STEPS))
      it(`${name}: delivers once and in order`, () => play(casesOf(STEPS, name).filter(isLate), 'drop'));

    it('moves a dead letter once', () => {
      const cases = Object.keys(DEAD_LETTER_STEPS).flatMap((name) =>
        casesOf({ [name]: COMMIT }, name, { isDead: true }),
      );
      return play(cases, 'drop');
    });
  });

  it('delivers once and in order after a second kill, at each step of the recovery [long]', () =>
    play(
      Object.keys(RECOVERY_STEPS).flatMap((name) => casesOf(RECOVERY_STEPS, name)),
      'hold',
    ));

  it('starts after a kill while its state is made or first taken over [long]', async () => {
    const steps = [0, 1].flatMap((skip) => around('MQCMIT', 'state', { skip }));
    const names = ['MQTT 5 to MQ', 'MQ to native', 'MQ to MQ 2'];
    runs = await Promise.all(
      names.flatMap((name) => steps.map((step) => ({ name, steps: [step] }))).map(open),
    );
    const stops = await arm(0, 'hold');
    await rig.deploy(runs.flatMap(({ flow }) => flow));
    await killAt(rig, stops);
    await rig.red.start();
    await rig.red.running(...runs.map(({ path }) => path.inNode().id));
    await forEach(async (run) => (run.key = (await takenOver(rig, run.path)).key));
    await forEach(({ send }) => send(FIRST));
    await assertDelivered(FIRST);
  });
});
