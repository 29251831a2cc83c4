const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const net = require('node:net');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const { generate, parser } = require('mqtt-packet');
const { startMosquitto } = require('../support/mosquitto');
const { Operator } = require('../support/operator');
const { amlenIn, amlenOut, mqOut, numbered, row, useRig } = require('./rig');

const MAIN = path.resolve(__dirname, '../../dist/cli/main.js');
const DROPPED = '$SYS/broker/publish/messages/dropped';
/** As it comes, but for statistics every second instead of every ten. */
const STOCK = ['max_queued_messages 1000', 'sys_interval 1'];
/** Three of a source's reviews: it falls silent, asks for the next packet id, and reports. */
const VERDICT_MS = 1600;

/** Stands before a broker. `rewrite` may change each CONNACK, and `admits` may close on a client's packet. */
async function startRelay(port, { rewrite = () => undefined, admits = () => true }) {
  const sockets = [];
  const server = net.createServer({ noDelay: true }, (client) => {
    const broker = net.connect({ host: '127.0.0.1', port, noDelay: true });
    sockets.push(client);
    const relay = (from, to, passes) => {
      const packets = parser({ protocolVersion: 5 }).on('packet', (packet) => {
        if (passes(packet)) to.write(generate(packet, { protocolVersion: 5 }));
        else from.destroy();
      });
      from.on('data', (chunk) => packets.parse(chunk)).on('error', () => undefined);
      from.on('close', () => to.end());
    };
    relay(client, broker, admits);
    relay(broker, client, (packet) => {
      if (packet.cmd === 'connack') rewrite(packet);
      return true;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    sockets.forEach((socket) => socket.destroy());
    server.close();
  };
  return { port: server.address().port, stop };
}

describe('a broker that lets go of a backlog [long]', () => {
  const rig = useRig();
  let broker, relay, publisher, queue, flow;
  afterEach(async () => {
    await rig.red.deploy([]);
    relay?.stop();
    await broker.stop();
  });

  async function start({ mosquitto = { config: STOCK }, through, mqttVersion = '5' } = {}) {
    broker = await startMosquitto(mosquitto);
    relay = through && (await startRelay(broker.port, through));
    publisher = await rig.client({ port: broker.port, reconnectPeriod: 0 });
    queue = await rig.queue();
    flow = (more) => [
      rig.servers({ broker: { name: 'B', port: (relay ?? broker).port, mqttVersion } })[0],
      ...row(amlenIn(), rig.rule(1, 'orders', queue, more), mqOut()),
    ];
    await rig.run(flow());
  }

  async function publish(count, { topic = 'orders', ...options } = {}) {
    for (let sent = 0; sent < count; sent += 20) {
      const burst = numbered(Math.min(20, count - sent), sent);
      await Promise.all(burst.map((text) => publisher.publishAsync(topic, text, { qos: 1, ...options })));
    }
  }

  /** Waits until the broker has published so many drops. */
  async function counted(least) {
    let count = 0;
    publisher.on('message', (_topic, payload) => (count = Number(payload)));
    await publisher.subscribeAsync(DROPPED);
    await rig.red.until(() => count >= least, `${least} drops`);
    return count;
  }

  async function abandonSession(topic) {
    const session = { clientId: 'other', clean: false, properties: { sessionExpiryInterval: 3600 } };
    const other = await rig.client({ port: broker.port, reconnectPeriod: 0, ...session });
    await other.subscribeAsync(topic, { qos: 1 });
    await other.endAsync();
  }

  /** The rows of `amlen-mq check` on the broker, after that of its login. It must not fail. */
  async function check() {
    const file = path.join(rig.red.userDir, 'flows.json');
    const env = { ...process.env, NODE_RED_CREDENTIAL_SECRET: 'test' };
    const { stdout } = await promisify(execFile)(process.execPath, [MAIN, 'check', file], { env });
    return /^amlen-broker "B"\n {2}ok .*\n((?: {2}.*\n)*)/m.exec(stdout)[1];
  }

  async function assertQuiet() {
    await sleep(VERDICT_MS);
    for (const { text } of rig.red.statuses('rule')) assert.doesNotMatch(text, /broker|lost|waiting/);
    assert.doesNotMatch(rig.red.log, /\[(warn|error)\] \[(mapping-rule|amlen-in)/);
  }

  const pause = (isPaused) => new Operator(rig.red).do(isPaused ? 'pause' : 'resume', { rule: 'rule' });

  for (const mqttVersion of ['5', '3.1.1']) {
    it(`shows Mosquitto dropping while a rule waits, and then how many, on MQTT ${mqttVersion}`, async () => {
      await start({ mqttVersion });
      await pause(true);
      await publish(2300);
      await rig.red.status('rule', /^paused.*the broker is dropping messages/);
      await pause(false);
      const { droppedByBroker } = await rig.red.status(
        'rule',
        /^running[^·]*· the broker dropped \d+ messages · at least once$/,
      );
      assert.deepEqual(await rig.texts(queue), numbered(2300 - droppedByBroker));
      await rig.red.logged(/has dropped messages.*max_queued_messages 0/);
      await counted(droppedByBroker);
      assert.match(
        await check(),
        new RegExp(`^ {2}warning +The broker has dropped ${droppedByBroker} messages`),
      );
    });
  }

  it("counts what was dropped while the rule was away, though a restart has reset the broker's count", async () => {
    await start({ mosquitto: { config: STOCK, persistence: true } });
    await rig.deploy(flow({ enabled: false }));
    await publish(1234);
    await broker.restart();
    await rig.run(flow());
    await rig.red.status('rule', /the broker dropped 234 messages · at least once$/);
    await rig.red.deploy([], 'reload');
    await rig.red.running('rule');
    assert.deepEqual(await rig.texts(queue), numbered(1000));
  });

  it("counts those beyond another limit, and none of another client's", async () => {
    await start({ mosquitto: { config: ['max_queued_messages 50', 'sys_interval 1'] } });
    await abandonSession('#');
    await rig.deploy(flow({ enabled: false }));
    await publish(57);
    await publish(100, { topic: 'other' });
    await counted(114);
    await rig.run(flow());
    await rig.red.status('rule', /the broker dropped 7 messages · at least once$/);
  });

  it("is quiet about another client's full queue, with a backlog of its own or without", async () => {
    await start();
    await abandonSession('orders');
    await rig.deploy(flow({ enabled: false }));
    await publish(1000);
    await rig.run(flow());
    await rig.depth(queue, 1000);
    await pause(true);
    await publish(100);
    await counted(100);
    await assertQuiet();
    await pause(false);
    await rig.depth(queue, 1100);
    await assertQuiet();
  });

  it('does not take an expired message for a dropped one', async () => {
    await start();
    await rig.deploy(flow({ enabled: false }));
    await publish(1);
    await publish(3, { properties: { messageExpiryInterval: 1 } });
    await publish(1);
    await sleep(2100);
    await rig.run(flow());
    assert.deepEqual(await rig.texts(queue, 2), ['0', '0']);
    await assertQuiet();
    assert.match(await check(), /^ {2}note +Mosquitto drops .* by default 1000\. .*\n$/);
  });

  it('works quietly where the ACL denies $SYS', async () => {
    await start({ mosquitto: { config: STOCK, acl: 'topic readwrite orders' } });
    await publish(5);
    await rig.depth(queue, 5);
    await assertQuiet();
    assert.match(broker.log, /-sys-\w+ disconnected/);
    assert.equal(await check(), '');
  });

  it('works quietly where the broker closes on a client that asks for $SYS, and asks once', async () => {
    let asked = 0;
    const admits = ({ subscriptions }) => !subscriptions?.[0].topic.startsWith('$SYS') || ++asked < 0;
    await start({ through: { admits } });
    await publish(5);
    await rig.depth(queue, 5);
    await assertQuiet();
    assert.equal(asked, 1);
    assert.equal(await check(), '');
  });

  it('shows the cap on session expiry that a CONNACK states, and `check` leaves no session', async () => {
    const clientIds = [];
    const rewrite = (connack) => (connack.properties.sessionExpiryInterval = 7200);
    const admits = ({ cmd, clientId }) => cmd !== 'connect' || clientIds.push(clientId);
    await start({ through: { rewrite, admits } });
    const { sessionExpiry } = await rig.red.status(
      'rule',
      /^running.*discards a backlog 2 h after a disconnect · at least once$/,
    );
    assert.equal(sessionExpiry, 7200);
    await rig.red.logged(/caps session expiry.*MaxSessionExpiryInterval/);
    assert.match(await check(), /^ {2}warning +The broker caps session expiry, .* 2 h after/m);
    const clientId = clientIds.find((id) => id.startsWith('test-test-'));
    const after = await rig.client({ port: broker.port, reconnectPeriod: 0, clientId, clean: false });
    assert.equal(after.connackPacket.sessionPresent, false);
  });

  it('has `check` warn a flow that writes to Mosquitto on 3.1.1', async () => {
    await start({ mqttVersion: '3.1.1' });
    assert.doesNotMatch(await check(), /warning/);
    await rig.deploy([flow()[0], amlenOut({ kind: 'topic', destination: 'orders' })]);
    assert.match(await check(), /^ {2}warning +On MQTT 3.1.1, Mosquitto acknowledges and drops/m);
  });

  it('shows that the broker has lost the session', async () => {
    await start();
    await broker.restart();
    await rig.red.status(
      'rule',
      /^running.*the server lost the subscription, and any backlog · at least once$/,
    );
  });
});
