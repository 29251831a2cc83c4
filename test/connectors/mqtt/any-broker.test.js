const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const tls = require('node:tls');
const { promisify } = require('node:util');
const { WebSocketServer } = require('ws');
const { testAmlenConnection } = require('../../../dist/lib/check/amlen-connection');
const { testDraft } = require('../../../dist/lib/check/draft-test');
const { openSession } = require('../../../dist/lib/connectors/amlen/session');
const { amlenSink } = require('../../../dist/lib/connectors/broker/adapters');
const { BrokerSocket } = require('../../../dist/lib/connectors/broker/socket');
const { hostsOf } = require('../../../dist/lib/connectors/broker/target');
const { RivalWatch } = require('../../../dist/lib/connectors/mqtt/rival');
const { mqttSink } = require('../../../dist/lib/connectors/mqtt/sink');
const { mqttSource, removeMqttSession } = require('../../../dist/lib/connectors/mqtt/source');
const { SessionHosts } = require('../../../dist/lib/state/session-hosts');
const { bytesOf, feed, isFault, messageOf, numbered, take, textsOf } = require('../../contract/harness');
const { startAmlenAdmin } = require('../../support/amlen-admin');
const { makeCertificates } = require('../../support/certificates');
const { startMosquitto } = require('../../support/mosquitto');
const { startLink } = require('../../support/partition');
const { startProxy } = require('../../support/proxy');
const { freePort, sleep, until } = require('../../support/wait');
const { startAmlen } = require('../amlen/server');
const { sinkOn, sourceOn, targetOf, topic, uniqueName, useBench } = require('./support');

const NEVER = new AbortController().signal;
const at = (host, { proxyUser, proxyPassword, ...more } = {}) => ({
  ...targetOf(1883, { host, ...more }),
  proxyUser,
  proxyPassword,
});
const reader = (target, name = 'in') =>
  mqttSource(target, { clientId: name, filter: name, qos: 1, durable: true });
const writer = (target) => mqttSink(target, { newClientId: uniqueName, responseTopic: '' });
const listOf = (...servers) => servers.map(({ port }) => `127.0.0.1:${port}`).join(',');
const tested = (target) => testAmlenConnection(target, { prefix: 'p', protocol: 'mqtt', signal: NEVER });

describe('reaching any broker', () => {
  const bench = useBench();

  describe('transports', () => {
    let broker, certificates, proxy, ports, secure;
    before(async () => {
      certificates = makeCertificates();
      secure = { ca: certificates.ca.cert, cert: certificates.client.cert, key: certificates.client.key };
      ports = { ws: await freePort(), wss: await freePort(), mqtts: await freePort() };
      const webSocket = (port) => [`listener ${port} 127.0.0.1`, 'protocol websockets', 'socket_domain ipv4'];
      const config = [
        ...webSocket(ports.ws),
        ...webSocket(ports.wss),
        ...certificates.mosquittoConfig,
        `listener ${ports.mqtts} 127.0.0.1`,
        ...certificates.mosquittoConfig,
      ];
      [broker, proxy] = await Promise.all([startMosquitto({ config }), startProxy('ada:right')]);
      ports.mqtt = broker.port;
    });
    after(() => Promise.all([broker.stop(), proxy.stop(), certificates.remove()]));

    const via = (scheme, proxyPassword = 'right') => ({
      proxy: `${scheme}://127.0.0.1:${proxy.port}`,
      proxyUser: 'ada',
      proxyPassword,
    });
    async function assertCarries(target) {
      const name = uniqueName();
      // Over WebSocket, Mosquitto 2.0.11 sends a large message at 40 kB a second.
      const size = target.settings.host.startsWith('ws') ? 6000 : 300_000;
      const sent = [...numbered(50), Buffer.alloc(size, 'large'), ''].map((each) => Buffer.from(each));
      const source = await bench.open(reader(target, name));
      await feed(await bench.open(writer(target)), topic(name), sent);
      assert.deepEqual((await take(source, sent.length)).map(bytesOf), sent);
      await source.close();
      await feed(await bench.open(writer(target)), topic(name), ['next']);
      assert.deepEqual(textsOf(await take(await bench.open(reader(target, name)), 1)), ['next']);
    }

    for (const scheme of ['mqtt', 'mqtts', 'ws', 'wss'])
      for (const proxyScheme of ['', 'http', 'socks5'])
        it(`carries messages over ${scheme}${proxyScheme && `, through ${proxyScheme}`}`, async () => {
          // Only the proxy knows the second name.
          const address = `${proxyScheme && scheme === 'mqtt' ? 'behind.invalid' : '127.0.0.1'}:${ports[scheme]}`;
          const more = {
            tls: /^(mqtts|wss)$/.test(scheme) ? secure : undefined,
            ...(proxyScheme && via(proxyScheme)),
          };
          proxy.asked.length = 0;
          await assertCarries(at(`${scheme}://${address}${scheme[0] === 'w' ? '/mqtt' : ''}`, more));
          assert.deepEqual([...new Set(proxy.asked)], proxyScheme ? [address] : []);
        });

    it('names what is wrong on the way', async () => {
      const dead = await freePort();
      for (const [target, code] of [
        [at(`wss://127.0.0.1:${ports.wss}`), 'TLS_SERVER_NOT_TRUSTED'],
        [at(`mqtts://127.0.0.1:${ports.mqtts}`, via('http')), 'TLS_SERVER_NOT_TRUSTED'],
        [at(`mqtts://wrong.invalid:${ports.mqtts}`, { ...via('socks5'), tls: secure }), 'TLS_HOST_MISMATCH'],
        [at(`ws://127.0.0.1:${ports.mqtt}`), 'WEBSOCKET_REFUSED'],
        [at(listOf(broker), { proxy: `http://127.0.0.1:${dead}` }), 'PROXY_UNREACHABLE'],
        ...['http', 'socks5'].flatMap((scheme) => [
          [at(listOf(broker), via(scheme, 'hush')), 'PROXY_LOGIN_REFUSED'],
          [at(listOf({ port: dead }), via(scheme)), 'PROXY_REFUSED'],
        ]),
      ])
        await assert.rejects(bench.open(writer(target)), isFault(undefined, code, /^(?!.*hush)/));
    });

    it('calls the admin URL through the proxy, and sends its stored password through no other', async () => {
      const admin = await startAmlenAdmin();
      const credentials = { adminUser: 'u', adminPassword: 'p', proxyUser: 'ada', proxyPassword: 'right' };
      const address = `behind.invalid:${new URL(admin.url).port}`;
      const saved = { host: listOf(broker), adminUrl: `http://${address}`, adminEndpoint: 'E' };
      const nodeWith = (scheme) => ({
        id: 'b',
        type: 'amlen-broker',
        credentials,
        saved: { ...saved, proxy: via(scheme).proxy },
      });
      const test = async (scheme, stored) =>
        (
          await testDraft(
            { node: nodeWith(scheme), stored, find() {}, findDeployed: () => nodeWith('http') },
            NEVER,
          )
        )[1];
      try {
        admin.endpoints.set('E', []);
        for (const scheme of ['http', 'socks5']) {
          proxy.asked.length = 0;
          assert.match((await test(scheme, [])).reached, /^the admin URL/);
          assert.ok(proxy.asked.includes(address));
        }
        for (const stored of ['adminPassword', 'proxyPassword'])
          assert.equal((await test('socks5', [stored])).code, 'STORED_SECRET_WITHHELD');
      } finally {
        await admin.stop();
      }
    });

    it('runs TLS to the broker and to the admin URL through an https proxy, if it trusts that', async () => {
      const { ca, server, client } = certificates;
      const [admin, overTls] = await Promise.all([
        startAmlenAdmin({ tls: server }),
        startProxy('ada:right', server),
      ]);
      const [host, url] = [`mqtts://127.0.0.1:${ports.mqtts}`, `https://127.0.0.1:${overTls.port}`];
      const saved = { host, proxy: url, tls: 't', adminUrl: admin.url, adminEndpoint: 'E' };
      const nodes = [
        { id: 'b', type: 'amlen-broker', saved, credentials: { proxyUser: 'ada', proxyPassword: 'right' } },
        {
          id: 't',
          type: 'tls-config',
          credentials: {},
          saved: { ca: ca.certFile, cert: client.certFile, key: client.keyFile },
        },
      ];
      try {
        admin.endpoints.set('E', []);
        await assert.rejects(
          bench.open(writer(at(host, { proxy: url }))),
          isFault('config', 'PROXY_TLS_FAILED'),
        );
        assert.deepEqual(overTls.asked, []);
        // Node.js reads this variable only as it starts.
        const { stdout } = await promisify(execFile)(
          process.execPath,
          [require.resolve('../../fixtures/test-broker-node'), JSON.stringify(nodes)],
          { env: { ...process.env, NODE_EXTRA_CA_CERTS: ca.certFile } },
        );
        assert.deepEqual(
          JSON.parse(stdout).map(({ ok }) => ok),
          [true, true],
          stdout,
        );
        assert.deepEqual(
          new Set(overTls.asked),
          new Set([host, admin.url].map((each) => new URL(each).host)),
        );
      } finally {
        await Promise.all([admin.stop(), overTls.stop()]);
      }
    });

    it("sends a stored password through no other proxy, and a proxy's to no other", async () => {
      const credentials = { user: 'u', password: 'p', proxyUser: 'ada', proxyPassword: 'right' };
      const nodeWith = (url) => ({
        id: 'b',
        type: 'amlen-broker',
        credentials,
        saved: { host: listOf(broker), proxy: url },
      });
      const deployed = via('http').proxy;
      const test = async (url, stored) =>
        (
          await testDraft(
            { node: nodeWith(url), stored: [stored], find() {}, findDeployed: () => nodeWith(deployed) },
            NEVER,
          )
        )[0];
      for (const stored of ['password', 'proxyPassword']) {
        assert.match((await test(deployed, stored)).reached, /through the proxy/);
        assert.equal((await test(via('socks5').proxy, stored)).code, 'STORED_SECRET_WITHHELD');
      }
    });

    it("offers the TLS configuration's ALPN protocol, and the host's name", async () => {
      const server = tls.createServer({ ...certificates.server, ALPNProtocols: ['x-amzn-mqtt-ca'] });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const more = {
        ...via('http'),
        mqttVersion: '5',
        tls: { ...secure, ALPNProtocols: ['x-amzn-mqtt-ca'] },
      };
      const refused = assert.rejects(
        bench.open(writer(at(`mqtts://localhost:${server.address().port}`, more))),
      );
      const [socket] = await once(server, 'secureConnection');
      assert.deepEqual([socket.alpnProtocol, socket.servername], ['x-amzn-mqtt-ca', 'localhost']);
      socket.destroy();
      server.close();
      await refused;
    });

    it('leaves data with the sender while a WebSocket is paused, and sees its close', async () => {
      const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
      await once(server, 'listening');
      const seen = { bytes: 0, isClosed: false };
      const [host] = hostsOf(at(`ws://127.0.0.1:${server.address().port}/a/b?c=d`));
      const socket = new BrokerSocket(host, {
        onData: ({ length }) => (seen.bytes += length),
        onClosed: () => (seen.isClosed = true),
        onPingDue() {},
        onTimeout() {},
      });
      socket.setPaused(true);
      const [peer, request] = await once(server, 'connection');
      assert.deepEqual([request.url, peer.protocol], ['/a/b?c=d', 'mqtt']);
      const [count, piece] = [1024, Buffer.alloc(65_536)];
      for (let sent = 0; sent < count; sent++) peer.send(piece);
      await sleep(300);
      assert.equal(seen.bytes, 0);
      assert.ok(peer.bufferedAmount > (count * piece.length) / 2);
      peer.close();
      socket.setPaused(false);
      await until(() => seen.isClosed, 'the close');
      assert.equal(seen.bytes, count * piece.length);
      socket.destroy();
      server.close();
    });
  });

  describe('a list of hosts', () => {
    it('fails over between the hosts of one broker, with the backlog', async () => {
      const second = await freePort();
      const broker = await bench.mosquitto({ config: `listener ${second} 127.0.0.1` });
      const dead = { port: await freePort() };
      await (await bench.open(reader(at(listOf(broker, { port: second }))))).close();
      const target = at(listOf(dead, { port: second }));
      await feed(await bench.open(writer(target)), topic('in'), ['waited']);
      assert.deepEqual(textsOf(await take(await bench.open(reader(target), { established: true }), 1)), [
        'waited',
      ]);
    });

    it('waits for the host that has its session, finds it again, and removes it there', async () => {
      const [first, second] = await Promise.all([1, 2].map(() => bench.mosquitto({ persistence: true })));
      const open = (established) => bench.open(reader(at(listOf(first, second))), { established });
      await first.halt();
      await (await open(false)).close();
      await feed(await bench.open(sinkOn(second)), topic('in'), ['backlog']);
      await Promise.all([first.restart(), second.halt()]);
      for (const attempt of [1, 2])
        await assert.rejects(open(true), isFault('config', 'SESSION_ON_OTHER_HOST'), `attempt ${attempt}`);
      await second.restart();
      const source = await open(true);
      assert.deepEqual(textsOf(await take(source, 1)), ['backlog']);
      await source.close();
      await removeMqttSession(at(listOf(first, second)), 'in', NEVER);
      assert.equal((await open(true)).resumed, false);
    });

    describe('with a user directory', () => {
      let folder, link;
      beforeEach(() => (folder = fs.mkdtempSync(path.join(os.tmpdir(), 'hosts-'))));
      afterEach(() => (link?.close(), fs.rmSync(folder, { recursive: true })));
      const file = () => path.join(folder, 'amlen-mq-hosts.json');
      /** As after a restart: it knows only what is on disk. */
      const open = (hosts, established, more) =>
        bench.open(reader({ ...at(listOf(...hosts)), sessionHosts: new SessionHosts(folder) }), {
          established,
          ...more,
        });
      /** Leaves the disk and the host as a kill would, just after that host has made or resumed the session. */
      async function killWhileAsking(hosts) {
        const stop = new AbortController();
        const answered = link.loseAnswerTo((connect) => !connect.includes('-probe-'));
        const refused = assert.rejects(open(hosts, true, { signal: stop.signal }));
        await answered;
        const atKill = fs.readFileSync(file());
        stop.abort();
        await refused;
        fs.writeFileSync(file(), atKill);
      }

      for (const isHomeKnown of [true, false])
        it(`never takes the empty session that a kill left for the real one, with its host ${isHomeKnown ? '' : 'not '}recorded`, async () => {
          const [home, other] = await Promise.all([
            bench.mosquitto({ persistence: true }),
            bench.mosquitto(),
          ]);
          link = await startLink(other.port);
          await (await open(isHomeKnown ? [home, link] : [home], false)).close();
          await feed(await bench.open(sinkOn(home)), topic('in'), ['backlog']);
          await home.halt();
          await killWhileAsking([link, home]);
          await assert.rejects(open([link, home], true), isFault('config', 'SESSION_ON_OTHER_HOST'));
          await home.restart();
          assert.deepEqual(textsOf(await take(await open([link, home], true), 1)), ['backlog']);
        });

      it('keeps a shared session that it was killed while asking for, and goes on once the other host is unlisted', async () => {
        const broker = await bench.mosquitto();
        const first = await startLink(broker.port);
        link = await startLink(broker.port);
        await (await open([first, link], false)).close();
        await feed(await bench.open(sinkOn(broker)), topic('in'), ['backlog']);
        first.close();
        await killWhileAsking([first, link]);
        await assert.rejects(open([first, link], true), isFault('config', 'SESSION_ON_OTHER_HOST'));
        await (await open([link], true)).close();
        assert.deepEqual(textsOf(await take(await open([first, link], true), 1)), ['backlog']);
      });

      it('fails over to a host that only accepted TCP while it was the standby', async () => {
        const port = await freePort();
        const broker = await bench.mosquitto({ persistence: true });
        link = await startLink(broker.port);
        const standby = await startLink(port);
        try {
          await (await open([link, standby], false)).close();
          link.close();
          await assert.rejects(open([link, standby], true), isFault('connection'));
          const active = net.createServer((socket) => {
            const onward = net.connect(broker.port, '127.0.0.1').on('error', () => undefined);
            socket
              .on('error', () => undefined)
              .pipe(onward)
              .pipe(socket);
          });
          await once(active.unref().listen(port, '127.0.0.1'), 'listening');
          assert.equal((await open([link, standby], true)).resumed, true);
          active.close();
        } finally {
          standby.close();
        }
      });

      it('asks no host while it cannot record that, and forgets a session that is removed', async () => {
        const hosts = [await bench.mosquitto(), { port: await freePort() }];
        fs.writeFileSync(file(), '{"version":2}');
        await assert.rejects(open(hosts, false), isFault('config', 'HOSTS_FILE_UNREADABLE'));
        fs.rmSync(file());
        fs.mkdirSync(`${file()}.new`);
        await assert.rejects(open(hosts, false), isFault('busy', 'HOST_NOT_RECORDED'));
        fs.rmdirSync(`${file()}.new`);
        const source = await open(hosts, false);
        assert.equal(source.resumed, false);
        await source.close();
        await removeMqttSession(
          { ...at(listOf(...hosts)), sessionHosts: new SessionHosts(folder) },
          'in',
          NEVER,
        );
        assert.deepEqual(new SessionHosts(folder).all, []);
      });
    });

    it('publishes under an exact id on any host, and leaves no session there', async () => {
      const [first, second] = await Promise.all([bench.mosquitto(), bench.mosquitto()]);
      const open = amlenSink(
        at(listOf(first, second), { clientId: 'thing', exactClientId: true }),
        'topic',
        'thing',
        '',
      );
      await (await bench.open(open)).close();
      await first.halt();
      const watcher = await bench.open(sourceOn(second));
      const sink = await bench.open(open);
      await feed(sink, topic('in'), ['moved']);
      await sink.close();
      assert.deepEqual(textsOf(await take(watcher, 1)), ['moved']);
      assert.equal((await bench.open(reader(at(listOf(second)), 'thing'))).resumed, false);
    });

    it('uses the active one of a native pair, and refuses two active servers', async () => {
      const servers = await Promise.all([startAmlen({}), startAmlen({})]);
      const ports = servers.map(({ target }) => ({ port: target.settings.port }));
      const open = (...hosts) =>
        openSession(
          at(listOf(...hosts)),
          { clientId: 'c', mode: 'clientAcknowledge', signal: NEVER },
          ({ connection }) => connection.close(),
        );
      try {
        await open({ port: await freePort() }, ports[0]);
        await assert.rejects(open(...ports), isFault('config', 'HOSTS_NOT_A_PAIR'));
      } finally {
        await Promise.all(servers.map((server) => server.stop()));
      }
    });

    it('tests each host, and names MQ as the likely cause of silence', async () => {
      const silent = net.createServer((socket) => socket.on('error', () => undefined).resume());
      await once(silent.listen(0, '127.0.0.1'), 'listening');
      const result = await tested(at(listOf(silent.address(), bench.peer), { keepAlive: 1 }));
      silent.close();
      assert.match(result.reached, new RegExp(`^${listOf(bench.peer)} `));
      assert.match(result.warnings.join(), /did not answer.*IBM MQ/);
    });
  });

  it('asks for the session expiry that is set, and leaves $SYS alone if told to', async () => {
    const settings = { sessionExpiry: 3600, readStatistics: false };
    const source = await bench.open(sourceOn(bench.peer, settings), { onBacklogLoss() {} });
    await source.ping();
    await source.close();
    const connects = bench.peer.connections.flatMap((connection) => connection.sent('connect'));
    assert.deepEqual(
      connects.map(({ properties }) => properties.sessionExpiryInterval),
      [3600],
    );
  });

  it('publishes no faster than its rate, and at no higher QoS than is set', async () => {
    const sink = await bench.open(sinkOn(bench.peer, { maxRate: 100, maxQos: 1 }));
    const start = performance.now();
    await feed(
      sink,
      topic('in'),
      numbered(21).map((text) => messageOf(text, { qos: 2 })),
    );
    // A lower bound, which a slow machine cannot break.
    assert.ok(performance.now() - start > 180);
    assert.deepEqual(
      bench.peer.last.sent('publish').map(({ qos }) => qos),
      Array(21).fill(1),
    );
  });

  it('reaches an IPv6 address in brackets', async () => {
    const own = Object.values(os.networkInterfaces()).flat();
    assert.ok(
      own.some(({ address }) => address === '::1'),
      'This test needs IPv6 on loopback. Enable it.',
    );
    const port = await freePort();
    await bench.mosquitto({ config: `listener ${port} ::1` });
    assert.match((await tested(at(`[::1]:${port}`))).reached, /^\[::1\]:\d+ over MQTT 5/);
  });

  it('publishes for all out-nodes under one exact id, and keeps a backlog that is under it', async () => {
    const broker = await bench.mosquitto();
    const target = at(listOf(broker), {
      clientId: 'thing',
      exactClientId: true,
      birthTopic: 'in',
      birthPayload: 'up',
      willTopic: 'in',
      willPayload: 'down',
    });
    await (await bench.open(reader(at(listOf(broker)), 'thing'))).close();
    await feed(await bench.open(sinkOn(broker)), topic('thing'), ['backlog']);
    const watcher = await bench.open(sourceOn(broker));
    const sinks = await Promise.all([1, 2].map(() => bench.open(amlenSink(target, 'topic', 'thing', ''))));
    await Promise.all(sinks.map((sink, index) => feed(sink, topic('in'), [String(index)])));
    await assert.rejects(bench.open(reader(target, 'thing')), isFault('busy', 'EXACT_CLIENT_ID'));
    await sinks[0].close();
    await feed(sinks[1], topic('in'), ['2']);
    await sinks[1].close();
    assert.deepEqual(textsOf(await take(watcher, 5)), ['up', '0', '1', '2', 'down']);
    assert.deepEqual(textsOf(await take(await bench.open(reader(target, 'thing')), 1)), ['backlog']);
    assert.deepEqual(bench.adapters.losses, []);
  });

  it('suspects a rival only while other connections survive', async () => {
    const codesWhen = async (cut) => {
      const open = sourceOn(bench.peer);
      const stop = new AbortController();
      const codes = [];
      for (let closes = 1; closes <= 3; closes++) {
        await bench.open(open, { signal: stop.signal, onLost: ({ code }) => codes.push(code) });
        await sleep(550);
        cut().forEach((connection) => connection.drop());
        await until(() => codes.length === closes, 'the loss');
      }
      stop.abort();
      await until(() => bench.peer.connections.every(({ closed }) => closed), 'every connection to close');
      return codes[2];
    };
    assert.equal(await codesWhen(() => bench.peer.connections), 'CLOSED_BY_BROKER');
    assert.equal(await codesWhen(() => [bench.peer.last]), 'MQTT_RIVAL_SUSPECTED');
  });

  it('counts takeovers for the back-off, and starts again after an outage', () => {
    const watch = new RivalWatch('id');
    const lose = (code) => {
      watch.noteConnected();
      return watch.explain({ code }).count;
    };
    assert.deepEqual(
      ['CLOSED_BY_BROKER', ...Array(3).fill('MQTT_SESSION_TAKEN_OVER'), 'CLOSED_BY_BROKER'].map(lose),
      [undefined, 1, 2, 3, 4],
    );
    watch.noteOutage();
    assert.equal(lose('MQTT_SESSION_TAKEN_OVER'), 1);
  });
});
