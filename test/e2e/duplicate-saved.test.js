const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { Operator } = require('../support/operator');
const { amlenIn, caught, delay, FAIL_BAD, fn, mqOut, numbered, probe, row, useRig } = require('./rig');

const PLAIN = { Guaranteed: false };

describe('the waiting messages of a duplicate node [long]', () => {
  const rig = useRig();
  let main, archive, audit;
  beforeEach(async () => {
    main = await rig.queue('MAIN');
    archive = await rig.queue('ARCHIVE', 'PUT(DISABLED)');
    audit = await rig.queue('AUDITED', 'PUT(DISABLED)');
  });
  afterEach(() => rig.deploy([]));

  const setPut = (state, queues) =>
    Promise.all(queues.map((queue) => rig.mq.mqsc(`ALTER QLOCAL(${queue}) PUT(${state})`)));
  const open = (...queues) => setPut('ENABLED', queues);
  const shut = (...queues) => setPut('DISABLED', queues);
  const operator = () => new Operator(rig.red);
  const waiting = (link, count) =>
    rig.red.until(
      () => rig.red.statuses('dup').at(-1)?.counts.links?.[link]?.waiting === count,
      () => `${count} copies to wait for ${link}: ${rig.red.statuses('dup').at(-1)?.text}`,
    );
  const savedAre = async (wanted) => {
    let sets;
    const brief = () => sets.map(({ owner, isDue, count }) => [owner.name, isDue ? 'due' : 'listed', count]);
    await rig.red.until(
      async () => {
        ({ sets } = (await operator().do('figures')).saved);
        return JSON.stringify(brief().sort()) === JSON.stringify(wanted);
      },
      () => `${JSON.stringify(wanted)} to be saved, not ${JSON.stringify(brief())}`,
    );
    return sets;
  };
  const savedFiles = () => {
    const folder = path.join(rig.red.userDir, 'amlen-mq-saved');
    return fs.existsSync(folder) ? fs.readdirSync(folder) : [];
  };
  const restart = async (signal, whileStopped) => {
    await rig.red.halt(signal);
    await whileStopped?.();
    await rig.red.start();
  };
  const inject = (payloads, id = 'dup') => rig.red.inject(id, ...payloads.map((payload) => ({ payload })));

  const outNodes = () =>
    Object.entries({ main, archive, audit }).map(([id, destination]) =>
      mqOut({ id, kind: 'queue', destination }),
    );
  /** `links` has the name of each copy link, and the node that it is wired to. */
  const duplicate = ({ links = { archive: 'archive' }, link, primary = 'main', ...settings } = {}) => [
    {
      id: 'dup',
      type: 'duplicate',
      outLinks: ['main', ...Object.keys(links).map((Name) => ({ Name, ...link }))],
      wires: [primary, ...Object.values(links)].map((id) => [id]),
      ...settings,
    },
    ...outNodes(),
  ];
  const bridged = (options) => [
    amlenIn({ kind: 'topic', source: rig.name, wires: [['dup']] }),
    ...duplicate(options),
    // The broker keeps what an earlier test left in its session.
    ...rig.servers({ broker: { clientId: rig.name } }),
  ];

  describe('on a link with default settings', () => {
    for (const signal of ['SIGTERM', 'SIGKILL']) {
      it(`stays at the source through ${signal}, and is not written to disk`, async () => {
        await rig.run(bridged({ outLinks: ['main', 'archive'] }));
        await rig.publish(rig.name, numbered(100));
        await waiting('archive', 100);
        await restart(signal, async () => {
          assert.deepEqual(savedFiles(), []);
          await open(archive);
        });
        assert.deepEqual(await rig.texts(archive, 100), numbered(100));
      });
    }

    it("repeats nothing when a deploy of the modified nodes mends the copy's destination", async () => {
      const flow = bridged();
      await Promise.all([open(audit), rig.run(flow)]);
      await rig.publish(rig.name, numbered(150));
      await waiting('archive', 150);
      await rig.deploy(
        flow.map((node) => (node.id === 'archive' ? { ...node, destination: audit } : node)),
        'nodes',
      );
      await rig.publish(rig.name, ['150']);
      assert.deepEqual([await rig.texts(audit, 151), await rig.texts(main)], [numbered(151), numbered(151)]);
    });

    it('is copied once after a deploy that replaces only the duplicate node', async () => {
      await rig.run(bridged());
      await rig.publish(rig.name, numbered(150));
      await waiting('archive', 150);
      await rig.deploy(bridged({ name: 'edited' }), 'nodes');
      await open(archive);
      await rig.publish(rig.name, ['150']);
      assert.deepEqual(await rig.texts(archive, 151), numbered(151));
    });
  });

  describe('on a link that is not guaranteed', () => {
    it('is saved at a deploy and at a stop, and goes first, in order', async () => {
      const flow = bridged({ link: PLAIN });
      await rig.run(flow);
      await rig.publish(rig.name, numbered(150));
      await waiting('archive', 150);
      assert.deepEqual(savedFiles(), []);
      await rig.run(flow);
      await rig.publish(rig.name, numbered(20, 150));
      await waiting('archive', 170);
      await restart();
      await savedAre([['archive', 'due', 170]]);
      await rig.publish(rig.name, numbered(20, 170));
      await waiting('archive', 190);
      await open(archive);
      assert.deepEqual(
        [await rig.texts(archive, 190), await rig.texts(main)],
        [numbered(190), numbered(190)],
      );
      await savedAre([]);
      await rig.red.status('dup', /archive: 190 sent$/);
      for (const { text } of rig.red.statuses('dup'))
        assert.doesNotMatch(text ?? '', /no matches yet.*archive/);
    });

    it('arrives as it would have without the stop', async () => {
      const tag = fn('tag', 'msg.order = { id: 7n, at: new Date(0) }; return msg;', { wires: [['dup']] });
      const [reader, ...rest] = bridged({ link: PLAIN, links: { archive: 'copy', audit: 'audit' } });
      const copy = { ...probe('copy'), wires: [['archive']] };
      await Promise.all([open(audit), rig.run([{ ...reader, wires: [['tag']] }, tag, copy, ...rest])]);
      const properties = {
        userProperties: { a: ['1', '2'] },
        contentType: 'x',
        correlationData: Buffer.of(0),
      };
      await rig.publish(rig.name, [Buffer.of(0, 255, 10)], { properties });
      await Promise.all([rig.texts(audit, 1), waiting('archive', 1)]);
      const shown = () => ({ ...rig.red.messages('copy')[0], _msgid: '', _delivery: '' });
      const before = shown();
      await restart('SIGTERM', () => open(archive));
      await Promise.all([rig.texts(archive, 1), rig.seen('copy', 1)]);
      const [[saved], [direct]] = await Promise.all([rig.mq.browse(archive), rig.mq.browse(audit)]);
      assert.deepEqual(
        [shown(), saved.data.toString('latin1')],
        [before, direct.data.toString('latin1').replace(audit, archive)],
      );
    });
  });

  describe('follows its link', () => {
    const rulesets = (first, second) => [
      { Name: 'a', PatternGroup: [{ Pattern: ['^a'] }], SelectedOutLink: [first] },
      { Name: 'b', SelectedOutLink: [second] },
    ];
    const named = (first, second, link, links = { [first]: 'archive', [second]: 'audit' }) =>
      bridged({ link, links, rulesets: rulesets(first, second) });

    async function fill(link) {
      await rig.run(named('one', 'two', link));
      await rig.publish(rig.name, ['a1', 'b1', 'a2']);
      await Promise.all([waiting('one', 2), waiting('two', 1)]);
    }
    async function assertOnTheirWires() {
      await open(archive, audit);
      assert.deepEqual([await rig.texts(archive, 2), await rig.texts(audit, 1)], [['a1', 'a2'], ['b1']]);
      await savedAre([]);
    }

    for (const link of [PLAIN, {}]) {
      it(`through a rename, a swap of names and a move, with ${JSON.stringify(link)}`, async () => {
        await fill(link);
        await rig.run(named('first', 'two', link));
        await rig.run(named('two', 'first', link), 'nodes');
        await rig.run(named('two', 'first', link, { first: 'audit', two: 'archive' }));
        await assertOnTheirWires();
      });

      it(`into the list when it is removed, with ${JSON.stringify(link)}`, async () => {
        await fill(link);
        rig.red.forget();
        await rig.run(
          bridged({
            link,
            links: { two: 'audit' },
            rulesets: [{ Name: 'b', PatternGroup: [{ Pattern: ['^b'] }] }],
          }),
        );
        await rig.red.logged(/"one" is gone, so the sidebar lists its 2 waiting copies/);
        await rig.red.status('dup', /saved copies wait in the sidebar/);
        await waiting('two', 1);
        await rig.deploy(outNodes());
        const sets = await savedAre([
          ['one', 'listed', 2],
          ['two', 'listed', 1],
        ]);
        await open(archive);
        await operator().do('saved/send', { key: sets.find(({ count }) => count === 2).key, to: 'archive' });
        assert.deepEqual(await rig.texts(archive, 2), ['a1', 'a2']);
      });
    }

    it('when names are swapped in the file during a stop', async () => {
      await fill(PLAIN);
      await restart('SIGTERM', () => {
        const file = path.join(rig.red.userDir, 'flows.json');
        const swap = (name) => (name === '"one"' ? '"two"' : '"one"');
        fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace(/"one"|"two"/g, swap));
      });
      await assertOnTheirWires();
    });

    it('when it is rewired, and while its node is invalid or disabled', async () => {
      const [reader, node, ...rest] = bridged({ link: PLAIN });
      await rig.run([reader, node, ...rest]);
      await rig.publish(rig.name, numbered(3));
      await waiting('archive', 3);
      for (const change of [{ d: true }, { outLinks: [] }, {}])
        await rig.deploy([reader, { ...node, ...change }, ...rest]);
      await rig.publish(rig.name, ['3']);
      await Promise.all([open(audit), waiting('archive', 4)]);
      await rig.deploy([reader, { ...node, wires: [['main'], ['audit']] }, ...rest], 'nodes');
      assert.deepEqual(await rig.texts(audit, 4), numbered(4));
    });
  });

  it('does not start, and copies to no link, if a ruleset names a link that is gone', async () => {
    await open(archive);
    await rig.run(bridged({ rulesets: [{ Name: 'r', SelectedOutLink: ['gone'] }] }));
    await rig.red.status('dup', /^invalid.*"gone" is not an outlink, so no link gets a copy/);
    await rig.publish(rig.name, ['one']);
    await rig.red.status('in', /^waiting.*is invalid/);
    assert.deepEqual(await rig.texts(archive), []);
    await rig.run(bridged());
    assert.deepEqual(await rig.texts(archive, 1), ['one']);
  });

  const WITHOUT_GUARANTEE = {
    'on a link that is not guaranteed': [PLAIN, () => rig.publish(rig.name, ['bad', 'good'])],
    'of a non-persistent message': [{}, () => rig.publish(rig.name, ['bad', 'good'], { qos: 0 })],
    'of a message from another node': [{}, () => inject(['bad', 'good'])],
  };
  for (const [what, [link, send]] of Object.entries(WITHOUT_GUARANTEE)) {
    it(`lists an undeliverable copy ${what}`, async () => {
      await open(archive);
      await rig.run([
        ...bridged({ link, links: { archive: 'failer' } }),
        fn('failer', FAIL_BAD, { wires: [['archive']] }),
        ...caught(probe('errors')).map((node) => ({ scope: ['dup'], ...node })),
      ]);
      await send();
      const [{ key }] = await savedAre([['archive', 'listed', 1]]);
      await rig.seen('errors', 1);
      assert.match(rig.red.messages('errors')[0].error.message, /the sidebar lists it/);
      await operator().do('saved/send', { key, to: 'archive' });
      assert.deepEqual(
        [await rig.texts(archive, 2), await rig.texts(main)],
        [
          ['good', 'bad'],
          ['bad', 'good'],
        ],
      );
    });
  }

  describe('from other nodes', () => {
    const rulesets = [
      { Name: 'odd', PatternGroup: [{ Pattern: ['[13579]$'] }], PreferredOutLink: 'main' },
      { Name: 'even', FormatterArgument: [{ FieldName: 'body', Template: ['n##body##'] }] },
    ];
    const formatted = (count) => numbered(count).map((text, at) => (at % 2 ? text : `n${text}`));
    const copied = (count) => formatted(count).filter((text) => text.startsWith('n'));

    for (const xaMode of [0, 1]) {
      it(`with XAMode ${xaMode}, is saved at a stop, and formatted, sent and copied once`, async () => {
        await Promise.all([shut(main), open(archive)]);
        await rig.deploy(duplicate({ xaMode, capacity: 6, rulesets }));
        inject(numbered(20));
        await Promise.all([rig.red.status('dup', /14 inputs waiting/), rig.red.status('main', /^waiting/)]);
        await restart();
        await savedAre([['dup', 'due', 20]]);
        inject(numbered(4, 20));
        await rig.red.status('main', /^waiting/);
        assert.deepEqual(await rig.texts(archive), xaMode ? [] : copied(6));
        await open(main);
        assert.deepEqual(
          [await rig.texts(main, 24), await rig.texts(archive, 12)],
          [formatted(24), copied(24)],
        );
        await savedAre([]);
      });
    }

    it('is saved as copies once its primary is committed', async () => {
      await rig.deploy(duplicate({ link: { Capacity: 10 } }));
      inject(numbered(30));
      await Promise.all([waiting('archive', 10), rig.red.status('dup', /20 inputs waiting/)]);
      await restart('SIGTERM', () => open(archive));
      assert.deepEqual([await rig.texts(archive, 30), await rig.texts(main)], [numbered(30), numbered(30)]);
    });

    it("is sent again, in order, when a deploy replaces the nodes on its primary's way", async () => {
      const flow = (ms) => [
        ...duplicate({ capacity: 6, primary: 'slow' }),
        { ...delay('slow', ms), wires: [['main']] },
      ];
      await Promise.all([open(archive), rig.deploy(flow(600_000))]);
      inject(numbered(20));
      await rig.red.status('dup', /14 inputs waiting/);
      await rig.deploy(flow(1), 'nodes');
      assert.deepEqual(
        [await rig.texts(archive, 20), (await rig.texts(main)).sort()],
        [numbered(20), numbered(20).sort()],
      );
    });

    it('is saved beyond 10,000, and keeps its order through a deploy', async () => {
      await rig.mq.mqsc(`ALTER QLOCAL(${main}) PUT(DISABLED) MAXDEPTH(20000)`);
      const primary = { ...probe('primary'), wires: [['main']] };
      await rig.deploy([...duplicate({ capacity: 7, rulesets: [], primary: 'primary' }), primary]);
      inject(numbered(10_010));
      await Promise.all([
        rig.red.status('main', /^waiting/),
        rig.red.status('dup', /saved messages go first/),
      ]);
      assert.deepEqual(rig.payloadsAt('primary'), numbered(7));
      await rig.deploy(duplicate({ rulesets: [] }));
      await open(main);
      await rig.depth(main, 10_010);
      assert.deepEqual(await rig.texts(main), numbered(10_010));
    });

    const OBSTACLES = {
      'the node is invalid': { dup: { rulesets: [{}] } },
      'its out-node is invalid': { main: { destination: 'no such?' } },
      'its out-node is disabled': { main: { d: true } },
    };
    for (const [what, changes] of Object.entries(OBSTACLES)) {
      it(`waits while ${what}`, async () => {
        await open(archive);
        await rig.deploy(duplicate().map((node) => ({ ...node, ...changes[node.id] })));
        inject(numbered(5));
        await rig.red.status('dup', /^waiting|saved messages go first/);
        await rig.deploy(duplicate(), 'nodes');
        assert.deepEqual([await rig.texts(main, 5), await rig.texts(archive, 5)], [numbered(5), numbered(5)]);
      });
    }

    it('is listed if the node or its out-node refuses it', async () => {
      await rig.deploy(duplicate({ rulesets: [{ Name: 'slow', PatternGroup: [{ Pattern: ['^(a+)+$'] }] }] }));
      rig.red.inject('dup', { payload: `${'a'.repeat(100)}!` }, { payload: 'b', qos: 9 });
      await savedAre([
        [main, 'listed', 1],
        ['dup', 'listed', 1],
      ]);
    });

    it('is listed if it is too deep to copy and must wait, and later ones go on', async () => {
      const initialize = `let payload = 1;
        for (let depth = 0; depth < 1e5; depth++) payload = [payload];
        node.send([[{ payload }, { payload: 'later' }]], false);`;
      await Promise.all([shut(main), open(archive), rig.deploy(duplicate())]);
      inject(['first']);
      await rig.red.status('main', /^waiting/);
      await rig.deploy([...duplicate(), fn('early', '', { initialize, wires: [['dup']] })]);
      await rig.red.logged(/nested too deeply to copy/);
      await open(main);
      assert.deepEqual(await rig.texts(main, 2), ['first', 'later']);
      await savedAre([['dup', 'listed', 1]]);
    });

    it('is saved without taking along other messages that have the same _msgid', async () => {
      const fan = fn('fan', `return [msg.payload.split('').map((payload) => ({ ...msg, payload }))];`);
      await Promise.all([shut(main), open(archive)]);
      await rig.deploy([
        { ...fan, wires: [['dup', 'audit']] },
        ...duplicate({ capacity: 2, primary: 'pass' }),
        ...row(fn('pass', 'return msg;', { wires: [['main']] })),
      ]);
      inject(['01234'], 'fan');
      await Promise.all([rig.red.status('dup', /3 inputs waiting/), rig.red.status('main', /^waiting/)]);
      await restart('SIGTERM', () => open(main, audit));
      for (const queue of [main, archive, audit]) assert.deepEqual(await rig.texts(queue, 5), numbered(5));
    });
  });
});
