const assert = require('node:assert/strict');
const fc = require('fast-check');
const { fileOf, MAX_FILE_BYTES } = require('../../dist/lib/import/user-file');
const { reportText } = require('../../dist/lib/import/report');
const { gzipSync } = require('node:zlib');
const { assertLines, configuration, CREATE_EAST, EAST, fixture, imported, rule } = require('./support');

const CREATE = 'imaserver create DestinationMappingRule QueueManagerConnection=East RuleType=1 Destination=Q';
const script = (...lines) => [CREATE_EAST, ...lines].join('\n');

describe("mistakes in Amlen's files", () => {
  const CASES = {
    'a bad value in JSON': [
      configuration({ R: rule(1, 'a/#', 'Q') }),
      'TOPIC_HAS_WILDCARD',
      /^error: f1, line 13: In the rule "R": Source has the wildcard level/,
    ],
    'a misspelt field': [
      script(`${CREATE} Name=R Source=a Enabld=False`),
      'FIELD_UNKNOWN',
      /^error: f1, line 2: .*"Enabld"/,
    ],
    'a bad value that an update sets': [
      script(
        `${CREATE} Name=R Source=a`,
        '',
        'imaserver update DestinationMappingRule Name=R MaxMessages=5,000',
      ),
      'VALUE_INVALID',
      /^error: f1, line 4: .*MaxMessages is "5,000"/,
    ],
    'a rule without a name': [script(`${CREATE} Source=a`), 'VALUE_MISSING', /^error: f1, line 2: .*Name/],
    'a value with a space and no quotes': [
      script(`${CREATE} Name=R Source=a b`),
      'NOT_KEY_VALUE',
      /line 2: .*"b"/,
    ],
    'an open quote': [script(`${CREATE} Name=R "Source=a`), 'QUOTE_UNCLOSED', /line 2: .*"Source"/],
    'a variable that is not set': [
      script(`${CREATE} Name=R Source=a/$SITE`),
      'VALUE_NEEDS_SHELL',
      /^error: f1, line 2: /,
    ],
    'a variable set under a condition': [
      script('if true; then S=a; else S=b; fi', `${CREATE} Name=R Source=a$S`),
      'VALUE_NEEDS_SHELL',
      /^error: f1, line 3: /,
    ],
    'a loop': [
      script('for i in 1 2; do', `${CREATE} Name=R Source=a$i`, 'done'),
      'COMMAND_CONDITIONAL',
      /^warning: f1, line 3: /,
      'VALUE_NEEDS_SHELL',
      /^error: f1, line 3: /,
    ],
    'two rules of one name': [
      script(`${CREATE} Name=R Source=a`, `${CREATE} Name=R Source=b`),
      'NAME_TAKEN',
      /^error: f1, line 3: .*"R"/,
    ],
    'an update of nothing': [
      script('imaserver update DestinationMappingRule Name=R Enabled=True'),
      'UPDATE_WITHOUT_CREATE',
      /^error: f1, line 2: .*"R"/,
    ],
    'an unknown connection': [
      configuration({ R: rule(1, 'a', 'Q', { QueueManagerConnection: 'North' }) }),
      'CONNECTION_UNDEFINED',
      /^error: f1, line 11: .*"North"/,
    ],
    'rules without their connections': [
      { DestinationMappingRule: { R: rule(1, 'a', 'Q') } },
      'CONNECTION_UNDEFINED',
      /^warning: f1, line 4: .*"East"/,
    ],
    'a bad connection': [
      configuration(
        { R: rule(1, 'a', 'Q') },
        { QueueManagerConnection: { East: { ...EAST, ChannelName: null, ConnectionName: 'a(0)' } } },
      ),
      'VALUE_MISSING',
      /^error: f1, line 6: In the connection "East": ChannelName/,
      'ADDRESS_INVALID',
      /^error: f1, line 5: In the connection "East": Connection name is "a\(0\)"/,
    ],
    'files that disagree': [
      [configuration({ R: rule(1, 'a', 'Q') }), { DestinationMappingRule: { R: { Source: 'b' } } }],
      'FIELD_CONFLICT',
      /^warning: f2, line 4: .*Source is "b" here, but "a" in f1, line 13/,
    ],
    'an invisible character': [
      configuration({ R: rule(1, 'a\u00a0b', 'Q') }),
      'INVISIBLE_CHARACTER',
      /^warning: .*U\+00A0/,
    ],
    'a comment that becomes part of a topic': [
      fixture('plant.cfg').replace('= prices', '= prices ; old'),
      'COMMENT_IN_VALUE',
      /^warning: f1, line \d+: Source is read as "prices ; old"/,
    ],
  };

  for (const [mistake, [contents, ...expected]] of Object.entries(CASES)) {
    it(`names the line of ${mistake}, and keeps the rule`, () => {
      const { problems, codes, ofType } = imported(contents);
      assert.deepEqual(
        codes,
        expected.filter((item) => typeof item === 'string'),
      );
      assertLines(problems, ...expected.filter((item) => item instanceof RegExp));
      assert.ok(ofType('mapping-rule').length > 0);
    });
  }

  it('disables what it could read only in part, though that part is valid', () => {
    const { named, report } = imported(
      script(
        `${CREATE} Name=Sound Source=a`,
        `${CREATE} Name=Typo Source=b Enabeld=False`,
        `${CREATE} Name=Shell Source=c/$SITE`,
        'imaserver update QueueManagerConnection Name=East SSLCipherSpc=ANY_TLS12',
      ),
    );
    assert.deepEqual(
      ['Sound', 'Typo', 'Shell', 'East'].map((name) => named(name).d),
      [undefined, true, true, true],
    );
    assert.equal(report.attention.filter((line) => /its node is disabled/.test(line)).length, 3);
  });

  it('keeps a rule that is deleted only by a command that may never run', () => {
    const DELETE = 'imaserver delete DestinationMappingRule Name=R';
    const doubtful = [
      `if [ "$1" = down ]; then ${DELETE}; fi`,
      `down() {\n${DELETE}\n}`,
      `down(){ ${DELETE}; }`,
      `case $1 in\ndown) ${DELETE};;\nesac`,
    ];
    for (const lines of doubtful) {
      const { codes, named } = imported(script(`${CREATE} Name=R Source=a`, lines));
      assert.deepEqual(codes, ['DELETE_CONDITIONAL']);
      assert.ok(named('R'), lines);
      assert.equal(imported(script(`${CREATE} Name=R Source=a`, lines, DELETE)).named('R'), undefined, lines);
      const again = imported(script(`${CREATE} Name=R Source=a`, lines, `${CREATE} Name=R Source=b`));
      assert.deepEqual([again.problems, again.named('R').source], [[], 'b']);
    }
  });

  it('drops no rule in silence', () => {
    const UNREAD = [
      'imaserver creat DestinationMappingRule Name=X RuleType=1',
      'imaserver create DestinationMapingRule Name=X RuleType=1',
      'imaserver modify DestinationMappingRule Name=R Enabled=False',
      'imaserver create DestinationMappingRule',
      `curl -d '{"DestinationMappingRule":{"X":{"Enabled":false}}}' http://amlen:9089/ima/v1/configuration`,
      'curl -X DELETE http://amlen:9089/ima/v1/configuration/DestinationMappingRule/R',
      'MQConnectivity.DestinationMappingRule.Source = a',
      'MQConnectivity.DestinationMapingRule.RuleType.X = 1',
      `BODY='{"DestinationMappingRule": {"X": {}}}'`,
      'Name,RuleType,Source,Destination',
      '{"DestinationMappingRule": {"X": null}}',
      '{"DestinationMappingRule": "X"}',
      '{"Version": "v1", "Code": "CWLNA0137", "Message": "no"}',
      'imaserver delete DestinationMappingRule Name=R',
    ];
    for (const line of UNREAD) {
      const { problems } = imported(script(`${CREATE} Name=R Source=a`, line));
      assert.match(problems[0] ?? `nothing said of ${line}`, /^\w+: f1, line 3: /);
    }
  });

  it('keeps a "$" that no shell would expand', () => {
    const { problems, named } = imported(
      script(`${CREATE} Name=R 'Source=a/$b'`, `${CREATE} Name=S "Source=a/\\$c$"`),
    );
    assert.deepEqual([problems, named('R').source, named('S').source], [[], 'a/$b', 'a/$c$']);
  });

  it('reads words as a shell does, but leaves brackets and wildcards alone', () => {
    const WORDS = {
      'a(b)<c>*?': 'a(b)<c>*?',
      'a\\ b"c d"\'e f\'': 'a bc de f',
      '"a\\d\\"”"': 'a\\d"”',
      a$: 'a$',
      'a#b': 'a#b',
      'a${b': 'a${b',
      '\\`a': '`a',
    };
    for (const [word, source] of Object.entries(WORDS)) {
      const node = imported(script(`${CREATE} Name=R Source=${word}`)).named('R');
      assert.deepEqual([node.source, node.d], [source, undefined]);
    }
    for (const word of ['`id`', '"$(id)"', '$$b', '${}', '$1', '${A:-b}'])
      assert.equal(imported(script(`${CREATE} Name=R Source=a${word}`)).codes[0], 'VALUE_NEEDS_SHELL', word);
  });

  it('shows no part of a password, and no control character', () => {
    const { report } = imported([
      `${CREATE_EAST} ChannelUserName=u ChannelUserPassword=open sesame sesame`,
      { QueueManagerConnection: { East: { ChannelUserPassword: 'sesame$x' } } },
      { DestinationMappingRule: { 'R\u009b2J\u2028': rule(1, 'a\x1b[2J', 'Q') } },
    ]);
    assert.ok(report.problems.length >= 3);
    assert.doesNotMatch(reportText(report).replaceAll('\n', ''), /sesame|open|[\p{Cc}\u2028]/u);
  });

  it('refuses what it cannot read, with the cause', () => {
    const many = (count, item) => Array.from({ length: count }, (_, index) => item(index));
    const REFUSED = [
      ['', 'FILE_EMPTY', /^f1 /],
      ['Dear Sir', 'NOT_AMLEN_FILE'],
      [
        'import json\nbody = {"Endpoint":\n  {"Main": {"MessageHub": HUB}}}',
        'NOT_AMLEN_FILE',
        /Python.*REST JSON, imaserver.*line 3/i,
      ],
      ['[{"id": "a", "type": "tab"}]', 'NOT_AMLEN_FILE', /Node-RED flow/],
      [fixture('plant.json').slice(0, 700), 'JSON_UNCLOSED', /line \d+, column \d+/],
      [
        '{\n"DestinationMappingRule": {"R": {"Source": "a"},\n"R": {}}}',
        'JSON_DUPLICATE_KEY',
        /line 3, column 1: "R"/,
      ],
      [`{"a":${'['.repeat(100)}`, 'JSON_TOO_DEEP'],
      [many(1001, (index) => `${CREATE} Name=R${index}`).join('\n'), 'TOO_LARGE', /1000 rules/],
      [many(1001, () => 'RuleType: 1').join('\n'), 'TOO_MANY_PROBLEMS'],
      [many(101, () => CREATE_EAST), 'TOO_LARGE', /100 files/],
      [
        configuration({ R: rule(1, 'a', 'Q', { QueueManagerConnection: 'East,'.repeat(2001) }) }),
        'TOO_LARGE',
        /2000 conn/,
      ],
      [`${CREATE} Name=R Source=${'a'.repeat(300_000)}`, 'TOO_LARGE', /Line 1 /],
      ['a\n'.repeat(50_001), 'TOO_LARGE', /50000 lines/],
      [' '.repeat(2 ** 22 + 1), 'TOO_LARGE', /4 MiB/],
    ];
    for (const [contents, code, message = /./] of REFUSED)
      assert.throws(() => imported(contents), { code, message });
    assert.throws(() => fileOf('f', Buffer.alloc(MAX_FILE_BYTES + 1)), { code: 'TOO_LARGE' });
    assert.throws(() => fileOf('f', gzipSync(CREATE_EAST)), { code: 'NOT_TEXT' });
    assert.throws(() => fileOf('f', Buffer.from('some\0thing else')), { code: 'NOT_TEXT' });
  });

  it('gives a result or a Fault for any damage to a file', () => {
    const texts = ['plant.json', 'plant.cli', 'plant.cfg'].map(fixture);
    const inserts = fc.constantFrom(
      '',
      '"',
      "'",
      '\\',
      '\n',
      '{',
      '}',
      '[]',
      '=',
      '$',
      ',',
      'null',
      '__proto__',
      '{}',
    );
    const damage = (text, at, length, insert) => {
      const start = at % text.length;
      try {
        const { nodes, report } = imported(text.slice(0, start) + insert + text.slice(start + length));
        assert.equal(new Set(nodes.map(({ id }) => id)).size, nodes.length);
        reportText(report);
      } catch (error) {
        if (error.name !== 'Fault') throw error;
      }
    };
    fc.assert(fc.property(fc.constantFrom(...texts), fc.nat(), fc.nat(12), inserts, damage), {
      seed: 6,
      numRuns: 150,
    });
  });
});
