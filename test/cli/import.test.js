const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { configuration, fixture, fixturePath, rule } = require('../import/support');
const { startAmlenAdmin } = require('../support/amlen-admin');

function command(args, { input = '', env } = {}) {
  return new Promise((resolve) => {
    const main = require.resolve('../../dist/cli/main');
    const options = { env: { ...process.env, ...env } };
    const child = execFile(process.execPath, [main, ...args], options, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.end(typeof input === 'string' ? input : JSON.stringify(input));
  });
}

const rulesOf = ({ stdout }) => JSON.parse(stdout).filter(({ type }) => type === 'mapping-rule');
const BAD = configuration({ Good: rule(1, 'a', 'Q'), Bad: rule(1, 'a/#', 'Q') });

describe('amlen-mq import, export and validate', () => {
  it('give back the rules of each form of file', async () => {
    for (const name of ['plant.json', 'plant.cli', 'plant.cfg']) {
      const imported = await command(['import', fixturePath(name)]);
      assert.match(
        imported.stderr,
        /Every rule is set to exactly once.*\nDEFINE QLOCAL\('AMLEN.MQ.STATE'\)/s,
      );
      const exported = await command(['export', '-'], { input: imported.stdout });
      assert.deepEqual(
        [exported.status, JSON.parse(exported.stdout).DestinationMappingRule],
        [0, JSON.parse(fixture('plant.json')).DestinationMappingRule],
      );
    }
  });

  it('import keeps an invalid rule, names it on standard error, and exits with 1', async () => {
    const result = await command(['import', '--standby', '-'], { input: BAD });
    assert.deepEqual(
      [result.status, rulesOf(result).map(({ name, standby }) => [name, standby])],
      [
        1,
        [
          ['Good', true],
          ['Bad', true],
        ],
      ],
    );
    assert.match(result.stderr, /^error: .*"Bad".*Source/m);
  });

  it('validate judges a configuration and its flow alike', async () => {
    const good = configuration({ Good: rule(1, 'a', 'Q') });
    for (const [input, status] of [
      [good, 0],
      [BAD, 1],
    ]) {
      const flow = (await command(['import', '-'], { input })).stdout;
      for (const each of [input, flow]) {
        const result = await command(['validate', '-'], { input: each });
        assert.deepEqual([result.status, /Bad/.test(result.stdout)], [status, status === 1], result.stdout);
      }
    }
  });

  it('import reads a running Amlen with a login, and changes nothing there', async () => {
    const admin = await startAmlenAdmin({ user: 'admin', password: 'right' });
    admin.configuration = configuration({ Prices: rule(1, 'prices', 'Q') });
    const read = (password) =>
      command(['import', '--user', 'admin', admin.url], { env: { AMLEN_ADMIN_PASSWORD: password } });
    try {
      assert.deepEqual(
        [rulesOf(await read('right')).map(({ name }) => name), admin.writes],
        [['Prices'], []],
      );
      const refused = await read('wrong');
      assert.deepEqual([refused.status, refused.stdout], [1, '']);
      assert.match(refused.stderr, /Check the admin user and password/);
    } finally {
      await admin.stop();
    }
  });
});
