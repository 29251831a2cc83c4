const assert = require('node:assert/strict');
const path = require('node:path');
const { useRig, numbered, row, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const NODE_RED = process.env.NODE_RED_DIR ?? path.dirname(require.resolve('node-red/package.json'));

const renamed = (member) => [`\\b${member}\\b`, `${member}Renamed`];
/** The name that the status gives, and the change to Node-RED's source. */
const CHANGES = {
  'renames _expectedDoneCount': ['_expectedDoneCount', renamed('_expectedDoneCount')],
  'renames _inputCallback': ['_inputCallback', renamed('_inputCallback')],
  'renames _inputCallbacks': ['_inputCallbacks', renamed('_inputCallbacks')],
  'renames _complete': ['_complete', renamed('_complete')],
  'counts handlers that take no done': ['_expectedDoneCount', ['callback\\.length === 3', 'true']],
  'reports a throw past node.error': [
    'error',
    ['node\\.error\\(err, ?arg\\)', 'Node.prototype.error.call(node, err, arg)'],
  ],
};

describe("the probe of Node-RED's private members [long]", () => {
  const rig = useRig();

  async function restart(change) {
    await rig.red.halt();
    const preload = `--require ${JSON.stringify(require.resolve('../support/change-node-red'))}`;
    rig.red.env.NODE_OPTIONS = change && preload;
    rig.red.env.NODE_RED_CHANGE = change && JSON.stringify(change);
    await rig.red.start();
  }

  it('passes on the Node-RED that the tests were given', async () => {
    const { version } = require(path.join(NODE_RED, 'package.json'));
    await restart();
    assert.ok(rig.red.log.includes(`Node-RED version: v${version}`), rig.red.log);
    assert.ok(rig.red.log.includes(`Node.js  version: ${process.version}`), rig.red.log);
    await rig.run(
      row(mqIn({ kind: 'queue', source: await rig.queue() }), amlenOut({ kind: 'topic', destination: 'a' })),
    );
    assert.doesNotMatch(rig.red.log, /\[error\]|probe/);
  });

  for (const [what, [member, change]] of Object.entries(CHANGES)) {
    it(`refuses to run, and keeps every backlog, in a Node-RED that ${what}`, async () => {
      const [from, to] = [await rig.queue('FROM'), await rig.queue('TO')];
      const topic = rig.name;
      const flow = [
        ...row(amlenIn(), rig.rule(1, topic, to), mqOut()),
        ...row(
          mqIn({ id: 'plain-in', kind: 'queue', source: from }),
          amlenOut({ id: 'plain-out', kind: 'topic', destination: `${topic}/out` }),
        ),
      ];
      const listener = await rig.listen(`${topic}/out`);
      await rig.run(flow);

      await restart(change);
      await rig.publish(topic, numbered(5));
      await rig.put(from, numbered(5));
      await rig.deploy(flow);
      const causeAndCure = new RegExp(`^invalid.*does not show .*\\b${member}\\b.*Update this package`);
      for (const { id } of flow) await rig.red.status(id, causeAndCure);
      assert.deepEqual([await rig.mq.depth(from), await rig.mq.depth(to)], [5, 0]);

      await restart();
      assert.deepEqual(await rig.texts(to, 5), numbered(5));
      assert.deepEqual(await listener.texts(5), numbered(5));
    });
  }
});
