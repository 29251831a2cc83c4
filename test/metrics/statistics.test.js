const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const fc = require('fast-check');
const { RuleMeters } = require('../../dist/lib/metrics/rule-meters');
const { describeHeld } = require('../../dist/lib/metrics/held-message');
const { Pauses } = require('../../dist/lib/state/pauses');
const { metricsOf } = require('../../dist/lib/metrics/prometheus');
const { Fault } = require('../../dist/lib/common/errors');
const { Hold } = require('../../dist/lib/engine/hold');

describe('metrics', () => {
  const LABEL = String.raw`[a-z_]+="(?:[^"\\\p{Cc}\u2028\u2029]|\\["\\n])*"`;
  const SAMPLE = new RegExp(String.raw`^amlen_mq_[a-z_]+(\{${LABEL}(,${LABEL})*\})? [\d.]+$`, 'u');
  const samplesOf = (text, more) => {
    const account = new RuleMeters();
    const connections = [{ ...account.traffic('source', 'qm'), id: text, name: text }];
    const texts = { id: text, name: text, source: text, destination: text };
    const rule = {
      ...account.totals((fault) => fault),
      ...texts,
      kind: 'rule',
      state: 'paused',
      delivery: 'at-least-once',
      whyAtLeastOnce: { code: 'NO_STATE_QUEUE' },
      held: [],
      connections,
      ...more,
    };
    const definitions = [{ id: text, type: 'mq-alias', object: text, queueManager: text, state: 'agrees' }];
    const set = {
      owner: { id: text, kind: 'rule', name: text },
      count: 1,
      savedAt: 1000,
      isDue: more?.isDue,
      hasConsumer: true,
    };
    const saved = { sets: [set], bytes: 1, limitBytes: 2 };
    const inDoubt = [{ key: 'k', id: text, rule: text, queueManager: text, stateQueue: text, since: 1000 }];
    const users = [{ id: text, name: text, role: 'backout' }];
    const deadLetterQueues = [{ queue: text, server: text, serverId: text, users, depth: more?.depth }];
    const lists = { rules: [rule], otherNodes: [], leftovers: [], definitions, inDoubt, deadLetterQueues };
    const figures = { isStarted: true, ruleCount: 1, saved, ...lists };
    const lines = metricsOf(figures).split('\n');
    assert.equal(lines.pop(), '');
    return lines.filter((line) => !/^# (HELP|TYPE) amlen_mq_/.test(line));
  };

  it('keep any name inside its label', () => {
    const awkward = fc.constantFrom('"', '\\', '\n', '\r', '\0', '} 1', '\ud83d', '\u2028', 'x'.repeat(255));
    const count = samplesOf('plain').length;
    const holds = (parts) => {
      const samples = samplesOf(parts.join(''));
      assert.equal(samples.length, count);
      for (const sample of samples) assert.match(sample, SAMPLE);
    };
    fc.assert(fc.property(fc.array(fc.oneof(awkward, fc.string({ unit: 'binary' }))), holds), { seed: 6 });
    assert.ok(
      samplesOf('a"\\\n').includes('amlen_mq_rule_retried_total{rule="a\\"\\\\\\n",id="a\\"\\\\\\n"} 0'),
    );
  });

  it('give times in seconds and one state, and leave out what is unknown', () => {
    const named = (name, more) => samplesOf('R', more).filter((line) => line.includes(name));
    assert.deepEqual(named('latency', { latency: { sum: 1500, samples: 3, buckets: [0, 2] } }), [
      'amlen_mq_rule_latency_seconds_bucket{rule="R",id="R",le="0.001"} 0',
      'amlen_mq_rule_latency_seconds_bucket{rule="R",id="R",le="0.0025"} 2',
      'amlen_mq_rule_latency_seconds_bucket{rule="R",id="R",le="+Inf"} 3',
      'amlen_mq_rule_latency_seconds_sum{rule="R",id="R"} 1.5',
      'amlen_mq_rule_latency_seconds_count{rule="R",id="R"} 3',
    ]);
    assert.deepEqual(
      named('_state').filter((line) => line.endsWith(' 1')),
      [
        'amlen_mq_rule_state{rule="R",id="R",state="paused"} 1',
        'amlen_mq_definition_state{object="R",id="R",type="mq-alias",queue_manager="R",state="agrees"} 1',
      ],
    );
    assert.deepEqual(named('in_doubt_messages'), []);
    assert.deepEqual(named('unsettled', { oldestAge: 2500 }), [
      'amlen_mq_rule_oldest_unsettled_age_seconds{rule="R",id="R"} 2.5',
    ]);
    assert.deepEqual(named('queue_depth'), []);
    assert.deepEqual(named('backlog'), []);
    assert.deepEqual(named('backlog', { backlog: 0 }), ['amlen_mq_rule_backlog_messages{rule="R",id="R"} 0']);
  });

  it('include every name, label and state that the alert rules use', () => {
    const text = fs.readFileSync(path.join(__dirname, '../../docs/alerts.yml'), 'utf8');
    const alerts = text
      .replace(/^ *#.*/gm, '')
      .split('- alert: ')
      .slice(1);
    const samples = [
      ...samplesOf('R', { depth: 1, whyAtLeastOnce: { code: 'AT_LEAST_ONCE_CHOSEN' } }),
      ...samplesOf('R', { delivery: 'exactly-once', isDue: true }),
    ];
    const seriesOf = (name) => samples.filter((line) => line.split(/[{ ]/)[0] === name).join();
    assert.ok(alerts.length > 0);
    for (const alert of alerts) {
      const selectors = [...alert.matchAll(/(amlen_mq_\w+)(?:\{(.*?)\})?/g)];
      const series = selectors.map(([, name, matchers = '']) => {
        assert.ok(seriesOf(name), name);
        for (const [, label, values] of matchers.matchAll(/(\w+)[=!]~?=?"(.*?)"/g))
          for (const value of values.split('|'))
            assert.ok(seriesOf(name).includes(`${label}="${value}"`), `${name} ${label} ${value}`);
        return seriesOf(name);
      });
      const has = (labels, lists) =>
        labels
          .filter((label) => !['job', 'instance'].includes(label))
          .forEach((label) =>
            lists.forEach((list) => assert.match(list, new RegExp(`[{,]${label}=`), alert)),
          );
      has(alert.match(/(?<=\$labels\.)\w+/g) ?? [], [series[0]]);
      has(/ by \((.*?)\)/.exec(alert)?.[1].split(', ') ?? [], [series[0]]);
      has(/ on \((.*?)\)/.exec(alert)?.[1].split(', ') ?? [], series);
    }
  });
});

describe("a rule's account", () => {
  it('never falls or jumps when the rule loses its in-node', () => {
    const account = new RuleMeters();
    account.meter('source', 'broker').commit(true);
    const destination = account.meter('destination', 'qm');
    for (const part of [1, 2, 3]) destination.commit(part === 1);
    account.countAt('destination');
    assert.equal(account.totals((fault) => fault).committed, 1);
    destination.commit(true);
    assert.equal(account.totals((fault) => fault).committed, 2);
  });

  it('counts each latency in every bucket from its own on, also after that', () => {
    const account = new RuleMeters();
    for (const ms of [31_000, 61_000, 301_000])
      account.meter('source', 'broker').timeSince(performance.now() - ms);
    account.countAt('destination');
    account.meter('destination', 'qm').timeSince(performance.now() - 61_000);
    const { samples, buckets } = account.totals((fault) => fault).latency;
    assert.deepEqual([...buckets.slice(-3), samples], [0, 1, 3, 4]);
  });
});

describe('the description of a held message', () => {
  const describeOf = (data, more) => {
    const why = new Fault('message', 'BAD', 'bad', 'Mend it.');
    const message = { body: { type: 'bytes', data }, headers: {}, properties: [], ...more };
    const hold = new Hold({ message }, {}, { why, target: '' }, why);
    return describeHeld(hold, 'R', { reader: { side: 'amlen' }, input: { kind: 'topic' } });
  };

  it('shows text as text, cut between characters, and anything else in hex', () => {
    assert.deepEqual(describeOf(Buffer.from('größe')).preview, { text: 'größe', isWhole: true });
    assert.deepEqual(describeOf(Buffer.from('€'.repeat(6000))).preview, {
      text: '€'.repeat(5461),
      isWhole: false,
    });
    assert.match(describeOf(Buffer.from([0x41, 0xff])).preview.text, /^0000 {2}41 ff +A\.$/);
  });

  it('stays small, whatever the message holds', () => {
    const huge = 'x'.repeat(100_000);
    const properties = Array.from({ length: 1000 }, () => ({ name: huge, type: 'int64', value: 1n }));
    const headers = { messageId: huge, correlationId: Buffer.from(huge), timestamp: 1e300 };
    const held = describeOf(Buffer.alloc(10_000_000), { properties, headers });
    assert.equal(held.size, 10_000_000);
    assert.ok(JSON.stringify(held).length < 64 * 1024);
  });
});

describe('the file of pauses', () => {
  let folder, warnings;
  const open = (where = folder) => new Pauses(where, (text) => warnings.push(text));
  beforeEach(() => ([folder, warnings] = [fs.mkdtempSync(path.join(os.tmpdir(), 'pauses-')), []]));
  afterEach(() => fs.rmSync(folder, { recursive: true }));

  it('pauses every rule if it is damaged, and the others stay so when one is resumed', () => {
    fs.writeFileSync(path.join(folder, 'amlen-mq-pauses.json'), '{"rule": 5}');
    open().remove('other', ['rule', 'other']);
    assert.deepEqual([open().get('rule').isInDoubt, open().get('other')], [true, undefined]);
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /^Cannot read .* so all are/);
  });

  it('refuses a pause that it cannot record', () => {
    const pauses = open(path.join(folder, 'missing'));
    assert.throws(() => pauses.add('rule'), /cannot be recorded/);
    assert.equal(pauses.get('rule'), undefined);
  });
});
