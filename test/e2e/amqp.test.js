const assert = require('node:assert/strict');
const fs = require('node:fs');
const { once } = require('node:events');
const net = require('node:net');
const { pipeline } = require('node:stream');
const tls = require('node:tls');
const path = require('node:path');
const { RULE_TYPES } = require('../..');
const { run, ROOT } = require('../package/installed');
const { makeCertificates } = require('../support/certificates');
const { childrenOf } = require('../support/processes');
const { useRig, PAYLOADS, FAIL_BAD, bodyOf, fn, row, amlenIn, amlenOut, mqIn } = require('./rig');

describe('rules over AMQP', () => {
  const rig = useRig({ sandbox: { amqpPort: 0 } });
  const qm = () => ({
    id: 'qm',
    type: 'mq-connection',
    driver: 'amqp',
    connectionName: `127.0.0.1(${rig.mq.amqpPort})`,
  });
  const asMessages = (payloads) => payloads.map((data) => ({ data }));

  it('carry every byte value, nothing, UTF-8 and 1 MiB in all 14 types, with no MQ process [long]', async () => {
    // Amlen queues need the sandbox's broker. Each type has a flow node at its Amlen end.
    const broker = { ...rig.servers()[0], port: rig.mq.amlenPort, protocol: 'native' };
    const nameOf = ({ kind }, number, role) =>
      kind === 'queue' ? `${role}.${number}`.toUpperCase() : `${role}/${number}`;
    const leafOf = (end, number, role) => nameOf(end, number, role) + (end.kind === 'subtree' ? '/a/b' : '');
    const ends = [];
    for (const { number, from, to } of RULE_TYPES) {
      for (const [end, role] of [
        [from, 'from'],
        [to, 'to'],
      ]) {
        const [name, id, kind] = [
          leafOf(end, number, role),
          `${role}${number}`,
          end.kind === 'queue' ? 'queue' : 'topic',
        ];
        if (kind === 'queue')
          await (end.side === 'mq' ? rig.mq.mqsc(`DEFINE QLOCAL(${name})`) : rig.mq.defineAmlenQueue(name));
        if (end.side === 'mq') continue;
        if (role === 'from') ends.push(amlenOut({ id, kind, destination: name }));
        else
          ends.push(
            ...row(amlenIn({ id: `read${number}`, kind, source: name, payloadAs: 'buffer' }), {
              id,
              type: 'probe',
            }),
          );
      }
    }
    await rig.run([broker, qm(), ...rig.everyType(RULE_TYPES, nameOf), ...ends]);

    const payloads = PAYLOADS.slice(0, 6);
    for (const { number, from, to } of RULE_TYPES) {
      const [source, destination] = [leafOf(from, number, 'from'), leafOf(to, number, 'to')];
      const subscription = to.side === 'mq' && to.kind !== 'queue' && (await rig.mq.subscribe(destination));
      const arrived = async () => {
        if (to.side === 'amlen') return rig.payloadsAt(`to${number}`).map((payload) => Buffer.from(payload));
        return (await (subscription ? subscription.messages() : rig.mq.browse(destination))).map(bodyOf);
      };
      if (from.side === 'amlen') rig.red.inject(`from${number}`, ...payloads.map((payload) => ({ payload })));
      else await rig.mq[from.kind === 'queue' ? 'put' : 'publish'](source, asMessages(payloads));
      await rig.red.until(
        async () => (await arrived()).length >= payloads.length,
        `the messages of type ${number}`,
      );
      assert.deepEqual(await arrived(), payloads, `type ${number}`);
    }
    assert.deepEqual(childrenOf(rig.red.pid), []);
  });

  it('move a dead letter, and refuse the tools that need the MQI without starting a process', async () => {
    const [queue, dead] = [await rig.queue(), await rig.queue('DEAD')];
    const rule = rig.rule(3, queue, rig.name, { deadLetter: dead, maxAttempts: 1 });
    await rig.run([qm(), ...row(mqIn(), rule, fn('check', FAIL_BAD), amlenOut())]);
    const { texts } = await rig.listen(rig.name);
    await rig.put(queue, ['bad', 'good']);
    assert.deepEqual([await texts(1), await rig.texts(dead, 1)], [['good'], ['bad']]);
    await rig.depth(queue, 0);

    const ask = async (route, request) => (await fetch(`${rig.red.url}/amlen-mq/${route}`, request)).json();
    const [tested] = await ask('test-connection', { method: 'POST', body: JSON.stringify({ node: qm() }) });
    assert.match(tested.reached, /^the AMQP channel at /);
    assert.equal((await ask('names?server=qm&kind=queue')).failure.code, 'NEEDS_MQ_CLIENT');
    await rig.red.until(async () => JSON.stringify(await ask('figures?fresh')).includes('NEEDS_MQ_CLIENT'));
    assert.deepEqual(childrenOf(rig.red.pid), []);
  });

  it('take their PEM files from a tls-config', async () => {
    const { ca, server, client, remove } = makeCertificates();
    const relay = tls.createServer({ ...server, ca: ca.cert, requestCert: true }, (near) => {
      const far = net.connect(rig.mq.amqpPort, '127.0.0.1');
      pipeline(near, far, near, () => undefined);
    });
    try {
      await once(relay.listen(0, '127.0.0.1'), 'listening');
      const files = { ca: ca.certFile, cert: client.certFile, key: client.keyFile, verifyservercert: true };
      const secure = { ...qm(), connectionName: `127.0.0.1(${relay.address().port})`, tls: 'pem' };
      const queue = await rig.queue();
      const flow = row(mqIn(), rig.rule(3, queue, rig.name), amlenOut());
      const { texts } = await rig.listen(rig.name);
      await rig.run([{ id: 'pem', type: 'tls-config', ...files }, secure, ...flow]);
      await rig.put(queue, ['secret']);
      assert.deepEqual(await texts(1), ['secret']);
    } finally {
      relay.close();
      remove();
    }
  });

  it('are checked by the command, which refuses to browse or to run the selftest', async () => {
    const file = path.join(rig.red.userDir, 'site.json');
    const flow = row(mqIn(), rig.rule(3, 'NO.SUCH.QUEUE', 'a'), amlenOut());
    fs.writeFileSync(file, JSON.stringify([rig.servers()[0], qm(), ...flow]));
    const output = (...args) =>
      run(process.execPath, ['dist/cli/main.js', ...args], ROOT).then(
        assert.fail,
        ({ stdout, stderr }) => stdout + stderr,
      );
    assert.match(
      await output('check', file),
      /Reached the AMQP channel.*MQRC_UNKNOWN_OBJECT_NAME on NO.SUCH.QUEUE/s,
    );
    assert.match(await output('browse', file, 'DEV.QUEUE.1'), /uses AMQP/);
    assert.match(await output('selftest', file, '--queue', 'DEV.QUEUE.1'), /uses AMQP/);
  });

  describe('with a backlog', () => {
    const flow = (connection, source, more) => [
      connection,
      ...row(mqIn(), rig.rule(8, source, rig.name, more), amlenOut()),
    ];
    const own = async () =>
      (await rig.mq.subscriptions()).filter(({ filter }) => filter.startsWith(rig.name));
    const isOnly = (pattern) =>
      rig.red.until(
        async () => (await own()).length === 1 && pattern.test((await own())[0].name),
        `only ${pattern}`,
      );

    async function leaveBacklog(connection, source, payloads) {
      await rig.deploy(flow(connection, source, { enabled: false }));
      await rig.red.until(async () => (await own()).every(({ inUse }) => !inUse));
      await rig.mq.publish(`${rig.name}/a/b`, asMessages(payloads));
    }

    it('lose nothing at an edit or a change of driver, either way, and save it at a deletion [long]', async () => {
      const [client, amqp] = [rig.servers()[1], qm()];
      const [wide, narrow] = [rig.name, `${rig.name}/a`];
      const { texts } = await rig.listen(rig.name);
      await rig.run(flow(client, wide));
      const steps = [
        [client, wide, amqp, wide, /^:private:nr_qm_\w+\/amqp:\w+\/#$/],
        [amqp, wide, amqp, narrow, /^:private:.*\/a\/#$/],
        [amqp, narrow, client, narrow, /^nr-qm-/],
        [client, narrow, amqp, narrow, /^:private:/],
      ];
      const sent = [];
      for (const [before, oldSource, after, source, name] of steps) {
        const backlog = [`${sent.length}`, `${sent.length + 1}`];
        sent.push(...backlog);
        await leaveBacklog(before, oldSource, backlog);
        await rig.deploy(flow(after, source));
        assert.deepEqual(await texts(sent.length), sent);
        await isOnly(name);
      }

      // After a restart nothing reaches the old subscription, until a connection is added for it.
      await rig.restartWith(flow(client, narrow), () => rig.mq.publish(`${narrow}/b`, asMessages(['late'])));
      await rig.red.until(
        async () => (await rig.operator.do('figures')).leftovers.length === 1,
        'a leftover',
      );
      await rig.deploy([{ ...amqp, id: 'former' }, ...flow(client, narrow)]);
      assert.deepEqual(await texts(sent.length + 1), [...sent, 'late']);
      await isOnly(/^nr-qm-/);
      await rig.run(flow(amqp, narrow));
      await isOnly(/^:private:/);

      await leaveBacklog(amqp, narrow, ['saved']);
      await rig.deploy([amqp]);
      await rig.red.until(async () => (await own()).length === 0, 'the subscription to go');
      assert.deepEqual(
        (await rig.operator.do('figures')).saved.sets.map(({ count }) => count),
        [1],
      );
      assert.doesNotMatch(rig.red.log, /was gone/);
    });
  });
});
