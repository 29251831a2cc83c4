const assert = require('node:assert/strict');
const { execFile, spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { readArguments } = require('../../dist/cli/command');
const { standInEnv } = require('../support/queue-manager');
const { until } = require('../support/wait');

const DIST = path.resolve(__dirname, '../../dist');
const MAIN = path.join(DIST, 'cli/main.js');

function node(args, env = {}) {
  return new Promise((resolve) => {
    execFile(process.execPath, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function assertRun(args, code, pattern, { main = MAIN, env } = {}) {
  const result = await node([main, ...args], env);
  assert.match(result.stdout + result.stderr, pattern);
  assert.equal(result.code, code);
}

describe('amlen-mq', () => {
  let folder;
  before(() => (folder = fs.mkdtempSync(path.join(os.tmpdir(), 'amlen-mq-'))));
  after(() => fs.rmSync(folder, { recursive: true }));

  it('gives help, and names a mistake in the command line', () =>
    Promise.all([
      assertRun(['--help'], 0, /^Usage: amlen-mq COMMAND.*sandbox.*doctor/s),
      assertRun(['sandbox', '--help'], 0, /^Usage: amlen-mq sandbox \[--amlen-port PORT\]/),
      assertRun(['sandbox', '--amlen-queue', 'Q:0'], 2, /--amlen-queue holds "Q:0", whose limit.*from 1 to/),
      assertRun(['sandbox', '--amlen-queue', ':5'], 2, /--amlen-queue holds ":5", whose name is empty/),
      assertRun(['sandpit'], 2, /no command "sandpit".*Usage/s),
      assertRun(
        ['sandbox', '--mq-port', '70000'],
        2,
        /--mq-port is "70000"\. Use a whole number from 0 to 65535/,
      ),
    ]));

  it("reads a command's options and operands strictly", () => {
    const read = (...args) => readArguments({ options: { port: { value: 'X' } }, operands: ['FILE'] }, args);
    assert.deepEqual(read('f', '--port=1'), { options: { port: '1' }, operands: ['f'], lists: {} });
    assert.throws(() => read('f', '--prot', '1'), { code: 'OPTION_UNKNOWN', message: /--prot/ });
    assert.throws(() => read('f', '--port'), { code: 'OPTION_VALUE_MISSING' });
    assert.throws(() => read('f', '--port', '--port=1'), { code: 'OPTION_VALUE_MISSING' });
    assert.throws(() => read('f', '--port=1', '--port=2'), { code: 'OPTION_REPEATED' });
    assert.throws(() => read(), { code: 'OPERAND_MISSING', message: /FILE/ });
    assert.throws(() => read('f', 'g'), { code: 'OPERAND_UNEXPECTED', message: /"g"/ });
  });

  describe('sandbox', () => {
    const withMqsc = (name, text) => {
      if (text !== undefined) fs.writeFileSync(path.join(folder, name), text);
      return ['sandbox', '--amlen-port', '0', '--mq-port', '0', '--mqsc', path.join(folder, name)];
    };

    it('runs its MQSC, says that it is ready, keeps its ports and stops at Ctrl-C', async () => {
      const queues = ['--amlen-queue', 'Plain', '--amlen-queue=A:b:10'];
      const child = spawn(process.execPath, [
        MAIN,
        ...withMqsc('good.mqsc', 'define qlocal(orders)'),
        ...queues,
      ]);
      const exit = once(child, 'exit');
      let output = '';
      child.stdout.on('data', (chunk) => (output += chunk));
      try {
        await until(() => output.includes('ORDERS'), 'the sandbox');
        assert.match(output, /^Amlen queues: DemoQueue, Plain, A:b$/m);
        const [, port] = /^sandbox ready: Amlen at 127\.0\.0\.1:(\d+), QM1 at 127\.0\.0\.1\(\d+\)$/m.exec(
          output,
        );
        await assertRun(['sandbox', '--amlen-port', port, '--mq-port', '0'], 1, /Amlen port \d+ is in use/);
      } finally {
        child.kill('SIGINT');
      }
      assert.deepEqual(await exit, [0, null]);
    });

    it("starts with a site's own MQSC, and names what it skips", async () => {
      const site = fs.readFileSync(path.join(__dirname, '../fixtures/site.mqsc'));
      const child = spawn(process.execPath, [MAIN, ...withMqsc('site.mqsc', site)]);
      const exit = once(child, 'exit');
      let output = '';
      child.stdout.on('data', (chunk) => (output += chunk));
      try {
        await until(() => output.includes('Ctrl-C'), 'the sandbox');
      } finally {
        child.kill('SIGINT');
      }
      await exit;
      assert.match(output, /^QM1 queues: .*SHOP\.ORDERS$/m);
      for (const skipped of ['CHLAUTH, CONNAUTH', 'REFRESH SECURITY', 'MCAUSER', 'SET AUTHREC'])
        assert.match(output, new RegExp(`^The sandbox skips .*${skipped}`, 'm'));
    });

    it('does not start with a wrong, empty or missing MQSC file', () =>
      Promise.all([
        assertRun(
          withMqsc('bad.mqsc', '* note\nDEFINE QLOCAL(A) MAXDEPTH(-1)'),
          1,
          /^amlen-mq: MQSC line 2: MAXDEPTH/,
        ),
        assertRun(withMqsc('empty.mqsc', ''), 1, /empty\.mqsc is empty/),
        assertRun(withMqsc('none.mqsc'), 1, /none\.mqsc cannot be read. There is no such file/),
      ]));
  });

  describe('doctor', () => {
    /** The built package, installed beside its dependencies but with only the given text as `ibmmq`. */
    function installedWith(name, ibmmq) {
      const modules = path.join(folder, name, 'node_modules');
      fs.cpSync(DIST, path.join(folder, name), {
        recursive: true,
        filter: (file) => !file.endsWith('.d.ts'),
      });
      for (const dependency of Object.keys(require('../../package.json').dependencies)) {
        fs.mkdirSync(path.dirname(path.join(modules, dependency)), { recursive: true });
        fs.symlinkSync(path.join(DIST, '../node_modules', dependency), path.join(modules, dependency));
      }
      if (ibmmq) fs.writeFileSync(path.join(modules, 'ibmmq.js'), ibmmq);
      return { main: path.join(folder, name, 'cli/main.js'), env: { NODE_PATH: '' } };
    }

    it('passes when the client loads', () => assertRun(['doctor'], 0, /driver loads/, { env: standInEnv() }));

    it("knows the real binding's complaint about a missing client, unless this machine has one", async () => {
      const hasClient = (await node(['-e', 'require(process.argv[1])', require.resolve('ibmmq')])).code === 0;
      if (hasClient) await assertRun(['doctor'], 0, /driver loads/);
      else await assertRun(['doctor'], 1, /IBM's MQ client library is not installed/);
    });

    it('tells a missing package from an addon that does not load', () =>
      Promise.all([
        assertRun(
          ['doctor'],
          1,
          /the ibmmq package is not installed\.\n.*npm install ibmmq[^]*START CHANNEL.*\n.*Driver to "AMQP channel"/,
          installedWith('absent'),
        ),
        assertRun(
          ['doctor'],
          1,
          /addon does not load \(No native build\)/,
          installedWith('unbuilt', 'throw new Error("No native build")'),
        ),
      ]));
  });
});
