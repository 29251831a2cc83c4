const assert = require('node:assert/strict');
const { decodeText } = require('../../dist/lib/text/decode');
const { QueueManagers } = require('../../dist/sandbox/mq/queue-managers');

function run(text) {
  const managers = new QueueManagers();
  managers.run(text);
  return managers.named();
}

describe("The sandbox's MQSC", () => {
  const plain = "DEFINE QLOCAL(ORDERS) MAXDEPTH(10) BOQNAME('Bad.Orders') DESCR('It''s (a) café; +')";
  const expected = {
    ...run('DEFINE QLOCAL(Q)').localQueue('Q').attributes,
    MAXDEPTH: 10,
    BOQNAME: 'Bad.Orders',
    DESCR: "It's (a) café; +",
  };
  const spellings = {
    'one line': plain,
    'short forms, lower case, commas and spaces':
      "def ql (orders),maxdepth( 10 ),\tboqname( 'Bad.Orders' ) descr('It''s (a) café; +');",
    'comments, blank lines and CRLF': `* Don't (\r\n\r\n  * indented +\r\n${plain}  \r\n`,
    'continuation lines':
      "DEFINE QLOCAL(OR+\n   DERS) + \n* why\n  MAXDEPTH(10) BOQNAME('Bad.Orders') DESCR('It''s-\n (a) café; +')",
    'REPLACE, which resets what it leaves out': `DEFINE QLOCAL(ORDERS) PUT(DISABLED); ${plain} REPLACE`,
    'ALTER, which does not': `${plain.replace('10', '20')}\nALTER QLOCAL(ORDERS) MAXDEPTH(10)`,
    'UTF-8 with a byte order mark': decodeText(Buffer.from(`\ufeff${plain}`)),
    'UTF-16, little-endian': decodeText(Buffer.from(`\ufeff${plain}`, 'utf16le')),
    'UTF-16, big-endian': decodeText(Buffer.from(`\ufeff${plain}`, 'utf16le').swap16()),
  };
  for (const [name, text] of Object.entries(spellings)) {
    it(`reads ${name}`, () => assert.deepEqual(run(text).localQueue('ORDERS').attributes, expected));
  }

  it('clears a name with a blank', () => assert.equal(run("ALTER QMGR DEADQ(' ')").attributes.DEADQ, ''));

  const errors = [
    ['\n\nDELETE QLOCAL(A)', /line 3: "DELETE QLOCAL" is not a command/],
    ['DEFINE QMGR', /line 1: "DEFINE QMGR" is not a command/],
    ['DEFINE QLOCAL(A)\n  MAXDEPTH(1)', /line 2: "MAXDEPTH" is not a command.*end the line before with \+/],
    [
      'DEFINE QLOCAL(A) +\n PUT(ENABLED) +\n MAXDEPTH(many)',
      /line 3: MAXDEPTH is "MANY"\. Use a whole number from 0/,
    ],
    ['DEFINE QLOCAL(A) MAXDEPTH()', /line 1: MAXDEPTH has no value/],
    ['DEFINE QLOCAL(A) PUT', /PUT has no value\. Use "ENABLED" or "DISABLED"/],
    ['DEFINE QLOCAL(A) PUT(ENABLED) PUT(DISABLED)', /PUT is given twice/],
    ['DEFINE QLOCAL(A) TRIGGER', /does not honour TRIGGER.*MAXDEPTH/],
    ["DEFINE QLOCAL(A) DESCR('open)", /line 1: cannot read "\('open\)"/],
    ['DEFINE QLOCAL(A) +\n', /line 1: it ends with "\+"/],
    ['DEFINE QLOCAL', /QLOCAL has no name/],
    ["DEFINE QLOCAL('A-B')", /"A-B" is not a valid name/],
    ['DEFINE QLOCAL(DEV.QUEUE.1)', /exists already\. Add REPLACE/],
    ["DEFINE QLOCAL('a')\nALTER QLOCAL(a)", /line 2: QLOCAL "A" does not exist.*upper case/],
  ];
  for (const [text, message] of errors) {
    it(`refuses ${JSON.stringify(text)}`, () => assert.throws(() => run(text), { kind: 'config', message }));
  }
});
