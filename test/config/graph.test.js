const assert = require('node:assert/strict');
const { FlowGraph } = require('../../dist/lib/config/graph');

describe('the flow graph', () => {
  it('knows which nodes a scoped catch node covers, in each instance of a subflow', () => {
    const graph = new FlowGraph([
      { id: 'sub', type: 'subflow', in: [], out: [] },
      { id: 'listed', type: 'function', z: 'sub' },
      { id: 'other', type: 'function', z: 'sub' },
      { id: 'handler', type: 'catch', z: 'sub', scope: ['listed'] },
      { id: 'one', type: 'subflow:sub', z: 'tab' },
      { id: 'two', type: 'subflow:sub', z: 'tab' },
    ]);
    assert.deepEqual(
      ['one-listed', 'two-listed', 'one-other', 'missing'].map((id) => graph.isCaught(id)),
      [true, true, false, false],
    );
  });
});
