const assert = require('node:assert/strict');
const { RC, XA_FLAG, xidText } = require('../../dist/lib/connectors/amlen/codec');
const { rest, seen, sendAll, useAmlen } = require('./amlen-rig');

describe('XA branches, in the sandbox as in Amlen', () => {
  const rig = useAmlen();
  const xaSession = (clientId) => rig.session({ clientId, transacted: true, begin: false });
  const isListed = async (session, xid) => (await session.xaRecover()).includes(xidText(xid));

  async function contentsOf(queue) {
    const session = await rig.session();
    const consumer = await session.consume(queue);
    const contents = await rest(consumer, session, queue);
    await session.acknowledge({ item: consumer.id, id: contents.length + 1 });
    await session.close();
    return contents;
  }

  /** Starts and ends a branch that sends `bodies` and takes `deliveries`. */
  async function ended(session, { to, bodies = [], parts, deliveries } = {}) {
    const xid = rig.xid();
    assert.equal(await session.xaStart(xid), RC.ok);
    for (const body of bodies) assert.equal(await session.send(to, body, parts), RC.ok);
    assert.equal(await session.xaEnd(deliveries), RC.ok);
    return xid;
  }

  async function prepared(session, work) {
    const xid = await ended(session, work);
    assert.equal(await session.xaPrepare(xid), RC.ok);
    return xid;
  }

  /** A session that has been delivered `bodies`. With a `name`, from a durable subscription. */
  async function holding(from, bodies, { name, parts } = {}) {
    const clientId = rig.name();
    const session = await xaSession(clientId);
    const consumer = await session.consume(from, { name });
    await sendAll(await rig.session(), from, bodies, parts);
    return { clientId, session, consumer, deliveries: await consumer.receive(bodies.length) };
  }

  describe('with sends', () => {
    it('show them only after the commit', async () => {
      const [to, session] = [await rig.queue(), await xaSession()];
      const xid = await prepared(session, { to, bodies: ['a', 'b'] });
      assert.deepEqual(await contentsOf(to), []);
      assert.equal(await session.xaCommit(xid), RC.ok);
      assert.deepEqual(await contentsOf(to), ['a', 'b']);
      assert.equal(await isListed(session, xid), false);
    });

    it('commit in one phase, and roll back at either stage', async () => {
      const [to, session] = [await rig.queue(), await xaSession()];
      assert.equal(await session.xaRollBack(await ended(session, { to, bodies: ['a'] })), RC.ok);
      assert.equal(await session.xaRollBack(await prepared(session, { to, bodies: ['b'] })), RC.ok);
      assert.equal(await session.xaCommit(await ended(session, { to, bodies: ['c'] }), true), RC.ok);
      assert.deepEqual(await contentsOf(to), ['c']);
    });

    it('end the connection at a send outside a branch', async () => {
      const [to, session] = [await rig.queue(), await xaSession()];
      await ended(session);
      assert.equal(await session.send(to, 'a'), RC.notValidNow);
      await session.peer.closed;
    });

    it('keep the other messages after a full queue', async () => {
      const [to, session, xid] = [await rig.queue(2), await xaSession(), rig.xid()];
      await session.xaStart(xid);
      assert.deepEqual(await sendAll(session, to, ['a', 'b', 'c']), [RC.ok, RC.ok, RC.destinationFull]);
      await session.xaEnd();
      assert.equal(await session.xaPrepare(xid), RC.ok);
      const other = await rig.session();
      assert.equal(await other.send(to, 'd'), RC.destinationFull);
      assert.equal(await session.xaCommit(xid), RC.ok);
      assert.deepEqual(seen(await (await other.consume(to)).receive(2)), ['a', 'b']);
    });

    for (const step of ['xaPrepare', 'xaCommit']) {
      it(`roll back at ${step} after a full subscription`, async () => {
        const [to, session, reader, xid] = [
          { topic: rig.name() },
          await xaSession(),
          await rig.session(),
          rig.xid(),
        ];
        await rig.limitSubscriptions(2);
        const consumer = await reader.consume(to);
        await session.xaStart(xid);
        assert.deepEqual(await sendAll(session, to, ['a', 'b', 'c']), [RC.ok, RC.ok, RC.destinationFull]);
        await session.xaEnd();
        assert.equal(await session[step](xid, true), RC.rolledBack);
        assert.equal(await session.xaRollBack(xid), RC.notFound);
        // Amlen frees the room a moment later.
        await rig.limitSubscriptions(10);
        assert.deepEqual(await rest(consumer, reader, to), []);
      });
    }
  });

  describe('with deliveries', () => {
    for (const [step, kept, sent] of [
      ['xaCommit', ['b+'], ['dead']],
      ['xaRollBack', ['a+', 'b+'], []],
    ]) {
      it(`hold them and a send together, until ${step} by another client`, async () => {
        const [from, to] = [await rig.queue(), await rig.queue()];
        const { clientId, session, deliveries } = await holding(from, ['a', 'b']);
        const xid = await prepared(session, { to, bodies: ['dead'], deliveries: [deliveries[0]] });
        await session.peer.hangUp();
        await xaSession(clientId);
        const other = await xaSession();
        assert.equal(await isListed(other, xid), true);
        assert.equal(await other[step](xid), RC.ok);
        assert.deepEqual([await contentsOf(from), await contentsOf(to)], [kept, sent]);
      });
    }

    it('give them back in order, behind what a consumer has been sent, with no resume', async () => {
      const { session, consumer, deliveries } = await holding(await rig.queue(), ['a', 'b', 'c']);
      const xid = await prepared(session, { deliveries: [deliveries[1]] });
      assert.equal(await (await xaSession()).xaRollBack(xid), RC.ok);
      assert.deepEqual(seen(await consumer.receive(2)), ['a+', 'b+']);
    });

    for (const name of [undefined, 'durable']) {
      for (const consumesFirst of [false, true]) {
        const source = name ? 'a subscription' : 'a queue';
        it(`${consumesFirst ? 'are overtaken' : 'keep the order'} on ${source} if the next consumer comes ${consumesFirst ? 'before' : 'after'} the rollback`, async () => {
          const from = name ? { topic: rig.name() } : await rig.queue();
          const { clientId, session, deliveries } = await holding(from, ['a', 'b', 'c'], { name });
          const xid = await prepared(session, { deliveries: [deliveries[1]] });
          await session.peer.hangUp();
          const next = await xaSession(clientId);
          const early = consumesFirst && (await next.consume(from, { name }));
          if (early) assert.deepEqual(seen(await early.receive(1)), ['c+']);
          assert.equal(await next.xaRollBack(xid), RC.ok);
          const expected = early ? ['a+', 'b+'] : ['a+', 'b+', 'c+'];
          const consumer = early || (await next.consume(from, { name }));
          assert.deepEqual(await rest(consumer, await rig.session(), from), expected);
        });
      }
    }

    it('do not keep a subscription from being removed, and a rollback then loses them', async () => {
      const from = { topic: rig.name() };
      const { session, consumer, deliveries } = await holding(from, ['a'], { name: 'durable' });
      const xid = await prepared(session, { deliveries });
      await consumer.close();
      assert.equal((await session.unsubscribe('durable')).rc, RC.ok);
      const again = await session.consume(from, { name: 'durable' });
      assert.equal(await session.xaRollBack(xid), RC.ok);
      assert.deepEqual(await rest(again, await rig.session(), from), []);
    });

    it('give back a non-persistent message, unless its reliability is 0', async () => {
      for (const [flags, expected] of [
        [1, ['a+']],
        [0, []],
      ]) {
        const from = await rig.queue();
        const { session, consumer, deliveries } = await holding(from, ['a'], { parts: { flags } });
        const xid = await prepared(session, { to: from, bodies: ['b'], parts: { flags }, deliveries });
        assert.equal(await session.xaRollBack(xid), RC.ok);
        assert.deepEqual(await rest(consumer, await rig.session(), from), expected);
      }
    });
  });

  describe('and their connection', () => {
    for (const isEnded of [false, true]) {
      it(`roll back with it before its client id is free, if ${isEnded ? 'ended' : 'open'}`, async () => {
        const [queue, xid] = [await rig.queue(), rig.xid()];
        const { clientId, session, deliveries } = await holding(queue, ['a']);
        await session.xaStart(xid);
        await session.send(queue, 'b');
        if (isEnded) await session.xaEnd(deliveries);
        assert.equal(await (await rig.greet()).connect(clientId), RC.clientIdInUse);
        await session.peer.hangUp();
        assert.equal(await (await xaSession(clientId)).xaPrepare(xid), RC.notFound);
        // Amlen can count the delivery twice.
        assert.match(String(await contentsOf(queue)), /^a\+\+?$/);
      });
    }

    it('outlive their session once they are ended', async () => {
      const [session, other, open] = [await xaSession(), await xaSession(), rig.xid()];
      const xid = await ended(session);
      await session.xaStart(open);
      await session.close();
      assert.deepEqual([await other.xaRollBack(xid), await other.xaRollBack(open)], [RC.ok, RC.notFound]);
    });

    it('belong to it alone until their end, and then to anyone', async () => {
      const [session, other, xid] = [await xaSession(), await xaSession(), rig.xid()];
      await session.xaStart(xid);
      for (const step of ['xaStart', 'xaPrepare', 'xaRollBack'])
        assert.equal(await other[step](xid), RC.branchInUse);
      assert.equal(await other.xaCommit(xid, true), RC.branchInUse);
      await session.xaEnd();
      assert.equal(await isListed(other, xid), false);
      assert.equal(await other.xaRollBack(xid), RC.ok);
      assert.equal(await session.xaPrepare(xid), RC.notFound);

      const second = await prepared(session);
      assert.equal(await isListed(other, second), true);
      assert.equal(await other.xaCommit(second), RC.ok);
      assert.equal(await session.xaCommit(second), RC.notFound);
    });
  });

  describe('out of turn', () => {
    it('are not found if unknown, and not started with the null format', async () => {
      const [session, xid] = [await xaSession(), rig.xid()];
      for (const step of ['xaPrepare', 'xaCommit', 'xaRollBack', 'xaForget'])
        assert.equal(await session[step](xid), RC.notFound, step);
      assert.equal(await session.xaStart(xid, XA_FLAG.resume), RC.notFound);
      assert.equal(await session.xaStart({ ...xid, formatId: -1 }), RC.invalidParameter);
    });

    it('end the connection at an xid of more than 121 bytes', async () => {
      const xid = { formatId: 7, globalId: Buffer.alloc(64), branch: Buffer.alloc(58) };
      const session = await xaSession();
      assert.notEqual(await session.xaStart(xid), RC.ok);
      await session.peer.closed;
    });

    it('refuse a step at the wrong stage, and can be used again once finished', async () => {
      const session = await xaSession();
      const xid = await ended(session);
      assert.equal(await session.xaStart(xid), RC.branchInUse);
      assert.equal(await session.xaCommit(xid), RC.invalidOperation);
      assert.equal(await session.xaPrepare(xid), RC.ok);
      assert.equal(await session.xaPrepare(xid), RC.invalidOperation);
      assert.equal(await session.xaForget(xid), RC.invalidOperation);
      assert.equal(await session.xaStart(xid), RC.branchInUse);
      assert.equal(await session.xaCommit(xid, true), RC.ok);
      assert.equal(await session.xaStart(xid), RC.ok);
      assert.equal(await session.xaEnd([], XA_FLAG.fail), RC.ok);
      assert.equal(await session.xaPrepare(xid), RC.rolledBack);
    });

    it('are resumed only by the session that suspended them, and joined by any', async () => {
      const [to, session, other, xid] = [await rig.queue(), await xaSession(), await xaSession(), rig.xid()];
      await session.xaStart(xid);
      await session.xaEnd([], XA_FLAG.suspend);
      assert.equal(await other.xaStart(xid, XA_FLAG.resume), RC.notFound);
      assert.equal(await other.xaRollBack(xid), RC.branchInUse);
      for (const [member, flag, body] of [
        [session, XA_FLAG.resume, 'a'],
        [other, XA_FLAG.join, 'b'],
      ]) {
        assert.equal(await member.xaStart(xid, flag), RC.ok);
        await member.send(to, body);
        await member.xaEnd();
      }
      assert.equal(await session.xaCommit(xid, true), RC.ok);
      assert.deepEqual(await contentsOf(to), ['a', 'b']);
    });
  });

  it('are listed for all clients, in parts, as they were when the scan began', async () => {
    const [first, second, scanner] = [await xaSession(), await xaSession(), await xaSession()];
    const xids = [await prepared(first), await prepared(second), await prepared(second)];
    const all = await scanner.xaRecover();
    for (const xid of xids) assert.ok(all.includes(xidText(xid)));

    const parts = await scanner.xaRecover(XA_FLAG.startScan, 2);
    assert.equal(parts.length, 2);
    const late = await prepared(first);
    parts.push(...(await scanner.xaRecover(XA_FLAG.none)));
    assert.deepEqual(parts.toSorted(), all.toSorted());
    // That scan is over, so this begins another.
    assert.ok((await scanner.xaRecover(XA_FLAG.none)).includes(xidText(late)));
    assert.deepEqual(await scanner.xaRecover(XA_FLAG.endScan), []);
    for (const xid of [...xids, late]) assert.equal(await scanner.xaRollBack(xid), RC.ok);
  });

  for (const [outcome, rc, contents] of [
    ['commit', RC.heuristicCommit, ['a']],
    ['rollback', RC.heuristicRollback, []],
  ]) {
    it(`stay listed after an administrator's ${outcome}, until they are forgotten`, async () => {
      const [to, session] = [await rig.queue(), await xaSession()];
      const xid = await prepared(session, { to, bodies: ['a'] });
      await rig.decideBranch(xid, outcome);
      assert.deepEqual(await contentsOf(to), contents);
      assert.deepEqual([await session.xaCommit(xid), await session.xaRollBack(xid)], [rc, rc]);
      assert.equal(await isListed(session, xid), true);
      assert.equal(await session.xaForget(xid), RC.ok);
      assert.equal(await isListed(session, xid), false);
    });
  }
});
