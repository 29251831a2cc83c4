const assert = require('node:assert/strict');
const { REASONS } = require('../../dist/lib/connectors/mq/reasons');
const { cureByHand } = require('../../dist/lib/queues/cures');
const { Queues } = require('../../dist/lib/queues/queues');
const { recordOf } = require('../../dist/lib/message/file-form');
const { DRIVERS } = require('../support/drivers');
const { standInEnv, startSandbox } = require('../support/queue-manager');
const { until } = require('../support/wait');
const support = require('./support');

const { CONTEXT, ORIGINALS, deadLetter, deadLetterOfRule, id, targetOf, withRfh2 } = support;
const ALL = { all: true };
const numbered = (count) => Array.from({ length: count }, (_, index) => String(index));
const codesOf = ({ causes }) => Object.fromEntries(causes.map(({ code, count }) => [code, count]));
const countsOf = ({ total, done, left, gone, inDoubt, stopped }) => [
  total,
  done,
  left,
  gone,
  inDoubt,
  stopped?.code,
];
const previewsOf = ({ messages }) => messages.map(({ preview }) => preview);

describe('the queue tools', () => {
  let mq, queues;
  const newQueues = (...attributes) => support.newQueues(mq, ...attributes);
  const textsOn = (queue) => support.textsOn(mq, queue);
  const putTexts = (queue, texts, md) =>
    mq.put(
      queue,
      texts.map((data) => ({ data, md })),
    );
  const keysOn = async (queue) => (await queues.page(queue)).messages.map(({ key }) => key);

  before(async () => {
    Object.assign(process.env, standInEnv());
    mq = await startSandbox({ mqsc: 'DEFINE QLOCAL(OUR.STATE)\nDEFINE QALIAS(SNEAK) TARGET(OUR.STATE)' });
    queues = new Queues(targetOf(mq), () => ['OUR.STATE']);
  });
  afterEach(() => Promise.all([mq.clearFaults(), mq.restrict({})]));
  after(async () => {
    await queues.close();
    const left = await mq.connections();
    await mq.stop();
    assert.deepEqual(left, []);
  });

  describe('listing', () => {
    it('gives queues with their depths, and topic strings', async () => {
      const [queue] = await newQueues("MAXDEPTH(7) DESCR('Orders')");
      await mq.mqsc("DEFINE TOPIC(NEWS) TOPICSTR('news/all')");
      await putTexts(queue, ['a', 'b']);
      const list = await queues.list();
      const named = (name) => list.queues.find((each) => each.name === name);
      assert.deepEqual(named(queue), {
        name: queue,
        type: 'local',
        depth: 2,
        maxDepth: 7,
        description: 'Orders',
      });
      assert.deepEqual(
        [named('OUR.STATE').isState, named('SNEAK').type, list.problem],
        [true, 'alias', undefined],
      );
      const { topics } = await queues.topics();
      assert.deepEqual(
        topics.find(({ name }) => name === 'NEWS'),
        { name: 'NEWS', topicString: 'news/all' },
      );
    });

    it('gives the depths of named queues where PCF is not allowed', async () => {
      const [queue] = await newQueues('');
      await putTexts(queue, ['a']);
      await mq.restrict({ deny: [{ authority: 'put', object: 'SYSTEM.ADMIN.COMMAND.QUEUE' }] });
      const list = await queues.list([queue, 'MISSING']);
      const named = (name) => list.queues.find((each) => each.name === name);
      assert.deepEqual(
        [list.problem.code, named(queue).depth, named('MISSING').problem.code],
        ['MQRC_NOT_AUTHORIZED', 1, 'MQRC_UNKNOWN_OBJECT_NAME'],
      );
    });
  });

  describe('reading', () => {
    it('browses each message once for all pages, and gives an earlier page again', async () => {
      const [queue] = await newQueues('');
      await putTexts(queue, numbered(300));
      const before = (await mq.calls()).MQGET ?? 0;
      const pages = [await queues.page(queue, { limit: 100 })];
      assert.equal((await mq.calls()).MQGET - before, 101);
      while (pages.at(-1).next) pages.push(await queues.page(queue, { limit: 100, from: pages.at(-1).next }));
      assert.deepEqual(pages.flatMap(previewsOf), numbered(300));
      assert.ok((await mq.calls()).MQGET - before <= 302);
      assert.deepEqual([pages.at(-1).examined, pages[0].depth], [300, 300]);
      const again = await queues.page(queue, { limit: 100, from: pages[0].next });
      assert.deepEqual(again.messages, pages[1].messages);
    });

    it('goes on after its connection was lost', async () => {
      const [queue] = await newQueues('');
      await putTexts(queue, numbered(3));
      const { next } = await queues.page(queue, { limit: 2 });
      await mq.dropConnections();
      assert.deepEqual(previewsOf(await queues.page(queue, { from: next })), ['2']);
    });

    it('searches text in its CCSID, properties, ids and reasons, page by page', async () => {
      const [queue] = await newQueues('');
      await mq.put(queue, [...ORIGINALS, deadLetter('ORDERS', 'x')]);
      const found = async (search) =>
        (await queues.page(queue, { search })).messages.map(({ position }) => position);
      assert.deepEqual(await found('GRÖßE 4711'), [1, 2]);
      assert.deepEqual(await found('town=köln'), [2]);
      assert.deepEqual(await found(`ID:${id('same').toString('hex')}`), [4, 5]);
      assert.deepEqual(await found('0x00ff01'), [4]);
      assert.deepEqual(await found('q_full'), [12]);
      const first = await queues.page(queue, { search: '4711', limit: 1 });
      const second = await queues.page(queue, { search: '4711', limit: 1, from: first.next });
      assert.deepEqual([second.messages.map(({ position }) => position), second.next], [[2], undefined]);
    });

    it('decodes a message, and says what it cannot', async () => {
      const [queue, dead] = await newQueues('', '');
      await mq.put(queue, ORIGINALS);
      await mq.put(dead, [await deadLetterOfRule((await mq.browse(queue))[1], queue)]);
      const view = await queues.read(dead, (await keysOn(dead))[0]);
      assert.deepEqual(
        [view.text, view.hex, view.ccsid, view.mqmd.Format, view.mqmd.UserIdentifier],
        ['Größe 4711', 'c7996aa18540f4f7f1f1', 273, 'MQDEAD', 'payroll'],
      );
      assert.deepEqual(view.properties.at(-1), { name: 'n', type: 'int64', value: '9007199254740993' });
      const { reason, text, origin, needsDestination } = view.deadLetter;
      assert.deepEqual(
        [reason, text, origin, needsDestination],
        [2362, 'no good. Mend it.', { kind: 'queue', name: queue, queueManager: 'QM1' }, undefined],
      );
      const keys = await keysOn(queue);
      const [invalid, damaged] = [await queues.read(queue, keys[4]), await queues.read(queue, keys[6])];
      assert.deepEqual(
        [invalid.problem.code, invalid.hex, damaged.problem.code],
        ['TEXT_INVALID', 'ff', 'MQ_HEADER_DAMAGED'],
      );
      await mq.take(queue);
      await assert.rejects(queues.read(queue, keys[0]), { code: 'MESSAGE_GONE' });
    });

    it('cuts long text between characters', async () => {
      const [queue] = await newQueues('');
      await putTexts(queue, ['€'.repeat(100_000)]);
      const { text, isTextCut, isHexCut } = await queues.read(queue, (await keysOn(queue))[0]);
      assert.deepEqual([text, isTextCut, isHexCut], ['€'.repeat(87381), true, true]);
    });

    it('downloads lines that saved messages can be, and fails if one has gone', async () => {
      const [queue] = await newQueues('');
      await mq.put(queue, ORIGINALS.slice(0, 2));
      const download = async (selection) => {
        const lines = [];
        for await (const line of queues.download(queue, selection)) lines.push(recordOf(line).message);
        return lines;
      };
      assert.deepEqual(
        (await download(ALL)).map(({ body }) => String(body.data)),
        ['Größe 4711', 'Größe 4711'],
      );
      const keys = await keysOn(queue);
      await mq.take(queue, 1);
      await assert.rejects(download({ keys }), { code: 'MESSAGE_GONE' });
    });
  });

  it('puts a typed message', async () => {
    const [queue] = await newQueues('');
    const msgId = await queues.put(queue, { text: 'Größe 4711', ccsid: 273, correlationId: 'c' });
    await queues.put(queue, { hex: '00 ff', persistent: false, properties: { a: 'b' } });
    const [{ md, data }, second] = await mq.browse(queue);
    assert.deepEqual(
      [data, md.Format, md.CodedCharSetId, md.CorrelId, md.MsgId.toString('hex')],
      [ORIGINALS[0].data, 'MQSTR', 273, id('c'), msgId],
    );
    assert.deepEqual([second.md.Persistence, second.data.subarray(-2)], [0, Buffer.from([0, 255])]);
    assert.equal((await mq.properties(queue))[1][0].value, 'b');
    for (const bad of [{ hex: 'f' }, { text: 1 }, { correlationId: 'x'.repeat(25) }])
      await assert.rejects(queues.put(queue, bad), { code: 'TEST_MESSAGE_INVALID' });
  });

  describe('a selection', () => {
    it('hits just the messages that were seen, among others with the same descriptor', async () => {
      const [queue, other] = await newQueues('', '');
      const long = 'x'.repeat(5000);
      await putTexts(queue, ['taken', `${long}a`, `${long}b`, 'twin', 'twin', 'twin'], {
        MsgId: id('same'),
        ...CONTEXT,
      });
      const keys = await keysOn(queue);
      await mq.take(queue, 1);
      const outcome = await queues.move(
        queue,
        { keys: [keys[5], keys[2], keys[0], keys[3], keys[2]] },
        other,
      );
      assert.deepEqual(countsOf(outcome), [4, 3, 0, 1, 0, undefined]);
      assert.deepEqual(await textsOn(queue), [`${long}a`, 'twin']);
      assert.deepEqual(await textsOn(other), [`${long}b`, 'twin', 'twin']);
    });

    it('of a whole queue is not discarded if it has more than were seen', async () => {
      const [queue] = await newQueues('');
      await putTexts(queue, numbered(3));
      await assert.rejects(queues.discard(queue, { all: true, atMost: 2 }), { code: 'QUEUE_COUNT_CHANGED' });
      assert.equal((await queues.discard(queue, { all: true, atMost: 3 })).done, 3);
      assert.equal(await mq.depth(queue), 0);
    });
  });

  it('changes no state queue, also through an alias or a DLH, and moves nothing to a model or to itself', async () => {
    const [queue] = await newQueues('');
    await putTexts('OUR.STATE', ['state']);
    await mq.put(queue, [deadLetter('SNEAK', 'x'), deadLetter('AMLEN.MQ.STATE', 'x')]);
    await assert.rejects(queues.discard('SNEAK', ALL), { code: 'QUEUE_IS_STATE' });
    await assert.rejects(queues.put('OUR.STATE', { text: 'x' }), { code: 'QUEUE_IS_STATE' });
    assert.deepEqual(
      (await queues.replay(queue, ALL)).causes.map(({ code }) => code),
      ['QUEUE_IS_STATE', 'QUEUE_IS_STATE'],
    );
    await assert.rejects(queues.move(queue, ALL, queue), { code: 'DESTINATION_IS_SOURCE' });
    await assert.rejects(queues.move(queue, ALL, 'SYSTEM.DEFAULT.MODEL.QUEUE'), { code: 'QUEUE_IS_MODEL' });
    assert.deepEqual([previewsOf(await queues.page('OUR.STATE')), await mq.depth(queue)], [['state'], 2]);
  });

  describe('a replay', () => {
    for (const { driver, label } of DRIVERS) {
      it(`restores every byte and field from each form of dead letter, over ${label}`, async () => {
        const [queue, dead] = await newQueues('', '');
        await mq.put(queue, ORIGINALS);
        const originals = await mq.take(queue);
        const whole = originals.slice(0, -2);
        const forms = [
          [originals, {}],
          [whole, { isBackoutQueue: true }],
          [whole, { refusals: 1 }],
          [whole, { refusals: 2 }],
        ];
        for (const [messages, how] of forms)
          await mq.put(dead, await Promise.all(messages.map((raw) => deadLetterOfRule(raw, queue, how))));
        const own = new Queues(targetOf(mq, { driver }));
        const outcome = await own.replay(dead, ALL).finally(() => own.close());
        assert.deepEqual(
          await mq.browse(queue),
          forms.flatMap(([messages]) => messages),
        );
        assert.deepEqual([outcome.destinations, await mq.depth(dead)], [[{ name: queue, count: 38 }], 0]);
      });
    }

    it('takes off just the latest failure, also where MQ has merged the properties', async () => {
      const [queue, backout, dead] = await newQueues('', '', '');
      await mq.put(queue, [ORIGINALS[1]]);
      await mq.put(backout, [
        await deadLetterOfRule((await mq.take(queue))[0], queue, { isBackoutQueue: true }),
      ]);
      const [once] = await mq.take(backout);
      const reason = `<DeadLetter content='properties'><DestQName>${queue}</DestQName></DeadLetter>`;
      await mq.put(dead, [
        await deadLetterOfRule(once, backout, { refusals: 1 }),
        withRfh2([reason, '<usr><a>b</a></usr>'], 'merged'),
      ]);
      await queues.replay(dead, ALL);
      assert.deepEqual(await mq.browse(backout), [once]);
      const view = await queues.read(queue, (await keysOn(queue))[0]);
      assert.deepEqual([view.text, view.properties], ['merged', [{ name: 'a', type: 'string', value: 'b' }]]);
    });

    it('finds one reason on a message that was moved back with its headers, and failed again', async () => {
      const [queue] = await newQueues('');
      await mq.put(queue, [ORIGINALS[1]]);
      const [original] = await mq.take(queue);
      for (const isBackoutQueue of [true, false]) {
        const first = await deadLetterOfRule(original, queue, { isBackoutQueue });
        const second = await deadLetterOfRule(first, queue, { isBackoutQueue });
        assert.equal(second.data.length, first.data.length);
        assert.deepEqual(second.data.subarray(-original.data.length), original.data);
      }
    });

    it('lets MQ cut again what a rule had reassembled', async () => {
      const [queue, dead] = await newQueues('MAXMSGL(64)', '');
      await mq.put(dead, [{ data: 'x'.repeat(100), md: { GroupId: id('long'), MsgFlags: 6 } }]);
      await mq.put(dead, [await deadLetterOfRule((await mq.take(dead))[0], queue)]);
      await queues.replay(dead, ALL);
      assert.deepEqual(await textsOn(queue), ['x'.repeat(64), 'x'.repeat(36)]);
    });

    it('leaves untouched what cannot go, with its cause, and sends that to a queue that is named', async () => {
      const [queue, small, full, dead, other] = await newQueues('', 'MAXMSGL(4)', 'MAXDEPTH(1)', '', '');
      const member = (MsgSeqNumber) => ({ md: { GroupId: id('g'), MsgSeqNumber, MsgFlags: 8 } });
      await mq.put(dead, [
        deadLetter(queue, 'by MQ', { queueManager: 'QM1' }),
        { data: 'no DLH' },
        deadLetter('NOWHERE', 'unknown'),
        deadLetter(small, 'too long', member(1)),
        deadLetter(small, 'next', member(2)),
        deadLetter(small, 'fits'),
        ...['one', 'two', 'three'].map((text) => deadLetter(full, text)),
        deadLetter('SYSTEM.ADMIN.COMMAND.QUEUE', 'command'),
        withRfh2(
          ['<usr><DeadLetterReason>bad</DeadLetterReason><OriginalTopic>a/b</OriginalTopic></usr>'],
          'broker',
        ),
        { data: 'cut', md: { Format: 'MQDEAD' } },
      ]);
      const before = await mq.browse(dead);
      const fromBroker = (await queues.page(dead, { search: 'a/b' })).messages[0].deadLetter;
      assert.deepEqual([fromBroker.text, fromBroker.reasonName], ['bad', undefined]);
      await mq.restrict({ deny: [{ authority: 'setall' }] });
      assert.deepEqual(codesOf(await queues.replay(dead, ALL, { waitSeconds: 0 })), {
        REPLAY_NO_ORIGIN: 1,
        MQRC_UNKNOWN_OBJECT_NAME: 1,
        MQRC_MSG_TOO_BIG_FOR_Q: 1,
        GROUP_MEMBER_LEFT: 1,
        MQRC_Q_FULL: 2,
        REPLAY_TO_SYSTEM_QUEUE: 1,
        REPLAY_FROM_BROKER: 1,
        MQ_HEADER_DAMAGED: 1,
      });
      assert.deepEqual(await Promise.all([queue, small, full].map(textsOn)), [['by MQ'], ['fits'], ['one']]);
      assert.deepEqual((await mq.browse(queue))[0].md.MsgId, before[0].md.MsgId);
      assert.deepEqual(
        await mq.browse(dead),
        before.filter((_, at) => ![0, 5, 6].includes(at)),
      );

      assert.deepEqual(codesOf(await queues.replay(dead, ALL, { to: other })), { MQ_HEADER_DAMAGED: 1 });
      const page = await queues.page(other);
      assert.deepEqual(previewsOf(page), [
        'no DLH',
        'unknown',
        'too long',
        'next',
        'two',
        'three',
        'command',
        'broker',
      ]);
      assert.ok(page.messages.every((message) => !message.deadLetter));
    });

    it('waits for room, and leaves later arrivals, even equal ones or those of a higher priority', async () => {
      const [queue, dead] = await newQueues('MAXDEPTH(2)', '');
      const twin = deadLetter(queue, 'twin', { md: { MsgId: id('same'), ...CONTEXT } });
      await mq.put(dead, [twin, twin, twin]);
      let phase;
      const run = queues.replay(dead, ALL, { onProgress: (progress) => (phase = progress.phase) });
      await until(() => phase === 'waiting');
      await mq.put(dead, [twin, deadLetter(queue, 'urgent', { md: { Priority: 9 } })]);
      await mq.take(queue);
      assert.deepEqual(countsOf(await run), [3, 3, 0, 0, 0, undefined]);
      assert.deepEqual([await textsOn(queue), await mq.depth(dead)], [['twin'], 2]);
    });

    it('repeats none that another program takes between its put and its get', async () => {
      const [queue, dead] = await newQueues('', '');
      await mq.put(
        dead,
        numbered(4).map((text) => deadLetter(queue, text)),
      );
      const hang = await mq.inject({ verb: 'MQPUT', action: 'hang', after: 2, times: 1 });
      const run = queues.replay(dead, ALL);
      await until(() => hang.hits());
      await mq.take(dead, 1);
      await hang.remove();
      assert.deepEqual(countsOf(await run), [4, 3, 0, 1, 0, undefined]);
      assert.deepEqual([await textsOn(queue), await mq.depth(dead)], [['0', '1', '3'], 0]);
    });

    for (const limit of [4, 5]) {
      it(`keeps to a unit of work of ${limit} messages`, async () => {
        const [queue, dead] = await newQueues('', '');
        await mq.put(
          dead,
          numbered(9).map((text) => deadLetter(queue, text)),
        );
        await mq.mqsc(`ALTER QMGR MAXUMSGS(${limit})`);
        const outcome = await queues.replay(dead, ALL).finally(() => mq.mqsc('ALTER QMGR MAXUMSGS(10000)'));
        assert.deepEqual([outcome.done, await textsOn(queue), await mq.depth(dead)], [9, numbered(9), 0]);
      });
    }

    it('promises no reconnection, since an action does not go on by itself', async () => {
      const [queue, other] = await newQueues('', '');
      await putTexts(queue, ['a']);
      await mq.inject({ verb: 'MQPUT', action: 'drop', times: 2 });
      const { stopped } = await queues.move(queue, ALL, other);
      assert.match(`${stopped.code} ${stopped.cure}`, /^MQRC_CONNECTION_BROKEN Try again/);
      await assert.rejects(queues.put(other, { text: 'b' }), { code: stopped.code, cure: stopped.cure });
      for (const { name, cure } of REASONS.values())
        assert.doesNotMatch(cureByHand(cure), /by itself|bridge (re|tries|goes)/, name);
    });

    it('says that a test message may have been put if the answer to its commit is lost', async () => {
      const [queue] = await newQueues('');
      await mq.inject({ verb: 'MQCMIT', action: 'lose-reply', times: 1 });
      const { code, cure } = await queues.put(queue, { text: 'a' }).catch((error) => error);
      assert.equal(code, 'PUT_IN_DOUBT');
      const [{ md }] = await mq.browse(queue);
      assert.ok(cure.includes(md.MsgId.toString('hex')));
    });

    it('has each message in one place after a lost commit or a cancel, and says how many', async () => {
      const [queue, dead] = await newQueues('', '');
      await mq.put(
        dead,
        numbered(6).map((text) => deadLetter(queue, text)),
      );
      const keys = (await keysOn(dead)).slice(0, 1);
      await mq.inject({ verb: 'MQCMIT', action: 'drop', times: 1 });
      assert.deepEqual(countsOf(await queues.replay(dead, { keys })), [
        1,
        0,
        0,
        0,
        1,
        'MQRC_CONNECTION_BROKEN',
      ]);

      const stop = new AbortController();
      const hang = await mq.inject({ verb: 'MQPUT', action: 'hang', after: 2, times: 1 });
      const run = queues.replay(dead, ALL, { signal: stop.signal });
      await until(() => hang.hits());
      stop.abort();
      await hang.remove();
      assert.deepEqual(countsOf(await run), [6, 3, 0, 0, 0, 'CANCELLED']);
      assert.deepEqual(
        [await textsOn(queue), previewsOf(await queues.page(dead))],
        [
          ['0', '1', '2'],
          ['3', '4', '5'],
        ],
      );
    });
  });
});
