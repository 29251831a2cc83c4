const assert = require('node:assert/strict');
const { overlap } = require('../../dist/lib/rules/names');
const { topic, rule, reader, writer, verdict, assertLines } = require('./cluster-flows');

const SHARED = { cluster: 'SALES', proxysub: 'FORCE' };
const reading = (source, more) => rule('r', 9, source, 'x', more);
const writing = (destination, more) => rule('w', 7, 'y', destination, more);

describe('a node under cluster topics', () => {
  it('has nothing to hear of topics that keep their defaults', () => {
    assertLines(verdict(topic('T', 'a'), topic('U', 'b', SHARED), reading('a'), writing('b')));
  });

  it('cannot publish or subscribe where that is inhibited, by the nearest topic that says', () => {
    const topics = [topic('TOP', 'a', { pub: 'DISABLED', sub: 'DISABLED' }), topic('MID', 'a/b')];
    assertLines(
      verdict(topics, reading('a/b/c'), writing('a/b'), reader('in', 'a/+/z'), writer('out', 'a')),
      /^r error SUBSCRIBE_INHIBITED: Source .* QM1.*"TOP".*"Subscribe" to "Allowed"/,
      /^w error PUBLISH_INHIBITED: Destination .* this flow says .*QM1.*"TOP"/,
      /^in error SUBSCRIBE_INHIBITED/,
      /^out error PUBLISH_INHIBITED/,
    );
    const open = topic('OPEN', 'a/b/c', { pub: 'ENABLED', sub: 'ENABLED' });
    assertLines(verdict(topics, open, reading('a/b/c'), writer('out', 'ab')));
  });

  it('is warned of an inhibited branch of the subtree that it writes', () => {
    const closed = topic('T', 'a/b', { pub: 'DISABLED' });
    assertLines(verdict(closed, writing('a'), writer('out', 'a')), /^w warning PUBLISH_INHIBITED: .* "a\/b"/);
  });

  it('goes only by topics that are in force on its queue manager', () => {
    const closed = (more) => topic('T', 'a', { sub: 'DISABLED', ...more });
    const member = topic('OTHER', 'z', { connection: 'QM2', cluster: 'SALES' });
    const there = reading('a', { on: 'QM2' });
    assertLines(verdict(closed({ d: true }), reading('a')));
    assertLines(verdict(closed(), member, there));
    assertLines(verdict(closed(SHARED), there));
    assertLines(verdict(closed(SHARED), member, there), /^r error SUBSCRIBE_INHIBITED: .* QM2/);
    const override = { ...topic('T', 'a', { connection: 'QM2' }), id: 'local' };
    assertLines(verdict(closed(SHARED), member, override, there));
  });

  it('is told that it waits where durable subscriptions are inhibited, unless it is not durable', () => {
    const nodes = [topic('T', 'a', { dursub: 'NO' }), reading('a/b'), reader('in', 'a', { durable: false })];
    assertLines(verdict(...nodes), /^r warning DURABLE_INHIBITED/);
  });

  it('is warned of a blocked wildcard only if it hides something', () => {
    const blocked = topic('T', 'a/b', { wildcard: 'BLOCK' });
    for (const filter of ['a/#', '#', 'a/+', '+/b/c', '#/c'])
      assertLines(verdict(blocked, reader('in', filter)), /^in warning WILDCARD_BLOCKED: .* "a\/b"/);
    for (const filter of ['a/b/#', 'a/b', 'a', 'a/c/#', '+', 'a/b/+'])
      assertLines(verdict(blocked, reader('in', filter)));
  });

  it('is warned of a scope that keeps messages on one queue manager', () => {
    const scoped = (more) => topic('T', 'a', more);
    assertLines(
      verdict(scoped({ pubscope: 'QMGR' }), writing('a')),
      /^w warning SCOPE_IS_LOCAL: .* QM1.*"Publication scope"/,
    );
    assertLines(
      verdict(scoped({ subscope: 'QMGR' }), reading('a')),
      /^r warning SCOPE_IS_LOCAL: .* QM1.*"Subscription scope"/,
    );
    assertLines(verdict(scoped({ pubscope: 'QMGR' }), reading('a')));
    assertLines(
      verdict(scoped({ ...SHARED, pubscope: 'QMGR' }), reading('a')),
      /SCOPE_IS_LOCAL: .*"Publication scope"/,
    );
    assertLines(
      verdict(scoped({ ...SHARED, subscope: 'QMGR' }), writing('a')),
      /SCOPE_IS_LOCAL: .*"Subscription scope"/,
    );
    assertLines(verdict(topic('T', 'a/b', { pubscope: 'QMGR' }), writing('a')), /SCOPE_IS_LOCAL: .* "a\/b"/);
    assertLines(verdict(topic('T', 'a/b', { subscope: 'QMGR' }), reading('a')));
  });

  it('is warned of a delivery option that lets MQ skip a full subscription', () => {
    const lenient = topic('T', 'a', { pmsgdlv: 'ALLAVAIL', npmsgdlv: 'ALLAVAIL' });
    const both = [/FULL_SUBSCRIPTION_SKIPPED: .* persistent/, /FULL_SUBSCRIPTION_SKIPPED: .* non-persistent/];
    assertLines(verdict(lenient, reading('a')), ...both);
    assertLines(verdict(lenient, writer('out', 'a/b')), ...both);
    const durableOnly = topic('T', 'a', { pmsgdlv: 'ALLDUR' });
    assertLines(verdict(durableOnly, reader('in', 'a')));
    assertLines(verdict(durableOnly, reader('in', 'a', { durable: false })), /"To all subscribers"\.$/);
  });

  it('is warned that a first-use proxy subscription can miss early publications', () => {
    const early = /^r warning PROXY_SUBSCRIPTION_LATE: .* "T"/;
    const clustered = topic('T', 'a/b', { cluster: 'SALES' });
    assertLines(verdict(clustered, reading('a/b/c')), early);
    assertLines(verdict(clustered, reading('a')), early);
    assertLines(verdict(clustered, topic('U', 'a/b/c', { proxysub: 'FORCE' }), reading('a/b/c')));
    assertLines(verdict(clustered, writing('a/b')));
  });

  it('is warned when the persistence that it defers is none', () => {
    const deferring = writing('a/b', { out: { deferPersistence: true } });
    assertLines(verdict(topic('T', 'a'), deferring), /^w warning NOT_PERSISTENT/);
    assertLines(verdict(topic('T', 'a', { defpsist: 'YES' }), deferring));
    assertLines(verdict(deferring));
  });

  describe('that it picks', () => {
    it('must stay within it', () => {
      const picks = { clusterTopic: 'T' };
      assertLines(verdict(topic('T', 'a'), reading('a/b', picks), writer('out', '', picks)));
      assertLines(
        verdict(topic('T', 'a'), reading('ab', picks), reader('in', '+/a', picks)),
        /^r error OUTSIDE_CLUSTER_TOPIC: .*"T".*"a"/,
        /^in error OUTSIDE_CLUSTER_TOPIC/,
      );
    });

    it('is checked against it before it is wired, and when each message names its topic', () => {
      const closed = topic('T', 'a', { pub: 'DISABLED' });
      const [, unwired] = writing('a', { clusterTopic: 'T' });
      const lines = verdict(closed, unwired, writer('out', '', { clusterTopic: 'T' }));
      assertLines(lines, /OUTPUT_NOT_WIRED/, /^w error PUBLISH_INHIBITED/, /^out error PUBLISH_INHIBITED/);
    });

    it("joins that topic's cluster, and cannot pick a topic that another keeps to itself", () => {
      const there = reading('a', { on: 'QM2', clusterTopic: 'T' });
      assertLines(
        verdict(topic('T', 'a', { ...SHARED, sub: 'DISABLED' }), there),
        /^r error SUBSCRIBE_INHIBITED: .* QM2/,
      );
      assertLines(verdict(topic('T', 'a'), there), /^r error CLUSTER_TOPIC_NOT_SHARED: .* QM1/);
    });

    it('hears if it is missing or disabled', () => {
      const picking = reading('a', { clusterTopic: 'T' });
      assertLines(verdict(picking), /^r error NODE_MISSING: Cluster topic/);
      assertLines(verdict(topic('T', 'a', { d: true }), picking), /^r warning CLUSTER_TOPIC_DISABLED/);
    });
  });

  describe('and another mq-in', () => {
    const second = { id: 'second', type: 'mq-in', connection: 'QM2', wires: [['r']] };
    const member = topic('OTHER', 'z', { connection: 'QM2', cluster: 'SALES' });

    it('is warned when its rule would forward a publication twice', () => {
      const through = /^r warning READ_TWICE: .*"r-in" and .*"second" .* through the cluster "SALES"/;
      assertLines(verdict(topic('T', 'a/b', SHARED), member, reading('a'), second), through);
      assertLines(verdict(topic('T', 'a', SHARED), reading('a'), second), /if QM2 is in the cluster "SALES"/);
      assertLines(verdict(topic('T', 'a'), member, reading('a'), second));
    });

    it('is not warned where a scope keeps the two apart', () => {
      for (const scope of ['pubscope', 'subscope']) {
        const lines = verdict(topic('T', 'a', { ...SHARED, [scope]: 'QMGR' }), member, reading('a'), second);
        assertLines(lines, /SCOPE_IS_LOCAL: .* QM1/, /SCOPE_IS_LOCAL: .* QM2/);
      }
    });

    it('is warned where their filters overlap', () => {
      const pair = (one, other, more) => [reader('one', one), reader('other', other, more)];
      const [shared, away] = [[topic('T', 'a', SHARED), member], { connection: 'QM2' }];
      assertLines(
        verdict(shared, pair('a/+/c', 'a/b/#', away)),
        /^one warning READ_TWICE/,
        /^other warning READ_TWICE/,
      );
      assertLines(verdict(shared, pair('a/#', 'a/b')), /READ_TWICE: .* QM1/, /READ_TWICE: .* QM1/);
      assertLines(verdict(shared, pair('a/+/c', 'a/b/d', away)));
      assertLines(verdict(shared, pair('b/#', 'b/#')));
    });
  });
});

describe('two topic filters', () => {
  const upTo = (length, levels) =>
    length === 0
      ? []
      : [...levels, ...upTo(length - 1, levels).flatMap((rest) => levels.map((one) => `${one}/${rest}`))];
  const patternOf = (filter) =>
    new RegExp(`^${`/${filter}`.replaceAll('/#', '(/.)*').replaceAll('+', '.')}$`);

  it('overlap just when some topic matches both', () => {
    const topics = upTo(5, ['a', 'b']);
    const filters = upTo(3, ['a', 'b', '+', '#']).map((filter) => {
      const pattern = patternOf(filter);
      return { filter, matched: new Set(topics.filter((name) => pattern.test(`/${name}`))) };
    });
    for (const one of filters) {
      for (const other of filters) {
        const expected = [...one.matched].some((name) => other.matched.has(name));
        assert.equal(overlap(one.filter, other.filter), expected, `${one.filter} and ${other.filter}`);
      }
    }
  });
});
