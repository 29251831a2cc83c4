const assert = require('node:assert/strict');
const { isDeepStrictEqual } = require('node:util');
const { startAmlenAdmin } = require('../support/amlen-admin');
const { Operator } = require('../support/operator');
const { freePort } = require('../support/wait');
const { useRig, numbered, row, fn, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const FAIL_BAD = "if (String(msg.payload).startsWith('bad')) throw new Error('no good'); return msg;";

describe('operating a rule', () => {
  const rig = useRig({ driver: 'ibmmq' });
  let operator;
  before(() => (operator = new Operator(rig.red)));
  // Counts and pauses last as long as their node.
  beforeEach(async () => {
    await rig.deploy([]);
    await rig.red.until(async () => (await operator.do('figures')).rules.length === 0);
    rig.red.forget();
  });

  describe('its figures', () => {
    it('count each message once, by what became of it, and outlast a deploy', async () => {
      const [queue, dead] = [await rig.queue(), await rig.listen(`dead/${rig.name}`)];
      const rule = rig.rule(1, rig.name, queue, { deadLetter: `dead/${rig.name}`, maxAttempts: 2 });
      const flow = row(amlenIn(), rule, fn('failer', FAIL_BAD), mqOut());
      await rig.run(flow);
      await rig.publish(rig.name, [...numbered(50), 'bad']);
      await rig.publish(rig.name, ['bad', 'fleeting'], { qos: 0 });
      await dead.texts(1);
      const counts = { committed: 51, retried: 2, discarded: 0, deadLettered: 2, inFlight: 0 };
      const { connections, latency, lastError } = await operator.figures('rule', counts);
      assert.match(lastError.text, /no good/);
      assert.ok(latency.samples === 51 && latency.sum > 0);
      const [{ id, committed, persistent, nonPersistent, rollbacks }] = connections;
      assert.deepEqual([id, committed, persistent, nonPersistent, rollbacks], ['qm', 51, 50, 1, 0]);

      await rig.run(flow);
      await rig.publish(rig.name, ['more']);
      await operator.figures('rule', { ...counts, committed: 52, state: 'running' });
      const metrics = await (await operator.call('metrics')).text();
      assert.ok(metrics.includes(`\namlen_mq_rule_committed_total{rule="${rule.name}",id="rule"} 52\n`));
    });

    it('show what is in flight while the destination is full, and why', async () => {
      const queue = await rig.queue('Q', 'MAXDEPTH(2)');
      await rig.run(row(amlenIn(), rig.rule(1, rig.name, queue), mqOut()));
      await rig.publish(rig.name, numbered(5));
      const { reason } = await operator.figures('rule', { state: 'waiting', committed: 2, inFlight: 3 });
      assert.match(reason, /2053/);
      await operator.figures('rule', ({ oldestAge }) => oldestAge > 100);
      await rig.red.until(
        async () => (await rig.mq.take(queue), (await rig.operator.figures('rule')).committed === 5),
      );
      await operator.figures('rule', { inFlight: 0, oldestAge: 0 });
    });

    it('give the age of what a rule after a topic in-node has waiting', async () => {
      const queue = await rig.queue('Q', 'PUT(DISABLED)');
      await rig.run(row(amlenIn({ kind: 'topic', source: rig.name }), rig.rule(1, rig.name, queue), mqOut()));
      await rig.publish(rig.name, ['one']);
      for (const id of ['in', 'rule']) await operator.figures(id, ({ oldestAge }) => oldestAge > 100);
      await rig.mq.mqsc(`ALTER QLOCAL(${queue}) PUT(ENABLED)`);
      await operator.figures('rule', { committed: 1, oldestAge: 0 });
    });

    for (const [kind, type] of Object.entries({ queue: 12, topic: 13 }))
      it(`give as an MQ ${kind}'s backlog just what is left, when a full Amlen queue has taken a part`, async () => {
        const source = kind === 'queue' ? await rig.queue() : rig.name;
        const send = (texts) =>
          rig.mq[kind === 'queue' ? 'put' : 'publish'](
            source,
            texts.map((data) => ({ data })),
          );
        await rig.mq.defineAmlenQueue(rig.name, 2);
        const [broker] = rig.servers({ broker: { port: rig.mq.amlenPort } });
        await rig.run([broker, ...row(mqIn(), rig.rule(type, source, rig.name), amlenOut())]);
        await send(numbered(6));
        await operator.figures('rule', { state: 'waiting', committed: 2, inFlight: 4, backlog: 4 });
        await send(['more']);
        await operator.figures('rule', { backlog: 5 });
      });

    it('leave the backlog unknown if MQ refuses it, ask once, and do not disturb the rule', async () => {
      const [queue, arrived] = [await rig.queue(), await rig.listen(rig.name)];
      const refusal = await rig.mq.inject({ verb: 'MQINQ', reason: 2067, object: queue });
      // Without a dead-letter queue, the source would be asked for its backout queue too.
      await rig.run(row(mqIn(), rig.rule(3, queue, rig.name, { deadLetter: 'DEAD' }), amlenOut()));
      await rig.red.until(async () => (await operator.call('metrics'), refusal.hits()));
      await operator.call('metrics');
      await rig.put(queue, ['still read']);
      assert.deepEqual(await arrived.texts(1), ['still read']);
      await operator.figures('rule', { state: 'running', backlog: undefined });
      assert.equal(await refusal.hits(), 1);
      assert.doesNotMatch(rig.red.log, /is waiting/);
    });
  });

  describe('its dead-letter and backout queues', () => {
    let queues;
    /** Waits until each has this depth, or this code for why it has none. */
    const depthsAre = (wanted) =>
      rig.red.until(
        async () => {
          queues = (await operator.do('figures?fresh')).deadLetterQueues;
          const found = queues.map(({ queue, depth, whyUnknown }) => [queue, depth ?? whyUnknown?.code]);
          return isDeepStrictEqual(Object.fromEntries(found), wanted);
        },
        () => JSON.stringify(queues),
      );

    it('have a depth in the metrics where it can be read, and a reason where it cannot', async () => {
      const [backout, dead, ofTopic] = [
        await rig.queue('BACK'),
        await rig.queue('DEAD'),
        await rig.queue('SUB'),
      ];
      const [source, alias, remote] = [await rig.queue('Q', `BOQNAME(${backout})`), `${dead}.A`, `${dead}.R`];
      await rig.mq.mqsc(`DEFINE QALIAS(${alias}) TARGET(${dead})
        DEFINE QALIAS(${source}.A) TARGET(${source})
        DEFINE QLOCAL(${dead}.X) USAGE(XMITQ)
        DEFINE QREMOTE(${remote}) RNAME(DEAD) RQMNAME(FAR) XMITQ(${dead}.X)`);
      await rig.put(dead, numbered(3));
      const fed = [alias, remote, 'MISSING'].map((deadLetter, index) =>
        rig.rule(3, `${source}.A`, `${rig.name}/${index}`, {
          id: `fed${index}`,
          deadLetter,
          wires: [['out']],
        }),
      );
      await rig.run([
        mqIn({ kind: 'queue', source: `${source}.A`, wires: [fed.map(({ id }) => id)] }),
        ...fed,
        ...row(mqIn({ id: 'topics' }), rig.rule(4, `from/${rig.name}`, rig.name), amlenOut()),
      ]);
      const { queue: managed } = (await rig.mq.subscriptions()).find(
        ({ filter }) => filter === `from/${rig.name}`,
      );
      await rig.mq.mqsc(`ALTER QLOCAL('${managed}') BOQNAME(${ofTopic})`);
      const unknown = { [remote]: 'QUEUE_NOT_LOCAL', MISSING: 'MQRC_UNKNOWN_OBJECT_NAME' };
      await depthsAre({ [backout]: 0, [alias]: 3, [ofTopic]: 0, ...unknown });
      assert.deepEqual(queues.find(({ queue }) => queue === backout).users, [
        { id: 'in', name: `${source}.A`, role: 'backout' },
      ]);
      const metrics = await (await operator.call('metrics')).text();
      assert.deepEqual(
        metrics.match(/^amlen_mq_dead_letter_queue_depth.*/gm),
        Object.entries({ [backout]: 0, [alias]: 3, [ofTopic]: 0 }).map(
          ([queue, depth]) =>
            `amlen_mq_dead_letter_queue_depth{queue="${queue}",server="qm",server_id="qm"} ${depth}`,
        ),
      );
    });

    it('hold up no rule and no scrape while MQ hangs on one, and leave no connection behind', async () => {
      const [queue, deadLetter, arrived] = [
        await rig.queue(),
        await rig.queue('DEAD'),
        await rig.listen(rig.name),
      ];
      const hang = await rig.mq.inject({ verb: 'MQINQ', action: 'hang', object: deadLetter });
      await rig.run(row(mqIn(), rig.rule(3, queue, rig.name, { deadLetter }), amlenOut()));
      const scraped = operator.call('metrics');
      await rig.red.until(() => hang.hits());
      await rig.put(queue, ['unhindered']);
      assert.deepEqual(await arrived.texts(1), ['unhindered']);
      assert.doesNotMatch(await (await scraped).text(), /^amlen_mq_dead_letter_queue_depth/m);
      await hang.remove();
      await depthsAre({ [deadLetter]: 0 });
      await rig.deploy([]);
      await rig.red.until(async () => (await rig.mq.connections()).length === 0);
    });

    it('on Amlen have a depth through the admin URL', async () => {
      const admin = await startAmlenAdmin();
      try {
        admin.queues.set('Dead letters', 7);
        const rule = rig.rule(10, 'DemoQueue', await rig.queue(), { deadLetter: 'Dead letters' });
        const deploy = (more) =>
          rig.deploy([
            ...rig.servers({ broker: { port: rig.mq.amlenPort, ...more } }),
            ...row(amlenIn(), rule, mqOut()),
          ]);
        await deploy();
        await depthsAre({ 'Dead letters': 'NO_ADMIN_URL' });
        await deploy({ adminUrl: admin.url, adminEndpoint: admin.endpoint });
        await depthsAre({ 'Dead letters': 7 });
        admin.queues.clear();
        await depthsAre({ 'Dead letters': 'QUEUE_NOT_MONITORED' });
      } finally {
        await admin.stop();
      }
    });
  });

  describe('the health route', () => {
    const health = async (query = '') => {
      const response = await operator.call(`health${query}`);
      return { http: response.status, ...(await response.json()) };
    };
    const healthIs = (status) => rig.red.until(async () => (await health()).status === status, status);

    it('follows a rule through a pause and a held message, and quotes no message', async () => {
      const failer = fn('failer', 'throw new Error(String(msg.payload));');
      const rule = rig.rule(1, rig.name, await rig.queue(), { maxAttempts: 1 });
      await rig.run(row(amlenIn(), rule, failer, mqOut()));
      await healthIs('ok');
      assert.deepEqual(await health(), { http: 200, status: 'ok', rules: { running: 1 }, problems: [] });
      await operator.do('pause', { rule: 'rule' });
      assert.deepEqual([(await health()).http, (await health()).status], [200, 'warning']);
      await operator.do('resume', { rule: 'rule' });

      await rig.publish(rig.name, ['card 4111']);
      await operator.figures('rule', ({ reason }) => reason?.includes('card 4111'));
      const { http, problems } = await health();
      assert.deepEqual(
        [http, ...problems.map(({ name, state, code }) => [name, state, code])],
        [503, [rule.name, 'held', 'MESSAGE_HELD']],
      );
      assert.doesNotMatch(JSON.stringify(problems), /card 4111/);
      assert.deepEqual([(await health('?live')).http, (await health('?live')).status], [200, 'failing']);
      assert.equal((await fetch(`${rig.red.url}/amlen-mq/health`, { method: 'HEAD' })).status, 503);
    });

    it('fails for an out-node that no rule uses, unless it is asked about one rule', async () => {
      const [down] = rig.servers({ broker: { id: 'down', port: await freePort() } });
      const rule = rig.rule(1, rig.name, await rig.queue());
      const lone = amlenOut({ id: 'lone', broker: 'down', kind: 'topic', destination: 'web' });
      await rig.run([down, lone, ...row(amlenIn(), rule, mqOut())]);
      await healthIs('failing');
      const [{ kind, id, code }] = (await health()).problems;
      assert.deepEqual([kind, id, code], ['out-node', 'lone', 'BROKER_UNREACHABLE']);
      assert.equal((await health(`?rule=${rule.name}`)).http, 200);
    });

    it('fails for an mq-request whose queue is missing, and for an invalid mq-get', async () => {
      await rig.red.deploy([
        ...rig.servers(),
        { id: 'ask', type: 'mq-request', connection: 'qm', destination: 'Q', replyQueue: 'MISSING' },
        { id: 'look', type: 'mq-get', connection: 'qm', mode: 'browse' },
      ]);
      await rig.red.status('ask', 'waiting MQRC_UNKNOWN_OBJECT_NAME');
      const { http, problems } = await health();
      assert.deepEqual([http, ...problems.map(({ id }) => id).sort()], [503, 'ask', 'look']);
    });
  });

  describe('a pause', () => {
    const pause = async (rule) => {
      await operator.do('pause', { rule });
      await rig.red.status('rule', /^paused/);
    };

    it("keeps an Amlen topic's backlog through a deploy and a restart", async () => {
      const queue = await rig.queue();
      const flow = row(amlenIn(), rig.rule(1, rig.name, queue), mqOut());
      await rig.run(flow);
      await pause(`${rig.name}-rule`);
      await rig.red.logged(/An anonymous user \(Node-RED has no login\) paused rule "t\d+-rule"/);
      await rig.publish(rig.name, numbered(30));
      await rig.deploy(flow);
      await rig.red.halt();
      await rig.red.start();
      await rig.red.running('in');
      await rig.publish(rig.name, numbered(30, 30));
      await operator.figures('rule', { state: 'paused', committed: 0, inFlight: 0 });
      assert.equal(await rig.mq.depth(queue), 0);
      await operator.do('resume', { rule: 'rule' });
      await rig.assertExactly(rig.name, queue, numbered(60));
    });

    it('leaves the backlog of an MQ queue and of an MQ topic with MQ, shows it, and stops no other rule', async () => {
      const [queue, other] = [await rig.queue(), await rig.queue('OTHER')];
      const arrived = await Promise.all(
        ['queue', 'topic', 'other'].map((n) => rig.listen(`${rig.name}/${n}`)),
      );
      const wires = [['out']];
      await rig.run([
        mqIn({ wires: [['rule', 'topic', 'other']] }),
        rig.rule(3, queue, `${rig.name}/queue`, { wires }),
        rig.rule(4, `from/${rig.name}`, `${rig.name}/topic`, { id: 'topic', wires }),
        rig.rule(3, other, `${rig.name}/other`, { id: 'other', wires }),
        amlenOut(),
      ]);
      await operator.do('pause', { rule: 'topic' });
      await pause('rule');
      await rig.put(queue, numbered(20));
      await rig.mq.publish(`from/${rig.name}`, [{ data: 'news' }]);
      await rig.put(other, ['unhindered']);
      assert.deepEqual(await arrived[2].texts(1), ['unhindered']);
      await operator.figures('rule', { state: 'paused', backlog: 20, inFlight: 0 });
      await operator.figures('topic', { state: 'paused', backlog: 1, committed: 0 });
      for (const rule of ['rule', 'topic']) await operator.do('resume', { rule });
      assert.deepEqual(await arrived[0].texts(20), numbered(20));
      assert.deepEqual(await arrived[1].texts(1), ['news']);
    });

    it('in mid-stream loses, repeats and reorders nothing', async () => {
      const [queue, arrived] = [await rig.queue(), await rig.listen(rig.name)];
      await rig.put(queue, numbered(2000));
      await rig.run(row(mqIn(), rig.rule(3, queue, rig.name), amlenOut()));
      for (const count of [1, 250, 500, 1000, 1500]) {
        await arrived.texts(count);
        await operator.do('pause', { rule: 'rule' });
        await operator.figures('rule', { inFlight: 0 });
        await operator.do('resume', { rule: 'rule' });
      }
      await rig.put(queue, ['marker']);
      assert.deepEqual(await arrived.texts(2001), [...numbered(2000), 'marker']);
    });

    it('is for what reads, and ends with its node', async () => {
      const reader = amlenIn({ kind: 'topic', source: rig.name });
      const flow = row(reader, rig.rule(1, rig.name, await rig.queue()), mqOut());
      await rig.run(flow);
      await operator.refused('pause', { rule: 'rule' }, 409, 'NOTHING_TO_PAUSE');
      await operator.refused('pause', { rule: 'nobody' }, 404, 'NO_SUCH_RULE');
      await operator.refused('pause', { rule: 5 }, 400, 'MISSING_ARGUMENT');
      await operator.do('pause', { rule: 'in' });
      await operator.figures('in', { kind: 'in-node', state: 'paused' });
      await rig.deploy([]);
      await rig.red.until(async () => (await operator.do('figures')).rules.length === 0);
      await rig.run(flow);
    });
  });

  const SOURCES = {
    'an MQ queue': async () => {
      const [queue, aside] = [await rig.queue(), await rig.queue('ASIDE')];
      const arrived = await rig.listen(rig.name);
      return {
        nodes: [mqIn(), rig.rule(3, queue, rig.name, { maxAttempts: 1 }), amlenOut()],
        send: (texts) => rig.put(queue, texts),
        arrived: (count) => arrived.texts(count),
        aside: { name: aside, texts: (count) => rig.texts(aside, count) },
        logged:
          /discarded the message "ID:[0-9a-f]{48}" from "T\d+\.Q" \(4 bytes, SHA-256 \w{64}\) that held/i,
      };
    },
    'an MQTT topic': async () => {
      const queue = await rig.queue();
      return {
        nodes: [amlenIn(), rig.rule(1, rig.name, queue, { maxAttempts: 1 }), mqOut()],
        send: (texts) => rig.publish(rig.name, texts),
        arrived: (count) => rig.texts(queue, count),
        aside: { name: `aside/${rig.name}`, ...(await rig.listen(`aside/${rig.name}`)) },
        logged: /discarded the message from "t\d+" \(no message id, 4 bytes, SHA-256 \w{64}\) that held/,
      };
    },
  };

  it('refuses to download a message whose body was left at the broker, and discards it [long]', async () => {
    const queue = await rig.queue();
    await rig.run(row(amlenIn(), rig.rule(1, rig.name, queue), mqOut()));
    await rig.publish(rig.name, [Buffer.alloc(105 * 2 ** 20), 'next']);
    const key = await operator.heldKey('rule');
    await operator.refused(`held/data?key=${key}`, undefined, 409, 'BODY_NOT_READ');
    await operator.do('held/discard', { key });
    await rig.red.logged(/discarded the message .*1101\d{5} bytes, not read/);
    assert.deepEqual(await rig.texts(queue, 1), ['next']);
  });

  for (const [kind, makeSource] of Object.entries(SOURCES)) {
    describe(`the message that holds it, from ${kind},`, () => {
      let source;
      const hold = async (func, texts) => {
        source = await makeSource();
        const [reader, rule, writer] = source.nodes;
        await rig.run(row(reader, rule, fn('failer', func), writer));
        await source.send(texts);
        return operator.heldKey('rule');
      };
      const previewOf = async (key) => (await operator.do(`held?key=${key}`)).preview.text;

      it('is shown, downloaded, discarded or moved, and a second action misses the next one', async () => {
        const first = await hold(FAIL_BAD, ['bad1', 'bad2']);
        assert.equal(await previewOf(first), 'bad1');
        assert.equal(await (await operator.call(`held/data?key=${first}`)).text(), 'bad1');
        const twice = await Promise.all([1, 2].map(() => operator.call('held/discard', { key: first })));
        assert.deepEqual(twice.map(({ status }) => status).sort(), [200, 409]);

        const key = await operator.heldKey('rule', first);
        for (const action of ['discard', 'retry', 'move'])
          await operator.refused(`held/${action}`, { key: first, target: 'X' }, 409, 'NOT_HELD');
        const { reason } = await operator.refused('held/move', { key, target: 'NO/#' }, 409);
        assert.match(reason, /NO\/#|wildcard/);
        assert.equal(await previewOf(key), 'bad2');
        await operator.do('held/move', { key, target: source.aside.name });
        assert.match((await source.aside.texts(1))[0], /bad2$/);

        await rig.red.logged(source.logged);
        await operator.figures('rule', { state: 'running', discarded: 1, deadLettered: 1 });
        await rig.red.deploy([], 'reload');
        await source.send(['good']);
        assert.deepEqual(await source.arrived(1), ['good']);
        await operator.figures('rule', { state: 'running', committed: 1 });
      });

      it('is retried', async () => {
        const failOnce =
          "if (context.get('failed')) return msg; context.set('failed', true); throw 'not yet';";
        const retried = await operator.do('held/retry', { key: await hold(failOnce, ['one']) });
        assert.deepEqual(retried, { outcome: 'delivered' });
        await source.send(['two']);
        assert.deepEqual(await source.arrived(2), ['one', 'two']);
        await rig.red.logged(/retried the message/);
      });

      it('keeps its age while it is held, and a retry says that it is held again', async () => {
        const first = await hold(FAIL_BAD, ['bad1']);
        // An MQ source has given it back and read it again several times by then.
        await operator.figures('rule', ({ oldestAge }) => oldestAge > 600);
        const { outcome, key } = await operator.do('held/retry', { key: first });
        assert.deepEqual([outcome, key], ['held', await operator.heldKey('rule', first)]);
      });

      it('is discarded during a pause, which then lets nothing through', async () => {
        const key = await hold(FAIL_BAD, ['bad1']);
        await operator.do('pause', { rule: 'rule' });
        await source.send(['good']);
        await operator.do('held/discard', { key });
        await operator.figures('rule', { state: 'paused', discarded: 1, committed: 0, inFlight: 0 });
        await operator.do('resume', { rule: 'rule' });
        assert.deepEqual(await source.arrived(1), ['good']);
      });
    });
  }

  it('says that a move is not confirmed if its connection closes', async () => {
    const [broker] = rig.servers({ broker: { port: rig.mq.amlenPort } });
    const rule = rig.rule(1, rig.name, await rig.queue(), { maxAttempts: 1 });
    await rig.run([broker, ...row(amlenIn(), rule, fn('failer', FAIL_BAD), mqOut())]);
    const publisher = await rig.client({ port: rig.mq.amlenPort, protocolVersion: 4 });
    await publisher.publishAsync(rig.name, 'bad', { qos: 1 });
    const key = await operator.heldKey('rule');
    // The sandbox refuses this topic by closing the connection.
    await operator.refused('held/move', { key, target: '$SYS/aside' }, 409, 'MOVE_NOT_CONFIRMED');
    await operator.do('held/discard', { key });
  });

  it("discards nothing when MQ's tools have just taken the held message", async () => {
    const { nodes, send, arrived } = await SOURCES['an MQ queue']();
    const [reader, rule, writer] = nodes;
    await rig.run(row(reader, rule, fn('failer', FAIL_BAD), writer));
    await send(['bad']);
    const key = await operator.heldKey('rule');
    const hang = await rig.mq.inject({ verb: 'MQGET', action: 'hang', object: rule.source });
    await rig.red.until(() => hang.hits());
    assert.equal((await rig.mq.take(rule.source, 1)).length, 1);
    await send(['innocent']);
    // Of two orders, the one that is not waiting for the source is refused at once.
    const orders = [1, 2].map(() =>
      operator
        .refused('held/discard', { key }, 409)
        .then(({ code }) => assert.ok(['NOT_HELD', 'COMMAND_IN_PROGRESS'].includes(code), code)),
    );
    await Promise.race(orders);
    await hang.remove();
    await Promise.all(orders);
    assert.deepEqual(await arrived(1), ['innocent']);
  });
});
