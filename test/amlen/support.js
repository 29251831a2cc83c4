const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { readBroker } = require('../../dist/lib/settings/broker');

/** A BrokerTarget on loopback. What is not a login or TLS is a setting. */
function targetOf(port, { user, password, tls, ...saved } = {}) {
  const { settings, problems } = readBroker({ host: '127.0.0.1', port, ...saved });
  assert.deepEqual(problems, []);
  return { settings, user, password, tls };
}

/** A client id or topic level that no other test uses. */
const uniqueName = () => `t${randomBytes(6).toString('hex')}`;
const topic = (name) => ({ kind: 'topic', name });

module.exports = { targetOf, topic, uniqueName };
