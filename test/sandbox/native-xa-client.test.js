const assert = require('node:assert/strict');
const { BODY_TYPE, integerOf } = require('../../dist/lib/connectors/amlen/codec');
const requests = require('../../dist/lib/connectors/amlen/requests');
const { openSession } = require('../../dist/lib/connectors/amlen/session');
const { SCAN_SIZE, XaSession, xidText } = require('../../dist/lib/connectors/amlen/xa');
const { targetOf } = require('../connectors/mqtt/support');
const { until } = require('../support/wait');
const { rest, sendAll, useAmlen } = require('./amlen-rig');

describe("The bridge's XA client, against the sandbox as against Amlen", () => {
  const connections = [];
  afterEach(() => Promise.all(connections.splice(0).map((connection) => connection.close())));
  const rig = useAmlen();

  async function open() {
    const { host, port } = rig.address();
    const options = { clientId: rig.name(), mode: 'transacted', signal: new AbortController().signal };
    const session = await openSession(targetOf(port, { host }), options, async (opened) => opened);
    const { connection, id } = session;
    connections.push(connection);
    const message = (text) => ({
      flags: 0x82,
      bodyType: BODY_TYPE.text,
      properties: null,
      body: Buffer.from(text),
    });
    return {
      id,
      connection,
      xa: new XaSession(session),
      send: ({ queue }, text) =>
        connection.request(requests.send(id, { kind: 'queue', name: queue }, message(text))),
    };
  }

  async function prepare(xa, xid = rig.xid()) {
    await xa.start(xid);
    await xa.end();
    await xa.prepare(xid);
    return xid;
  }

  async function contentsOf(queue) {
    const session = await rig.session();
    return rest(await session.consume(queue), session, queue);
  }

  for (const [step, left, sent] of [
    ['commit', ['b+'], ['x']],
    ['rollBack', ['a+', 'b+'], []],
  ]) {
    it(`prepares a delivery and a send, for another connection to ${step}`, async () => {
      const [from, to, xid] = [await rig.queue(), await rig.queue(), rig.xid()];
      const [{ id, connection, xa, send }, other] = [await open(), await open()];
      await sendAll(await rig.session(), from, ['a', 'b']);
      const deliveries = [];
      connection.onDelivery = (frame) => deliveries.push(frame);
      const spec = { source: { kind: 'queue', name: from.queue }, selector: '', burst: 10 };
      const { fields } = await connection.requestOrThrow(requests.createConsumer(id, spec), 'a consumer');
      await until(() => deliveries.length === 2);

      await xa.start(xid);
      await send(to, 'x');
      await xa.end([{ consumer: integerOf(fields[1]), sequence: deliveries[0].id }]);
      await xa.prepare(xid);
      await connection.close();

      const listed = await other.xa.recover();
      assert.deepEqual(
        listed.filter(({ globalId }) => globalId.equals(xid.globalId)),
        [xid],
      );
      assert.deepEqual([await other.xa[step](xid), await other.xa[step](xid)], ['done', 'unknown']);
      assert.deepEqual([await contentsOf(from), await contentsOf(to)], [left, sent]);
    });
  }

  it('commits in one phase, and starts the next branch while one is prepared', async () => {
    const [to, { xa, send }, xid] = [await rig.queue(), await open(), rig.xid()];
    const first = await prepare(xa);
    await xa.start(xid);
    await send(to, 'a');
    assert.equal(await xa.commit(first), 'done');
    await xa.end();
    await xa.commitOnePhase(xid);
    assert.deepEqual(await contentsOf(to), ['a']);
  });

  it('lists more branches than fit in a reply, with the longest ids, in two scans at once', async () => {
    const { xa } = await open();
    const longest = () => ({
      formatId: -2,
      globalId: Buffer.alloc(64, rig.name()),
      branch: Buffer.alloc(57, 1),
    });
    const xids = [];
    for (const count of [SCAN_SIZE, SCAN_SIZE + 1]) {
      while (xids.length < count) xids.push(await prepare(xa, longest()));
      for (const listed of await Promise.all([xa.recover(), xa.recover()])) {
        const ours = listed.filter(({ formatId }) => formatId === -2);
        assert.deepEqual(ours.map(xidText).sort(), xids.map(xidText).sort());
      }
    }
    for (const xid of xids) assert.equal(await xa.rollBack(xid), 'done');
  });

  it("tells of an administrator's decision, and forgets it", async () => {
    const { xa } = await open();
    for (const [decision, outcome] of [
      ['commit', 'heuristicCommit'],
      ['rollback', 'heuristicRollback'],
    ]) {
      const xid = await prepare(xa);
      await rig.decideBranch(xid, decision);
      assert.deepEqual([await xa.commit(xid), await xa.rollBack(xid)], [outcome, outcome]);
      await xa.forget(xid);
      await xa.forget(xid);
      assert.equal(await xa.commit(xid), 'unknown');
    }
  });

  it('gives each refusal a code', async () => {
    const [{ xa }, other, xid] = [await open(), await open(), rig.xid()];
    await assert.rejects(xa.prepare(xid), { code: 'AMLEN_NOT_FOUND' });
    await xa.start(xid);
    await assert.rejects(other.xa.start(xid), { code: 'AMLEN_BRANCH_IN_USE' });
    await assert.rejects(other.xa.rollBack(xid), { code: 'AMLEN_BRANCH_IN_USE' });
    await xa.end();
    await assert.rejects(other.xa.commit(xid), { code: 'AMLEN_WRONG_STAGE' });
    await assert.rejects(other.xa.forget(xid), { code: 'AMLEN_WRONG_STAGE' });
  });

  it('sends nothing that the broker would mishandle', async () => {
    const [{ xa }, xid] = [await open(), rig.xid()];
    await assert.rejects(xa.end(), RangeError);
    await assert.rejects(xa.start({ ...xid, globalId: Buffer.alloc(65) }), RangeError);
    await assert.rejects(
      xa.start({ ...xid, globalId: Buffer.alloc(64), branch: Buffer.alloc(58) }),
      RangeError,
    );
    await xa.start(xid);
    await assert.rejects(xa.start(rig.xid()), RangeError);
    for (const step of ['prepare', 'commit', 'commitOnePhase', 'rollBack'])
      await assert.rejects(xa[step](xid), RangeError);
    await assert.rejects(xa.end(Array(129).fill({ consumer: 1, sequence: 1 })), RangeError);
    await xa.end();
    await assert.rejects(xa.end(), RangeError);
    assert.equal(await xa.rollBack(xid), 'done');
  });
});
