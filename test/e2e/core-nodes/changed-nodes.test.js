const assert = require('node:assert/strict');
const { useRig, row, fn, mqIn, mqOut } = require('../rig');

const MANUAL = { mode: 'custom', build: 'array', count: '1' };
/** A file of Node-RED's core nodes, a member that a later release might rename, and a node that has it. */
const CASES = [
  ['10-function.js', 'outstandingTimers', fn('', 'setTimeout(() => node.send(msg), 1);')],
  ['10-switch.js', 'previousValue', { type: 'switch', property: 'payload', rules: [{ t: 'else' }] }],
  ['89-trigger.js', 'tout', { type: 'trigger', op1type: 'nul', op2type: 'pay', duration: 1 }],
  ['89-delay.js', 'buffer', { type: 'delay', pauseType: 'delay', timeout: 0 }],
  ['rbe.js', 'previous', { type: 'rbe', func: 'rbe' }],
  ['17-split.js', 'stream', { type: 'split' }],
  ['17-split.js', 'accumulate', { type: 'join', ...MANUAL }],
  ['19-batch.js', 'topics', { type: 'batch', mode: 'count', count: 1 }],
  ['70-CSV.js', 'store', { type: 'csv' }],
];

describe('core nodes whose private members have changed [long]', () => {
  const change = [
    `\\.(${CASES.map(([, member]) => member).join('|')})\\b`,
    '.$1Renamed',
    CASES.map(([file]) => file),
  ];
  const env = {
    NODE_OPTIONS: `--require ${JSON.stringify(require.resolve('../../support/change-node-red'))}`,
    NODE_RED_CHANGE: JSON.stringify(change),
  };
  const rig = useRig({ red: { allNodes: true, env } });

  it('keep their messages on the source, even beside a branch that commits, until Node-RED is put back', async () => {
    const [direct, target] = [await rig.queue('DIRECT'), await rig.queue('TO')];
    const flow = [
      mqOut({ id: 'direct', kind: 'queue', destination: direct }),
      mqOut({ kind: 'queue', destination: target }),
    ];
    const sources = [];
    for (const [index, [, member, node]] of CASES.entries()) {
      const source = (sources[index] = await rig.queue(`FROM${index}`));
      await rig.put(source, ['a']);
      const reader = mqIn({
        id: `in-${member}`,
        kind: 'queue',
        source,
        payloadAs: 'text',
        wires: [[member, 'direct']],
      });
      flow.push(...row(reader, { ...node, id: member, wires: [['out']] }));
    }
    await rig.deploy(flow);
    await rig.depth(direct, CASES.length);
    for (const [, member] of CASES) {
      const { reason } = await rig.red.status(`in-${member}`, 'waiting NODE_RED_CHANGED');
      assert.match(reason, new RegExp(`does not show .*${member}`));
    }
    assert.doesNotMatch(rig.red.log, /TypeError/);

    await rig.red.halt();
    for (const source of sources) assert.equal(await rig.mq.depth(source), 1);
    assert.equal(await rig.mq.depth(target), 0);
    rig.red.env = {};
    await rig.red.start();
    for (const source of sources) await rig.depth(source, 0);
    assert.equal(await rig.mq.depth(target), CASES.length);
  });
});
