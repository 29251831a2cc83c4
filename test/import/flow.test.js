const assert = require('node:assert/strict');
const fc = require('fast-check');
const { reportText } = require('../../dist/lib/import/report');
const { removeRule } = require('../../dist/lib/import/model/to-flow');
const { planFlow } = require('../../dist/lib/config/planner');
const { RULE_TYPES } = require('../../dist/lib/rules/rule-types');
const { assertLines, configuration, EAST, fixture, imported, rule } = require('./support');

const problemsIn = (nodes) => {
  const { rules, readers, writers } = planFlow(nodes);
  return [...rules.values(), ...readers.values(), ...writers.values()].flatMap(({ problems }) => problems);
};
const manyRules = (count, ruleOf) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`R${index}`, ruleOf(index)]));

describe('an imported flow', () => {
  const plant = imported(fixture('plant.json'));

  it('behaves as the rules did in Amlen', () => {
    const valuesOf = (property, ...types) => [
      ...new Set(types.flatMap(plant.ofType).map((node) => node[property])),
    ];
    assert.deepEqual(valuesOf('protocol', 'amlen-broker'), ['native']);
    assert.deepEqual(valuesOf('whenDisabled', 'mapping-rule'), ['remove']);
    assert.deepEqual(valuesOf('conversion', 'mq-in', 'mq-out', 'amlen-out'), ['amlen']);
    assert.deepEqual(valuesOf('standby', 'mapping-rule'), [undefined]);
    assert.deepEqual(plant.problems, []);
    assert.deepEqual(
      problemsIn(plant.nodes).map(({ code }) => code),
      ['SUB_LEVEL_INTERCEPTS'],
    );
    const outputs = plant
      .named('Telemetry')
      .wires.map(([id]) => plant.nodes.find((node) => node.id === id).name);
    assert.deepEqual(outputs, ['to East', 'to West']);
  });

  it('has a labelled frame for each rule, none on another or off the canvas', () => {
    const rules = manyRules(64, (index) =>
      rule(1, `t${index}`, 'Q', { QueueManagerConnection: 'East,East' }),
    );
    const { nodes, ofType, problems } = imported(configuration(rules));
    assert.deepEqual(problems, []);
    assert.equal(ofType('group')[0].name, 'Type 1: Amlen topic t0 → MQ queue Q');
    ofType('group').forEach((group, index, groups) => {
      const above = groups[index - 1];
      assert.ok(group.y >= (above?.z === group.z ? above.y + above.h : 0) && group.y + group.h < 8000);
      const members = nodes.filter(({ g }) => g === group.id);
      assert.deepEqual(
        members.map(({ id }) => id),
        group.nodes,
      );
      assert.equal(new Set(members.map(({ x, y }) => `${x} ${y}`)).size, 4);
      for (const { x, y } of members)
        assert.ok(x > group.x && x < group.x + group.w && y > group.y && y < group.y + group.h);
    });
  });

  it('loses the frame with its rule', () => {
    const left = removeRule(plant.nodes, 'Telemetry');
    assert.equal(left.filter(({ type }) => type === 'group').length, 2);
  });

  it('exports the rules that it was made of', () => {
    const anyRule = fc.record({
      type: fc.constantFrom(...RULE_TYPES),
      names: fc.array(fc.constantFrom('East', 'West'), { minLength: 1, maxLength: 3 }),
      topic: fc.constantFrom('a', 'a/b/', 'größe サイズ', '<b>&', "it's"),
      Enabled: fc.boolean(),
      MaxMessages: fc.integer({ min: 1, max: 20_000_000 }),
      SubLevel: fc.nat(9),
    });
    const ruleOf = ({ type: { number, from, to }, names, topic, SubLevel, ...more }, index) => {
      const nameAt = ({ kind }, role) => (kind === 'queue' ? `${role}${index}` : `${role}${index}/${topic}`);
      return rule(number, nameAt(from, 'S'), nameAt(to, 'D'), {
        QueueManagerConnection: names.join(','),
        RetainedMessages: to.kind !== 'queue' && names.length === 1 ? 'All' : 'None',
        ...(from.side === 'mq' && from.kind !== 'queue' && { SubLevel }),
        ...more,
      });
    };
    const login = { SSLCipherSpec: '', ChannelUserName: '', ChannelUserPassword: '' };
    const connections = { East: { ...EAST, ...login }, West: { ...EAST, ...login, QueueManagerName: 'QM2' } };
    const returns = (drawn, standby) => {
      const rules = manyRules(drawn.length, (index) => ruleOf(drawn[index], index));
      const given = { Version: 'v1', QueueManagerConnection: connections, DestinationMappingRule: rules };
      const { exported, problems } = imported(given, { standby });
      assert.deepEqual([exported(), problems], [given, []]);
    };
    fc.assert(fc.property(fc.array(anyRule, { minLength: 1, maxLength: 6 }), fc.boolean(), returns), {
      seed: 6,
      numRuns: 40,
    });
  });

  describe('with transitive rules', () => {
    const chain = (more) => ({
      Out: rule(1, 'a', 'Q'),
      Back: rule(3, 'Q', 'b', more),
      Other: rule(1, 'c', 'P'),
    });

    it('allows a chain with a warning, even before all its rules are enabled', () => {
      for (const more of [{}, { Enabled: false }]) {
        const { problems, ofType, nodes } = imported(configuration(chain(more)), { standby: true });
        assertLines(problems, /^warning: .*"Out": .*chain.*"allow chain" is set/, /^warning: .*"Back"/);
        assert.deepEqual(
          ofType('mapping-rule').map(({ allowChain }) => allowChain),
          [true, true, undefined],
        );
        assert.deepEqual(problemsIn(nodes.map((node) => ({ ...node, enabled: true, standby: false }))), []);
      }
    });

    it('refuses a loop, with or without the file of connections', () => {
      const rules = chain({ Destination: 'a' });
      for (const given of [configuration(rules), { DestinationMappingRule: rules }]) {
        const errors = imported(given, { standby: true }).problems.filter((line) => line.startsWith('error'));
        assertLines(errors, /"Out": .*loop/, /"Back": .*loop/);
      }
    });

    it('says which running rule it would stop, and stops none while on standby', () => {
      const { Out, Back } = chain();
      const into = imported(configuration({ Out })).nodes;
      const { problems, nodes } = imported(configuration({ Back }), { into, standby: true });
      assertLines(
        problems,
        /^warning: .*"Back"/,
        /^error: The flow's mapping-rule "Out" would stop: .*chain/,
      );
      assert.deepEqual(problemsIn([...into, ...nodes]), []);
    });
  });

  it('keeps the 65th rule, and says that it is one too many', () => {
    const { problems, ofType } = imported(configuration(manyRules(65, (index) => rule(1, `t${index}`, 'Q'))));
    assertLines(problems, /^error: .*"R64" is rule 65/);
    assert.equal(ofType('mapping-rule').length, 65);
  });

  it('joins a flow without touching it, and uses its servers where they are the same', () => {
    const into = imported(configuration({ Old: rule(1, 'a', 'Q') })).nodes;
    const rules = { Old: rule(1, 'b', 'Q'), New: rule(1, 'c', 'Q') };
    const same = imported(configuration(rules), { into });
    assertLines(same.problems, /^warning: .*"Old"/);
    assert.deepEqual(same.codes, ['RULE_EXISTS']);
    assert.deepEqual(
      same.nodes.map(({ type }) => type),
      ['tab', 'group', 'mapping-rule', 'amlen-in', 'mq-out'],
    );
    assert.deepEqual(imported({ DestinationMappingRule: rules }, { into }).nodes, same.nodes);

    const elsewhere = { QueueManagerConnection: { East: { ...EAST, QueueManagerName: 'NORTH' } } };
    const { nodes, ofType, named, codes } = imported(configuration(rules, elsewhere), {
      into,
      broker: 'other',
    });
    assert.deepEqual(codes, ['RULE_EXISTS', 'CONNECTION_NAME_SHARED']);
    assert.equal(ofType('mq-out')[0].connection, named('East').id);
    assert.equal(new Set([...into, ...nodes].map(({ id }) => id)).size, into.length + nodes.length);
  });

  it('uses the servers of an earlier import again, though their addresses have been corrected', () => {
    const Old = rule(1, 'a', 'Q');
    const edited = (edits) =>
      imported(configuration({ Old })).nodes.map((node) => ({ ...node, ...edits[node.type] }));
    const into = edited({
      'mq-connection': { connectionName: 'north(1)' },
      'amlen-broker': { host: 'north' },
    });
    const { ofType, codes } = imported(configuration({ Old, New: rule(1, 'b', 'Q') }), { into });
    assert.deepEqual([ofType('mq-connection'), ofType('amlen-broker')], [[], []]);
    assert.deepEqual(codes, ['RULE_EXISTS', 'CONNECTION_EXISTS']);
    const renamed = edited({ 'mq-connection': { queueManager: 'NORTH' } });
    assert.deepEqual(imported(configuration({ Old }), { into: renamed }).nodes, []);
  });

  it('takes the broker from the user, or else from an endpoint that takes JMS', () => {
    const Endpoint = {
      A: { Port: 1, Enabled: false },
      B: { Port: 1883, Protocol: 'MQTT' },
      C: { Port: 16103, Protocol: 'JMS,MQTT', Interface: '10.0.0.7', SecurityProfile: 'Tls' },
    };
    const addressOf = (more, broker) => {
      const { host, port } = imported(configuration({ R: rule(1, 'a', 'Q') }, more), { broker }).named(
        'Amlen',
      );
      return `${host} ${port}`;
    };
    assert.equal(addressOf({}), 'localhost 16102');
    assert.equal(addressOf({ Endpoint }), '10.0.0.7 16103');
    assert.equal(addressOf({ Endpoint }, 'amlen'), 'amlen 16103');
    assert.equal(addressOf({ Endpoint }, '[::1]:9'), '::1 9');
    for (const bad of ['tcp://amlen', 'amlen:0', 'a b'])
      assert.throws(() => addressOf({}, bad), { code: 'ADDRESS_INVALID' });
  });

  it('carries a real password only into the credentials of the editor', () => {
    const credentialsOf = (ChannelUserPassword, keepsPasswords, more) => {
      const East = { ...EAST, ChannelUserName: 'app', ChannelUserPassword };
      const { named, report } = imported({ QueueManagerConnection: { East }, ...more }, { keepsPasswords });
      return [named('East').credentials.password, /password of .*" (is \w+)/.exec(report.attention)?.[1]];
    };
    assert.deepEqual(credentialsOf('secret', true), ['secret', undefined]);
    assert.deepEqual(credentialsOf('secret', false), [undefined, 'is left']);
    assert.deepEqual(credentialsOf('XXXXXX', true), [undefined, 'is masked']);
    assert.deepEqual(credentialsOf('47ba', true, { ServerUID: 'x' }), [undefined, 'is encrypted']);
  });

  describe('its report', () => {
    it('gives the guarantee with its state queue, and lists what needs attention', () => {
      assert.match(
        reportText(plant.report),
        /Every rule is set to exactly once.*\nDEFINE QLOCAL\('AMLEN.MQ.STATE'\)/s,
      );
      assertLines(
        plant.report.attention,
        /password of the connection "West" is masked/,
        /"West" uses TLS .* key repository/,
        /reach Amlen at localhost:16102. That is a guess/,
        /Maximum Messages is not in force for "Telemetry" \(100000\):/,
        /not on standby/,
      );
      const off = imported(configuration({ R: rule(3, 'Q', 'a') }, { MQConnectivityEnabled: false }), {
        standby: true,
      });
      assertLines(off.report.attention, /reach Amlen/, /Amlen runs none of these rules/);
    });

    it("disables Amlen's rule last for a topic, and first for a queue", () => {
      const [topic, disabled, queue] = imported(fixture('plant.json'), { standby: true }).report.moves;
      assertLines(
        topic.cutOver,
        /^Clear Standby/,
        /^Wait .*backlog/,
        /^Disable .*"Telemetry":\{"Enabled":false/,
      );
      assertLines(topic.wayBack, /^Enable the rule in Amlen/, /^Wait .*backlog/, /^Tick Standby/);
      assertLines(queue.cutOver, /^Disable the rule in Amlen/, /^Clear Standby/);
      assertLines(queue.wayBack, /^Tick Standby/, /^Enable the rule in Amlen/);
      assert.match(disabled.why, /disabled in Amlen/);
    });

    it("stays with the nodes, where a user's marks make no link or tag", () => {
      const name = 'R <img src> ![a](http://x) www.x.y';
      const { named, ofType } = imported(configuration({ [name]: rule(1, 'a', 'Q') }));
      for (const { info } of [named(name), ofType('tab')[0]]) {
        assert.match(info, /R &#60;img src/);
        assert.doesNotMatch(info, /[<[]|http:|www\./);
      }
    });
  });
});
