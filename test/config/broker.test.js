const assert = require('node:assert/strict');
const { guaranteeOfNode } = require('../../dist/lib/config/guarantee');
const { inputSpecsOf, subscriptionOf } = require('../../dist/lib/config/inputs');
const { plannedIn } = require('../../dist/lib/config/plan');
const { planFlow } = require('../../dist/lib/config/planner');
const { brokerAddresses, readBroker } = require('../../dist/lib/config/schemas/broker');
const { row, amlenIn, amlenOut, mqIn, mqOut } = require('../e2e/rig');
const { rule, queueIn } = require('./flow-nodes');

describe("a broker's settings", () => {
  it('gives each form of host its address, and a plain host the one that is stored', () => {
    for (const [saved, ...addresses] of [
      [{ host: 'Amlen.Example', port: 16102 }, 'amlen.example:16102'],
      [{ host: '127.0.0.1' }, 'localhost:1883'],
      [{ host: 'FD00::1' }, 'fd00::1:1883'],
      [{ host: '[::1]' }, 'localhost:1883'],
      [{ host: 'mqtt://[fd00::1]:7/' }, 'fd00::1:7'],
      [{ host: 'a, b:2', port: 9 }, 'a:9', 'b:2'],
      [{ host: 'mqtts://a,WSS://b/x/?v=1' }, 'a:8883', 'b:443/x'],
      [{ host: 'ws://a', port: 9001 }, 'a:9001'],
    ]) {
      const { settings, problems } = readBroker(saved);
      assert.deepEqual([problems, brokerAddresses(settings)], [[], addresses]);
    }
  });

  it('refuses what cannot work, and repeats no secret', () => {
    const hosts = (code, ...list) => list.map((host) => [{ host }, 'host', code]);
    for (const [saved, field, code] of [
      ...hosts(
        'ADDRESS_INVALID',
        '',
        'a,',
        'a b',
        'http://a',
        'a:0',
        'a:70000',
        'mqtt://a/x',
        '[a]',
        'constructor://a',
      ),
      ...hosts('SECRET_IN_URL', 'mqtt://u:hush@a', 'a,u:hush@b', 'ws://u:hu/sh@a', 'wss://a/x?token=hush'),
      ...hosts('TLS_MIXED', 'mqtts://a,b'),
      [{ host: 'ws://a', tls: 'id' }, 'host', 'TLS_MIXED'],
      [{ host: 'ws://a', protocol: 'native' }, 'host', 'NEEDS_MQTT'],
      [{ proxy: 'http://u:hush@p' }, 'proxy', 'SECRET_IN_URL'],
      [{ proxy: 'p:3128' }, 'proxy', 'ADDRESS_INVALID'],
      [{ exactClientId: true }, 'clientId', 'VALUE_MISSING'],
      [{ sessionExpiry: 0 }, 'sessionExpiry', 'VALUE_INVALID'],
      [{ sessionExpiry: 9, mqttVersion: '3.1.1' }, 'sessionExpiry', 'NEEDS_MQTT_5'],
      [{ willTopic: 'a/#' }, 'willTopic', 'TOPIC_HAS_WILDCARD'],
      [{ birthPayload: 'up' }, 'birthTopic', 'VALUE_MISSING'],
    ]) {
      const { problems } = readBroker(saved);
      assert.deepEqual(
        problems.map((one) => [one.field, one.code]),
        [[field, code]],
        JSON.stringify(saved),
      );
      assert.doesNotMatch(JSON.stringify(problems), /hush/);
    }
  });
});

describe('planning with an exact client id', () => {
  const plan = (nodes, options, broker = { exactClientId: true }) =>
    planFlow(
      [
        { id: 'broker', type: 'amlen-broker', clientId: 'thing', ...broker },
        { id: 'qm', type: 'mq-connection', connectionName: 'a(1414)', stateQueue: 'STATE' },
        ...nodes,
      ],
      options,
    );
  const refused = (...args) =>
    plannedIn(plan(...args))
      .filter(({ problems }) => problems.some(({ code }) => code === 'EXACT_CLIENT_ID'))
      .map(({ node }) => node.id);
  const reading = (more) => row(amlenIn(), rule(more), mqOut());
  const writing = (id) => row(queueIn({ id: `${id}-in` }), amlenOut({ id, kind: 'topic', destination: 't' }));

  it('allows one source, or any number of out-nodes', () => {
    const one = plan(reading());
    assert.equal(inputSpecsOf(one, one.readers.get('in'))[0].input.session, 'thing');
    assert.deepEqual(refused(reading()), []);
    assert.deepEqual(refused([...writing('a'), ...writing('b')]), []);
  });

  it('refuses whatever needs a second connection, and leaves the id with the rule that runs', () => {
    const rules = ['one', 'two'].map((id) => rule({ wires: [['out']] }, id));
    const two = [amlenIn({ wires: [['one', 'two']] }), ...rules, mqOut()];
    assert.deepEqual(refused(two), ['two']);
    assert.deepEqual(refused(two, { runningIds: new Set(['two']) }), ['one']);
    assert.deepEqual(refused([...reading(), ...writing('a')]), ['a']);
    assert.deepEqual(refused(reading({ deadLetter: 'dead' })), ['rule']);
    assert.deepEqual(refused(row(mqIn(), rule({ ruleType: 12, source: 'IN' }), amlenOut())), ['rule']);
  });

  it('refuses an edit that would leave a gap in the subscription', () => {
    const before = plan(reading());
    const subscriptions = inputSpecsOf(before, before.readers.get('in')).map(subscriptionOf);
    assert.deepEqual(refused(reading({ name: 'renamed' }), { subscriptions }), []);
    assert.deepEqual(refused(reading({ source: 'other' }), { subscriptions }), ['rule']);
  });

  it('says why such a broker, or one without QoS 2, is at least once', () => {
    const why = (broker) => guaranteeOfNode(plan(reading(), {}, broker), 'rule').why?.code;
    assert.deepEqual([{}, { exactClientId: true }, { maxQos: 1 }].map(why), [
      undefined,
      'EXACT_CLIENT_ID',
      'BROKER_MAX_QOS_1',
    ]);
  });
});
