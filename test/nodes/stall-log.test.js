const assert = require('node:assert/strict');
const { mock } = require('node:test');
const { Fault, InconclusiveFault, RecurringFault } = require('../../dist/lib/common/errors');
const { StallLog } = require('../../dist/nodes/runtime/stall-log');

const OUTAGE = new Fault('connection', 'CODE', 'reason', 'Cure.');
const CLOSE = new InconclusiveFault(OUTAGE, 20_000);

describe("the log of a node's stalls", () => {
  let lines, log;
  beforeEach(() => {
    lines = [];
    log = new StallLog({ warn: (text) => lines.push(text), log: (text) => lines.push(text) });
    mock.timers.enable({ apis: ['setTimeout'] });
  });
  afterEach(() => mock.timers.reset());
  const blip = (part = 'source') => (log.began(part, 'closed', CLOSE), log.ended(part, 'recovered'));

  it('has one line for a rival, and keeps the closes of another part', () => {
    [blip(), blip('other'), blip()];
    log.began('source', 'rival', new RecurringFault(OUTAGE, 3, 20_000));
    assert.deepEqual(lines, ['closed', 'recovered', 'rival']);
  });

  it('has a close at once if the broker then stays away', () => {
    log.began('source', 'closed', CLOSE);
    log.began('source', 'unreachable', OUTAGE);
    assert.deepEqual(lines, ['closed', 'unreachable']);
  });

  it('has a close that stood alone, once that is known', () => {
    blip();
    assert.deepEqual(lines, []);
    mock.timers.tick(20_000);
    assert.deepEqual(lines, ['closed', 'recovered']);
  });

  it('has the closes of a network that keeps failing', () => {
    for (let count = 0; count < 5; count++) blip();
    assert.deepEqual(lines, Array(5).fill(['closed', 'recovered']).flat());
  });
});
