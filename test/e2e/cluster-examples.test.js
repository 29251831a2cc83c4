const assert = require('node:assert/strict');
const { DRIVERS } = require('../support/drivers');
const { startNodeRed } = require('../support/node-red');
const { standInEnv, startSandbox } = require('../support/queue-manager');

/** An example on a sandbox that the test controls, fed by the test, with probes for its debug nodes. */
function underTest(nodes, mq, driver) {
  const ports = { 18830: mq.amlenPort, 14140: mq.mqPort };
  return JSON.parse(JSON.stringify(nodes).replace(/18830|14140/g, (port) => ports[port]))
    .filter(({ type }) => type !== 'bridge-sandbox' && type !== 'inject')
    .map((node) => ({
      ...node,
      ...(node.type === 'debug' && { type: 'probe' }),
      ...(node.type === 'mq-connection' && { driver }),
    }));
}

for (const { driver, label } of DRIVERS) {
  describe(`the cluster examples, on ${label}`, () => {
    let red, mq;
    const payloads = (id, count) =>
      red.until(() => red.messages(id).length >= count && red.messages(id).map(({ payload }) => payload));
    const feed = (id, topic, ...texts) => red.inject(id, ...texts.map((payload) => ({ topic, payload })));

    before(async () => {
      const nodes = ['Cluster topic', 'Alias and cluster queue'].flatMap((name) =>
        require(`../../examples/${name}.json`),
      );
      const scripts = nodes.flatMap(({ mqsc }) => (mqsc ? `* Queue manager: QM1\n${mqsc}` : []));
      mq = await startSandbox({ mqsc: scripts.join('\n') });
      const flow = underTest(nodes, mq, driver);
      red = await startNodeRed({ flow, env: standInEnv() });
      await red.running(...flow.filter(({ type }) => /-in$|^mapping-rule$/.test(type)).map(({ id }) => id));
    });
    after(() => Promise.all([red?.stop(), mq?.stop()]));

    it('bring a publication on one queue manager to a rule on another, through a cluster topic', async () => {
      const filtersOn = async (name) => (await mq.on(name).subscriptions()).map(({ filter }) => filter);
      assert.deepEqual([await filtersOn('QM1'), await filtersOn('QM2')], [[], ['retail/prices/#']]);
      feed('cluster-topic-office', 'retail/prices/apples', '1.20');
      assert.deepEqual(await payloads('cluster-topic-debug', 1), ['1.20']);
      assert.equal(red.messages('cluster-topic-debug')[0].topic, 'shelves/prices/apples');
      assert.equal((await mq.definition('TOPIC', 'RETAIL.PRICES')).CLUSTER, 'RETAIL');
    });

    it('bring a put to an alias to a queue two hops away', async () => {
      const hub = mq.on('QM2');
      await hub.mqsc('ALTER QLOCAL(QM3) GET(DISABLED)');
      feed('alias-device', 'depot/shipments', 'crate');
      await red.until(async () => (await hub.depth('QM3')) === 1, 'the shipment to wait at the hub');
      await hub.mqsc('ALTER QLOCAL(QM3) GET(ENABLED)');
      assert.deepEqual(await payloads('alias-shipments-qm3-debug', 1), ['crate']);
    });

    it("spread puts over a cluster queue's instances", async () => {
      feed('alias-device', 'depot/invoices', 'a', 'b', 'c', 'd');
      const shares = [
        await payloads('alias-invoices-qm2-debug', 2),
        await payloads('alias-invoices-qm3-debug', 2),
      ];
      assert.deepEqual(shares.map((share) => share.join('')).sort(), ['ac', 'bd']);
    });
  });
}
