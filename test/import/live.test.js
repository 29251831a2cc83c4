const assert = require('node:assert/strict');
const { once } = require('node:events');
const { createServer } = require('node:http');
const { failure } = require('../../dist/lib/check/test-result');
const { timedOut } = require('../../dist/lib/connectors/amlen/admin/faults');
const { fetchConfiguration } = require('../../dist/lib/import/sources');

describe('a call to Amlen that is made only once', () => {
  it('promises no other try when an import fails', async () => {
    const server = createServer((_, response) => response.writeHead(503).end()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const url = `http://127.0.0.1:${server.address().port}`;
    const reading = fetchConfiguration({ url }, new AbortController().signal).finally(() => server.close());
    await assert.rejects(reading, { code: 'ADMIN_UNAVAILABLE', cure: /^Try again/ });
  });

  it('promises none when a test times out', () => {
    assert.match(failure('admin', timedOut(new URL('http://amlen'), 1000)).cure, /^Try again/);
  });
});
