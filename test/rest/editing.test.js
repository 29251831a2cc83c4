const assert = require('node:assert/strict');
const { RULE, CONNECTION, done, refused, ruleFields } = require('./client');
const { useDesk } = require('./desk');

describe('the REST API, as it edits a flow', () => {
  const desk = useDesk();
  const { deploy, harmless, connectionFields } = desk;
  let red, api, qm;
  before(() => void ({ red, api, qm } = desk));

  describe('and exactly once', () => {
    const STATE = 'BRIDGE.STATE';
    const named = (name) => api.nodeCalled(name);
    beforeEach(() => red.deploy([desk.broker, { ...qm, queueManager: 'QM1', stateQueue: STATE }]));

    it('gives a new connection only the state queue that its queue manager is known to have', async () => {
      const same = await api.connection('Same', connectionFields({ QueueManagerName: 'QM1' }));
      const other = await api.connection('Other', connectionFields());
      assert.deepEqual(
        [(await named('Same')).stateQueue, (await named('Other')).stateQueue],
        [STATE, undefined],
      );
      assert.doesNotMatch(same.body.Message, /at least once/);
      assert.match(other.body.Message, /"Other" deliver at least once/);
    });

    it('makes automatic rules, and keeps the settings that Amlen has no field for', async () => {
      await done(api.rule('R', ruleFields()));
      assert.equal((await named('R')).delivery, undefined);
      const settings = { delivery: 'exactly-once', idempotencyKey: 'payload.id' };
      await red.deploy(
        (await api.flow()).map((node) => (node.name === 'R' ? { ...node, ...settings } : node)),
      );

      await done(api.connection('QM', { ChannelName: 'OTHER' }));
      await done(api.connection('Same', connectionFields({ QueueManagerName: 'QM1' })));
      await done(
        api.rule('R', { RuleType: 3, Source: 'IN', Destination: 'out', QueueManagerConnection: 'Same' }),
      );
      const { delivery, idempotencyKey } = await named('R');
      assert.deepEqual([{ delivery, idempotencyKey }, (await named('QM')).stateQueue], [settings, STATE]);

      await done(api.connection('Other', connectionFields()));
      await harmless(() => api.rule('R', { QueueManagerConnection: 'Other' }), '400 0305', /no state queue/);
    });
  });

  describe('with several callers', () => {
    it('loses no change, and lets just 64 rules in', async () => {
      const names = Array.from({ length: 70 }, (_, index) => `R${index}`);
      await done(
        api.post({ [RULE]: Object.fromEntries(names.slice(0, 50).map((name) => [name, ruleFields()])) }),
      );
      const [answers] = await Promise.all([
        Promise.all(names.slice(50).map((name) => api.rule(name, ruleFields()))),
        done(api.rule('R0', { Source: 'one' })),
        done(api.rule('R0', { Destination: 'TWO' })),
      ]);
      const made = names.filter((_, index) => index < 50 || answers[index - 50].code === '6011');
      assert.equal(answers.filter(({ code }) => code === '0306').length, 6);
      const rules = await api.list(RULE);
      assert.deepEqual(Object.keys(rules).sort(), made.sort());
      assert.deepEqual([rules.R0.Source, rules.R0.Destination], ['one', 'TWO']);
    });

    it("loses nothing to, or of, the editor's deploys", async () => {
      const v2 = { 'Node-RED-API-Version': 'v2', 'Node-RED-Deployment-Type': 'nodes' };
      const names = ['A', 'B', 'C', 'D', 'E', 'F'];
      async function addTabs() {
        for (const label of names) {
          await red.until(async () => {
            const { flows, rev } = (await api.send('GET', '/flows', undefined, v2)).body;
            const body = { flows: [...flows, { id: `tab${label}`, type: 'tab', label }], rev };
            return (await api.send('POST', '/flows', body, v2)).status === 200;
          });
        }
      }
      await Promise.all([addTabs(), ...names.map((name) => done(api.rule(name, ruleFields())))]);
      assert.deepEqual(Object.keys(await api.list(RULE)).sort(), names);
      const labels = (await api.flow()).flatMap(({ label }) => label ?? []);
      assert.deepEqual(labels.sort(), [...names, 'Amlen rules'].sort());
    });
  });

  describe('in one request', () => {
    it('makes connections before rules, or else nothing', async () => {
      const body = (last) => ({
        [RULE]: { A: ruleFields({ QueueManagerConnection: 'New' }), B: ruleFields(last) },
        [CONNECTION]: { New: connectionFields() },
      });
      await harmless(() => api.post(body({ Source: '#' })), '400 6210', /^The rule "B": Source/);
      await done(api.post(body()));
      assert.deepEqual(Object.keys(await api.list(RULE)), ['A', 'B']);
      await red.logged(/A caller created the connection "New" over REST/);
    });

    it("gives the codes that Amlen's own tests expect for null and RuleType 0, and gives Force back", async () => {
      await harmless(() => api.connection('QM', { ConnectionName: null }), '400 0112');
      await harmless(() => api.rule('New', { RuleType: 0 }), '400 0112');
      await harmless(() => api.rule('New', { RuleType: null }), '400 0127');
      await harmless(() => api.rule('New', { RuleType: 1 }), '400 0134');
      for (const [fields, Force] of [
        [{ Force: true }, true],
        [{ ChannelName: 'OTHER' }, true],
        [{ Force: null }, false],
      ]) {
        await done(api.connection('QM', fields));
        assert.equal((await api.list(CONNECTION)).QM.Force, Force);
      }
    });

    it('takes back what it listed, deploying nothing, and null for a default', async () => {
      await done(api.rule('A', ruleFields({ RuleType: 4, SubLevel: 0, MaxMessages: 7, AllowChain: true })));
      const { body } = await api.get(`configuration/${RULE}/`);
      assert.equal(await done(api.post(body)), 'Nothing had to change.');
      await done(api.rule('A', { RuleType: 2, MaxMessages: null, AllowChain: null }));
      const defaults = { RuleType: 2, MaxMessages: 5000, RetainedMessages: 'None' };
      assert.deepEqual((await api.list(RULE)).A, ruleFields(defaults));
      await refused(api.rule('A', { Source: null }), '400 0134');
      await refused(api.rule('A', { Name: 'B' }), '400 0112', /cannot change/);
      await refused(api.rule('A', null), '400 0137', /DELETE/);
    });

    it('takes any name that Amlen does', async () => {
      for (const name of ['__proto__', 'a/b/', 'a%2Fb?c', 'x<b>']) {
        await refused(api.get(`configuration/${RULE}/${encodeURIComponent(name)}`), '404 0136');
        await done(api.rule(name, ruleFields()));
        const { body } = await api.get(`configuration/${RULE}/${encodeURIComponent(name)}`);
        assert.deepEqual(Object.keys(body[RULE]), [name]);
        await done(api.delete(RULE, name));
      }
    });
  });

  it('refuses a loop, and a chain until each of its rules allows it', async () => {
    const back = (more) => api.rule('Back', ruleFields({ RuleType: 3, Source: 'Q', Enabled: true, ...more }));
    await done(api.rule('Out', ruleFields({ Enabled: true })));
    await harmless(() => back({ Destination: 'a/b', AllowChain: true }), '400 6210', /loop/);
    await harmless(() => back({ Destination: 'c', AllowChain: true }), '400 6210', /"Out".*AllowChain/);
    await done(api.rule('Out', { AllowChain: true }));
    await done(back({ Destination: 'c', AllowChain: true }));
  });

  describe('and its connections', () => {
    const credentials = async (name) =>
      (await api.send('GET', `/credentials/mq-connection/${(await api.nodeCalled(name)).id}`)).body;

    it('keeps a password that is left out, clears it with null, and never quotes it', async () => {
      await done(
        api.connection('New', connectionFields({ ChannelUserName: 'app', ChannelUserPassword: 'secret' })),
      );
      await done(api.connection('New', { ChannelUserName: 'other' }));
      const { user, has_password } = await credentials('New');
      assert.deepEqual([user, has_password], ['other', true]);
      await refused(api.connection('New', { ChannelUserPassword: null }), '400 0305');
      for (const password of [987654, '987654'.repeat(50), '${987654}', '__PWRD__', '  ']) {
        const { status, body } = await api.connection('New', { ChannelUserPassword: password });
        assert.equal(status, 400);
        assert.doesNotMatch(body.Message, /987654/);
      }
      await done(api.connection('New', { ChannelUserName: null, ChannelUserPassword: null }));
      assert.equal((await credentials('New')).has_password, false);
    });

    it('says so when it stores one that cannot work', async () => {
      const message = await done(api.connection('New', connectionFields({ SSLCipherSpec: 'ANY' })));
      assert.match(message, /"New" cannot be used yet: Key repository is empty/);
      const rule = ruleFields({ QueueManagerConnection: 'New', Enabled: true });
      assert.match(await done(api.rule('A', rule)), /"New" cannot be used yet/);
    });

    it("gives TLS the flow's one key repository, and takes it away again", async () => {
      const tls = {
        cipherSpec: 'ANY',
        keyRepository: 'keys.p12',
        credentials: { keyRepositoryPassword: 'k' },
      };
      await deploy({ ...qm, id: 'tls', name: 'Tls', ...tls });
      const keys = async () => [
        (await api.nodeCalled('New')).keyRepository,
        (await credentials('New')).has_keyRepositoryPassword,
      ];
      assert.doesNotMatch(
        await done(api.connection('New', connectionFields({ SSLCipherSpec: 'ANY' }))),
        /cannot/,
      );
      assert.deepEqual(await keys(), ['keys.p12', true]);
      assert.doesNotMatch(await done(api.connection('New', { SSLCipherSpec: null })), /cannot/);
      assert.deepEqual(await keys(), ['', false]);
    });
  });

  it('filters and cuts the statistics', async () => {
    const names = async (query) =>
      (await api.get(`monitor/${RULE}?${query}`)).body[RULE].map(({ RuleName }) => RuleName);
    assert.deepEqual(await names(''), []);
    const many = Array.from({ length: 26 }, (_, index) => [`R${index}`, ruleFields()]);
    const odd = ruleFields({ RuleType: 9, QueueManagerConnection: 'New' });
    await done(
      api.post({
        [CONNECTION]: { New: connectionFields() },
        [RULE]: { ...Object.fromEntries(many), 'a.b': odd },
      }),
    );
    for (const [query, count] of [
      ['', 25],
      ['ResultCount=10', 10],
      ['ResultCount=50&RuleType=Any', 27],
    ])
      assert.equal((await names(query)).length, count);
    for (const query of [
      'Name=a.b',
      'Name=*.*b',
      'Association=N*',
      'RuleType=mqTopicSubtreeToIMATopicSubtree',
    ])
      assert.deepEqual(await names(query), ['a.b']);
    assert.deepEqual(await names('Name=R2*2'), ['R22']);
    await refused(api.get(`monitor/${RULE}?Name=R.`), '404 0113');
    await refused(api.get(`monitor/${RULE}?ResultCount=7`), '400 0112', /25, 10, 50, 100/);
    await refused(api.get(`monitor/${RULE}?Nmae=a`), '400 0138');
  });
});
