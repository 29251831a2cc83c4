const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { openSession } = require('../../../dist/lib/connectors/amlen/session');
const { XaSession, xidText } = require('../../../dist/lib/connectors/amlen/xa');
const { targetOf } = require('../../connectors/mqtt/support');
const { startNodeRed } = require('../../support/node-red');
const { startMosquitto } = require('../../support/mosquitto');
const { useRig, amlenIn, mqOut, row } = require('../rig');
const { openPath, removeFlow, statesOf } = require('./paths');

const MARKER = 'M';
const STATE = 'S';
const ATTACHMENT = 'A';
/** The format id of another client's XA branch. */
const OTHERS_FORMAT = 7;

describe('exactly once, in doubt [long]', () => {
  const rig = useRig();
  let way;

  const fileOf = (name) => path.join(rig.red.userDir, name);
  const doubts = async () => (await rig.operator.do('figures')).inDoubt;
  const metrics = async () => (await rig.operator.call('metrics')).text();
  const settled = () => rig.red.until(async () => (await doubts()).length === 0, 'no doubt');

  function records() {
    const file = fileOf('amlen-mq-resolutions.jsonl');
    const lines = fs.existsSync(file) ? fs.readFileSync(file, 'utf8').trimEnd().split('\n') : [];
    return lines.map((line) => JSON.parse(line)).filter(({ state }) => state.queue === way.stateQueue);
  }

  /** Waits until the only doubt passes a test, or has that code. */
  function doubt(wanted = () => true) {
    const passes = typeof wanted === 'string' ? ({ code }) => code === wanted : wanted;
    let all;
    return rig.red.until(
      async () => (all = await doubts()).length === 1 && passes(all[0]) && all[0],
      () => `the doubt ${wanted}, not ${JSON.stringify(all)}`,
    );
  }

  /** Waits until the rule has stopped with that code. */
  async function stopped(code, cure) {
    const status = await rig.red.status('in', `waiting ${code}`);
    assert.match(status.cure, cure);
  }

  /** Resolves the doubt that has that code, and checks its record. */
  async function resolve(code, assume) {
    const { key, since } = await doubt(code);
    const findings = await rig.operator.do('in-doubt/resolve', { key, since, assume });
    const [record, ...others] = records();
    assert.deepEqual(others, []);
    assert.deepEqual(
      [record.code, record.assume, record.state.key, record.messages.length, record.branches],
      [code, assume ?? 'undelivered', key, findings.removed, findings.branches],
    );
    await rig.red.logged(new RegExp(`An anonymous user .* resolved the work in doubt .*${code}`));
    return { ...findings, record };
  }

  /** Runs a path until it has delivered `a`. */
  async function begin(name, reader) {
    way = await openPath(rig, name);
    await rig.run(way.flow([], reader));
    await way.source.send(['a']);
    await way.arrived(1);
    await rig.operator.figures('in', { committed: 1 });
    await quiet();
  }

  /** Waits until no branch or outbox is left. */
  function quiet() {
    const isQuiet = async () =>
      (await rig.mq.amlenBranches()).every(({ formatId }) => formatId === OTHERS_FORMAT) &&
      (await rig.mq.browse(way.stateQueue)).some((message) =>
        /^amlen-mq state(?!.*"outbox":{"tag")/s.test(message.data),
      );
    return rig.red.until(isQuiet, 'the last transaction to end');
  }

  /** Cuts MQ off at the commit of `b`, which happens or not, until `rig.mq.clearFaults`. */
  async function interrupt(isCommitted) {
    await rig.mq.inject({ verb: 'MQCONNX', reason: 2059 });
    await rig.mq.inject({ verb: 'MQCMIT', action: isCommitted ? 'lose-reply' : 'drop', times: 1 });
    await way.source.send(['b']);
    return doubt();
  }

  /** Replaces each message of that kind on the state queue by what `change` gives. */
  async function tamper(kind, change) {
    const messages = await rig.mq.take(way.stateQueue);
    const isOfKind = ({ md }) => md.MsgId.toString('latin1', 0, 1) === kind;
    assert.ok(messages.some(isOfKind));
    await rig.mq.put(
      way.stateQueue,
      messages.flatMap((message) => (isOfKind(message) ? change(message) : message)),
    );
    return messages;
  }

  const replacing = (from, to) => (message) => ({
    ...message,
    data: Buffer.from(String(message.data).replace(from, to)),
  });

  /** Stops the flow while `action` runs. */
  async function whileDisabled(action, reader) {
    await rig.red.deploy(way.flow([], { ...reader, d: true }));
    await rig.red.until(async () => (await rig.mq.connections()).length === 0, 'MQ to be left');
    const result = await action();
    await rig.red.deploy(way.flow([], reader));
    return result;
  }

  /** So that one failure does not fail the tests after it. */
  async function startAfresh() {
    await rig.stop();
    await rig.start();
  }

  afterEach('leaves no doubt, state or branch once the flow is deleted', async function () {
    await rig.mq.clearFaults();
    await rig.mq.restrict();
    if (this.currentTest.state === 'failed') return startAfresh();
    await removeFlow(rig);
    assert.deepEqual(await doubts(), []);
    assert.deepEqual(await rig.mq.amlenBranches(), []);
    assert.equal(await rig.mq.depth(way.stateQueue), 0);
  });

  describe('the guarantee', () => {
    it('is in the status, the figures and the metrics, with why it is the lesser', async () => {
      way = await openPath(rig, 'MQ to MQ');
      const flow = row(way.inNode({ delivery: 'auto' }), way.outNode());
      await rig.run(flow);
      const lesser = await rig.red.status('in', /^running \(sandbox\) · at least once$/);
      const { delivery, whyAtLeastOnce } = await rig.operator.figures('in');
      assert.deepEqual([delivery, whyAtLeastOnce.code], ['at-least-once', 'NO_STATE_QUEUE']);
      assert.deepEqual([lesser.delivery, lesser.whyAtLeastOnce], [delivery, whyAtLeastOnce]);
      assert.match(await metrics(), /rule_delivery{.*delivery="at-least-once",code="NO_STATE_QUEUE"} 1/);

      await rig.run([...way.servers, ...flow], 'nodes');
      const status = await rig.red.status('in', /^running \(sandbox\) · exactly once$/);
      assert.deepEqual([status.delivery, status.whyAtLeastOnce], ['exactly-once', undefined]);
      assert.match(await metrics(), /rule_delivery{.*delivery="exactly-once",code=""} 1/);
    });

    it('says why a rule gave some messages the lesser one', async () => {
      way = await openPath(rig, 'MQTT 5 to MQ');
      const rule = rig.rule(1, way.source.name, way.destination.name);
      await rig.run([...way.servers, ...row(amlenIn(), rule, mqOut())]);
      await rig.red.status('rule', /^running \(sandbox\) · exactly once$/);
      await way.source.send(['a', 'b'], { qos: 1 });
      const figures = await rig.operator.figures('rule', { atLeastOnce: 2, delivery: 'exactly-once' });
      const status = await rig.red.status('rule', /2 at-least-once · exactly once only at QoS 2$/);
      assert.equal(figures.whyAtLeastOnce.code, 'CAME_BELOW_QOS_2');
      assert.deepEqual(status.whyAtLeastOnce, figures.whyAtLeastOnce);
      await rig.red.logged(/\[CAME_BELOW_QOS_2\]/);
      assert.match(await metrics(), /rule_at_least_once_total{.*} 2\n/);
      assert.equal(rig.red.statuses('in').at(-1).delivery, undefined);
    });

    it('does not cover saved messages, which are counted', async () => {
      way = await openPath(rig, 'MQTT 5 to MQ');
      await rig.run([...way.flow(), mqOut({ id: 'refuser', kind: 'queue' })]);
      rig.red.inject('refuser', ...['a', 'b'].map((payload) => ({ topic: way.source.name, payload })));
      const [{ key }] = await rig.operator.listed(2);
      await rig.operator.do('saved/send', { key, to: 'in' });
      const { whyAtLeastOnce } = await rig.operator.figures('in', { atLeastOnce: 2, committed: 2 });
      assert.equal(whyAtLeastOnce.code, 'SENT_FROM_SAVED');
      await rig.red.status('in', /2 at-least-once · exactly once except for saved messages$/);
      await rig.red.logged(/\[SENT_FROM_SAVED\]/);
    });

    it('counts the messages that lack the idempotency key, and names it once', async () => {
      await begin('MQTT 5 to MQ', { idempotencyKey: 'payload.orderID' });
      await way.source.send(['{"orderID":1}', '{"orderId":2}'], { qos: 1 });
      const { whyAtLeastOnce } = await rig.operator.figures('in', {
        committed: 3,
        keyless: 2,
        atLeastOnce: 1,
      });
      assert.match(whyAtLeastOnce.cure, /"payload.orderID"/);
      await rig.red.status('in', /2 keyless/);
      await rig.red.logged(/1 message .*"payload.orderID".*\[IDEMPOTENCY_KEY_MISSING\]/);
      assert.match(await metrics(), /rule_keyless_total{.*} 2\n/);
    });

    it('is not lost in a deploy without a warning, unless that was chosen', async () => {
      way = await openPath(rig, 'MQ to MQ');
      const run = async (reader, shown) => {
        rig.red.forget();
        await rig.run(way.flow([], { delivery: 'auto', ...reader }));
        await rig.red.status('in', shown);
      };
      await run({}, /exactly once$/);
      await run({ delivery: 'at-least-once', concurrency: 2 }, /at least once$/);
      await rig.red.logged(/gives up order and lets/);
      await rig.red.logged(/is now at least once/, 0);
      await run({}, /exactly once$/);
      await run({ concurrency: 2 }, /at least once$/);
      await rig.red.logged(/\[warn\].*is now at least once.*\[CONCURRENT_READS\]/);
      await rig.red.logged(/gives up order and exactly once/);
    });

    it('lists a copy of each dead letter over MQTT 5, and says that it was published', async () => {
      way = await openPath(rig, 'MQTT 5 to MQ');
      const flow = way.flow([], { deadLetter: way.source.dead });
      await way.destination.define(way.destination.name, 'MAXMSGL(1)');
      await rig.run(flow);
      await way.source.send(['too long']);
      const [{ cause }] = await rig.operator.listed(1);
      assert.match(cause, /were published and may have been handled already/);
      await rig.red.until(async () => (await way.source.deadTexts()).length === 1, 'the dead letter');
    });

    it('names a broker without QoS 2', async () => {
      const broker = await startMosquitto({ config: 'max_qos 1' });
      try {
        way = await openPath(rig, 'MQ to MQTT 5');
        way.servers[0].port = broker.port;
        await rig.run(way.flow([], { delivery: 'auto' }));
        await way.source.send(['a']);
        const { whyAtLeastOnce } = await rig.operator.figures('in', { atLeastOnce: 1 });
        assert.equal(whyAtLeastOnce.code, 'SENT_BELOW_QOS_2');
        await removeFlow(rig);
      } finally {
        await broker.stop();
      }
    });

    it('comes with a count of duplicates', async () => {
      await begin('MQTT 5 to MQ', { idempotencyKey: 'payload' });
      await way.source.send(['a', 'b'], { qos: 1 });
      await rig.operator.figures('in', { duplicate: 1, atLeastOnce: 0 });
      assert.match(await metrics(), /rule_duplicate_total{.*} 1\n/);
      await way.assertExactly(['a', 'b']);
    });
  });

  describe('a full destination', () => {
    it('says that the outputs of one message need room at once', async () => {
      way = await openPath(rig, 'MQ to MQ');
      const { name, define } = way.destination;
      await define(name, 'MAXDEPTH(10)');
      await rig.run(way.flow([{ id: 'split', type: 'split', splt: ',' }]));
      await way.source.send([[...'abcdefghijkl'].join()]);
      await stopped('MQRC_Q_FULL', /12 outputs.* room at once/);
      await rig.mq.mqsc(`ALTER QLOCAL(${name}) MAXDEPTH(12)`);
      assert.deepEqual(await way.arrived(12), [...'abcdefghijkl']);
    });
  });

  describe('a state queue', () => {
    /** The rule waits with `b`, and gets going after `cure`. */
    async function assertWaits(code, words, cure, before = ['a']) {
      await stopped(code, words);
      assert.deepEqual(await way.destination.texts(), before);
      await cure();
      await way.assertExactly([...before, 'b']);
      await settled();
    }

    it('that is missing stops the rule until it is defined', async () => {
      way = await openPath(rig, 'MQ to MQ');
      way.stateQueue = way.servers[1].stateQueue = `${way.stateQueue}.LATER`;
      await way.source.send(['b']);
      await rig.deploy(way.flow());
      const define = async () => {
        assert.deepEqual(await doubts(), []);
        assert.ok(rig.red.statuses('in').every(({ state }) => state !== 'running'));
        await rig.mq.mqsc(`DEFINE QLOCAL(${way.stateQueue})`);
      };
      await assertWaits('STATE_QUEUE_MISSING', /DEFINE QLOCAL/, define, []);
    });

    for (const name of ['native to MQ', 'MQ to MQTT 5']) {
      it(`that is full stops a rule from ${name} until it has room`, async () => {
        await begin(name);
        const limit = (depth) => rig.mq.mqsc(`ALTER QLOCAL(${way.stateQueue}) MAXDEPTH(${depth})`);
        await limit(1);
        await way.source.send(['b']);
        await assertWaits('STATE_QUEUE_FULL', /MAXDEPTH/, () => limit(100));
      });
    }

    it('without rights stops the rule until they are granted', async () => {
      await begin('MQTT 5 to MQ');
      await whileDisabled(async () => {
        await rig.mq.restrict({ deny: [{ authority: 'put', object: way.stateQueue }] });
        await way.source.send(['b']);
      });
      await assertWaits('MQRC_NOT_AUTHORIZED', /get, put and browse/, () => rig.mq.restrict());
    });

    for (const name of ['MQTT 5 to MQ', 'MQ to MQTT 5']) {
      it(`that is cleared under a rule from ${name} stops it until it is resolved`, async () => {
        await begin(name);
        await rig.mq.take(way.stateQueue);
        await way.source.send(['b']);
        await assertWaits('STATE_MISSING', /In doubt/, async () => {
          const { removed, saved } = await resolve('STATE_MISSING');
          assert.deepEqual([removed, saved], [0, 0]);
        });
        const [, afterwards] = rig.red.log.split('was resolved by an operator');
        assert.doesNotMatch(afterwards, /STATE_CHANGED/);
        if (way.from !== 'MQ') assert.match(afterwards, /STATE_RENEWED/);
      });
    }
  });

  describe('a state', () => {
    async function assertStops(code, cure, mend) {
      await way.source.send(['b']);
      await stopped(code, cure);
      assert.equal((await doubt(code)).isOutage, false);
      assert.deepEqual(await way.destination.texts(), ['a']);
      await mend();
      await way.assertExactly(['a', 'b']);
      await settled();
    }

    it('that is moved while Node-RED is stopped can be put back', async () => {
      await begin('MQ to native');
      await rig.red.halt();
      const messages = await rig.mq.take(way.stateQueue);
      await rig.red.start();
      await assertStops('STATE_MISSING', /put them back/, () => rig.mq.put(way.stateQueue, messages));
      assert.deepEqual(records(), []);
    });

    it('that is cleared while Node-RED is stopped can be resolved', async () => {
      await begin('native to MQ');
      await rig.red.halt('SIGKILL');
      await rig.mq.take(way.stateQueue);
      await rig.red.start();
      await assertStops('STATE_MISSING', /In doubt/, () => resolve('STATE_MISSING'));
    });

    for (const [flaw, code, kind, change] of [
      ['has a changed body', 'STATE_DAMAGED', STATE, replacing('holder', 'HOLDER')],
      ['has lost its marker', 'STATE_DAMAGED', MARKER, () => []],
      ['has lost an attachment', 'STATE_DAMAGED', ATTACHMENT, () => []],
      ['is from a later version', 'STATE_TOO_NEW', STATE, replacing('state 1', 'state 2')],
      ['is removed, and so seems locked', 'STATE_LOCKED', STATE, () => []],
    ]) {
      it(`stops the rule until it is resolved, if it ${flaw}`, async () => {
        const reader = { idempotencyKey: 'payload' };
        await begin(kind === MARKER ? 'MQ to MQ 2' : 'MQ to MQ', reader);
        const left = await whileDisabled(async () => {
          await tamper(kind, change);
          return rig.mq.browse(way.stateQueue);
        }, reader);
        await assertStops(code, /In doubt/, async () => {
          const { record } = await resolve(code);
          assert.deepEqual(
            record.messages.map(({ data }) => data),
            left.map(({ data }) => data.toString('base64')),
          );
        });
      });
    }

    it('that another connection has locked is waited for', async () => {
      await begin('MQTT 5 to MQ');
      const flow = way.flow();
      await rig.red.deploy(way.flow([], { d: true }));
      // Another Node-RED with this flow stalls in its takeover, and so holds the state.
      const stall = await rig.mq.inject({ verb: 'MQCMIT', action: 'hang', times: 1 });
      const other = await startNodeRed({ flow });
      try {
        await rig.red.until(async () => (await stall.hits()) === 1, 'the takeover');
        await rig.red.deploy(flow);
        await assertStops('STATE_LOCKED', /HBINT/, () => other.stop().then(() => stall.remove()));
      } finally {
        await other.stop();
      }
      assert.deepEqual(records(), []);
    });

    for (const [name, isDeleted] of [
      ['MQ to MQTT 5', false],
      ['MQ to MQ 2', true],
    ]) {
      it(`from ${name} that is resolved while locked gives its outbox once it is free`, async () => {
        await begin(name);
        await interrupt(true);
        // To the rule, a state that is taken and put back is one that was locked meanwhile.
        const hidden = (await tamper(STATE, () => [])).filter(
          ({ md }) => md.MsgId[0] === STATE.charCodeAt(0),
        );
        await rig.mq.clearFaults();
        const { saved, isLocked } = await resolve('STATE_LOCKED');
        assert.deepEqual([saved, isLocked], [0, true]);
        await way.source.send(['c']);
        assert.deepEqual(await way.arrived(2), ['a', 'c']);
        if (isDeleted) await rig.red.deploy(way.servers);
        await rig.red.halt();
        await rig.red.start();

        await rig.mq.put(way.stateQueue, hidden);
        const [{ key }] = await rig.operator.listed(1);
        const { messages } = await rig.operator.do(`saved?key=${key}`);
        assert.deepEqual(
          messages.map(({ preview }) => preview.text),
          ['b'],
        );
        await rig.operator.do('saved/discard', { key, count: 1 });
      });
    }

    it('that has lost only its marker still gives its outbox', async () => {
      await begin('MQ to MQTT 5');
      await interrupt(true);
      await tamper(MARKER, () => []);
      await rig.mq.clearFaults();
      const { saved, wasWhole } = await resolve('STATE_DAMAGED');
      assert.deepEqual([saved, wasWhole], [1, true]);
      const [{ key }] = await rig.operator.listed(1);
      await rig.red.running('in');
      await rig.operator.do('saved/send', { key, to: 'out' });
      await rig.operator.listed(0);
      await way.assertExactly(['a', 'b']);
    });

    it('that has lost only its marker still decides its branch', async () => {
      await begin('native to MQ');
      await interrupt(true);
      await tamper(MARKER, () => []);
      await rig.mq.clearFaults();
      const { branches } = await resolve('STATE_DAMAGED', 'undelivered');
      assert.deepEqual(branches, [{ xid: branches[0].xid, decision: 'commit', isAssumed: false }]);
      await way.assertExactly(['a', 'b']);
    });
  });

  describe('a prepared branch', () => {
    for (const [name, assume, isCommitted, decision, expected] of [
      ['native to MQ', 'undelivered', false, 'roll-back', ['a', 'b']],
      ['native to MQ', 'undelivered', true, 'roll-back', ['a', 'b', 'b']],
      ['native to MQ', 'delivered', true, 'commit', ['a', 'b']],
      ['MQ to native', 'undelivered', true, 'commit', ['a', 'b']],
      ['MQ to native', 'undelivered', false, 'commit', ['a', 'b', 'b']],
      ['MQ to native', 'delivered', false, 'roll-back', ['a', 'b']],
    ]) {
      const what = `from ${name}, which MQ ${isCommitted ? 'committed' : 'backed out'}`;
      it(`${what}, is taken as ${assume} once its queue is cleared`, async () => {
        await begin(name);
        await interrupt(isCommitted);
        await rig.mq.take(way.stateQueue);
        await rig.mq.clearFaults();
        await stopped('STATE_MISSING', /In doubt/);
        const [xid] = await rig.mq.amlenBranches();
        const { branches } = await resolve('STATE_MISSING', assume);
        assert.deepEqual(branches, [{ xid: xidText(xid), decision, isAssumed: true }]);
        await way.assertExactly(expected);
      });
    }

    for (const [name, isCommitted, decided, expected] of [
      ['native to MQ', true, 'rollback', ['a', 'b', 'b']],
      ['MQ to native', false, 'commit', ['a', 'b', 'b']],
    ]) {
      it(`from ${name} stops the rule if Amlen's administrator decided it the other way`, async () => {
        await begin(name);
        await interrupt(isCommitted);
        const [xid] = await rig.mq.amlenBranches();
        await rig.mq.decideAmlenBranch(xid, decided);
        await rig.mq.clearFaults();
        await stopped('BRANCH_DECIDED', /both ends/);
        assert.deepEqual(await way.arrived(2), ['a', 'b']);
        await resolve('BRANCH_DECIDED');
        await way.assertExactly(expected);
      });
    }

    it('of another client is left as it is', async () => {
      const options = { clientId: 'other', mode: 'transacted', signal: new AbortController().signal };
      const session = await openSession(targetOf(rig.mq.amlenPort), options, async (opened) => opened);
      const xa = new XaSession(session);
      try {
        await begin('MQ to native');
        await interrupt(true);
        // It differs from the rule's own only in its format.
        const [own] = await rig.mq.amlenBranches();
        const others = { ...own, formatId: OTHERS_FORMAT };
        await xa.start(others);
        await xa.end();
        await xa.prepare(others);
        await rig.mq.take(way.stateQueue);
        await rig.mq.clearFaults();
        assert.equal((await resolve('STATE_MISSING')).branches.length, 1);
        await way.assertExactly(['a', 'b']);
        await removeFlow(rig);
        assert.equal(await xa.rollBack(others), 'done');
      } finally {
        await session.connection.close();
      }
    });
  });

  describe('an outage', () => {
    for (const name of ['native to MQ', 'MQTT 5 to MQ', 'MQ to MQTT 5']) {
      it(`from ${name} is listed, and ends by itself`, async () => {
        await begin(name);
        const { key, since, ...listed } = await interrupt(true);
        const { id, rule, stateQueue, count, isGone, isOutage, queueManager } = listed;
        assert.deepEqual(
          { id, rule, stateQueue, count, isGone, isOutage },
          {
            id: 'in',
            rule: way.source.name,
            stateQueue: way.stateQueue,
            count: 1,
            isGone: false,
            isOutage: true,
          },
        );
        assert.match(queueManager, new RegExp(String(rig.mq.mqPort)));
        assert.match(
          await metrics(),
          /in_doubt 1\n.*in_doubt_age_seconds{.*} [\d.]+\n.*in_doubt_messages{.*} 1\n/s,
        );

        await rig.operator.refused('in-doubt/resolve', { key, assume: 'lost' }, 400, 'INVALID_ARGUMENT');
        await rig.operator.refused('in-doubt/resolve', { key, since: since - 1 }, 409, 'NOT_IN_DOUBT');
        await rig.operator.refused('in-doubt/resolve', { key }, 409, 'MQRC_Q_MGR_NOT_AVAILABLE');
        await rig.mq.clearFaults();
        await settled();
        await rig.operator.refused('in-doubt/resolve', { key }, 409, 'NOT_IN_DOUBT');
        await way.assertExactly(['a', 'b']);
        assert.match(await metrics(), /in_doubt 0\n/);
        assert.deepEqual(records(), []);
      });
    }
  });

  describe('an outbox', () => {
    /** Runs `action` with the rule's broker replaced by one with these options. */
    async function withBroker(options, action) {
      const broker = await startMosquitto(options);
      try {
        way = await openPath(rig, 'MQ to MQTT 5');
        way.servers[0].port = broker.port;
        await rig.run(way.flow());
        await action(broker);
      } finally {
        await broker.stop();
      }
    }

    async function assertSaved(text) {
      const [set] = await rig.operator.listed(1);
      const { messages } = await rig.operator.do(`saved?key=${set.key}`);
      assert.equal(messages[0].preview.text, text);
      assert.equal(await rig.mq.depth(way.source.name), 0);
    }

    it('that the broker keeps refusing is saved when it is resolved', () =>
      withBroker({ acl: 'topic readwrite other' }, async () => {
        await way.source.send(['a']);
        const { code, count, isOutage } = await doubt();
        assert.deepEqual([count, isOutage], [1, false]);
        await stopped(code, /./);
        assert.equal((await resolve(code)).saved, 1);
        await assertSaved('a');
        await rig.red.running('in');
        await removeFlow(rig);
      }));

    it('of a deleted rule, whose broker is gone for good, is saved when it is resolved', () =>
      withBroker({}, async (broker) => {
        await interrupt(true);
        await broker.stop();
        await rig.red.deploy([]);
        await rig.mq.clearFaults();
        const { code } = await doubt(({ isGone, code }) => isGone && !code.startsWith('MQRC'));
        const { saved, skipped } = await resolve(code);
        assert.deepEqual([saved, skipped.length > 0], [1, true]);
        await assertSaved('b');
      }));
  });

  it('forgets a deleted rule whose queue manager is gone for good, also after a restart', async () => {
    await begin('MQ to MQ');
    await interrupt(true);
    await rig.red.deploy([]);
    await rig.red.halt();
    await rig.red.start();
    const { code } = await doubt(({ isGone }) => isGone);
    const { removed, skipped, record } = await resolve(code);
    assert.deepEqual([removed, skipped.length, record.skipped], [0, 1, skipped]);
    assert.deepEqual(statesOf(rig.red), []);
    await rig.mq.take(way.stateQueue);
  });

  describe('amlen-mq-states.json', () => {
    const file = () => fileOf('amlen-mq-states.json');

    async function restartWith(text) {
      await rig.red.halt('SIGKILL');
      fs.writeFileSync(file(), text);
      await rig.mq.clearFaults();
      await rig.red.start();
    }

    it('that is damaged is kept, and the rule goes on from its state queue', async () => {
      await begin('MQ to native');
      await interrupt(true);
      await restartWith('{"version":1,"sta');
      await rig.red.logged(/Cannot read .*amlen-mq-states\.json/);
      await way.assertExactly(['a', 'b']);
      assert.equal(fs.readFileSync(`${file()}.damaged`, 'utf8'), '{"version":1,"sta');
    });

    it('that is damaged, with a cleared queue, does not hide a prepared branch', async () => {
      await begin('MQ to native');
      await interrupt(true);
      await rig.mq.take(way.stateQueue);
      await restartWith('[]');
      await stopped('BRANCH_UNKNOWN', /In doubt/);
      assert.deepEqual(await way.destination.texts(), ['a']);
      await resolve('BRANCH_UNKNOWN');
      await way.assertExactly(['a', 'b']);
    });

    it('that is from a later version stops the rule, and is not overwritten', async () => {
      await begin('MQ to MQ');
      const [own, later] = [fs.readFileSync(file(), 'utf8'), '{"version":2}'];
      await restartWith(later);
      await way.source.send(['b']);
      await stopped('STATE_FILE_TOO_NEW', /Install that version/);
      assert.deepEqual([await way.destination.texts(), fs.readFileSync(file(), 'utf8')], [['a'], later]);
      await restartWith(own);
      await way.assertExactly(['a', 'b']);
    });
  });
});
