const { openSession } = require('../../../../dist/lib/connectors/mq/process/open-session');
const { readConnection } = require('../../../../dist/lib/config/schemas/connection');
const { startSandbox, standInEnv } = require('../../../support/queue-manager');

/**
 * Gives the suite that calls it a sandbox, `rig.mq`, and `rig.open(settings?, secrets?, signal?)` for sessions
 * on one driver. A session lists what `onLost` was told in `losses`, and is closed after its test.
 */
function useSessions(driver) {
  const opened = [];
  const rig = {
    async connect(saved = {}, secrets = {}, signal = new AbortController().signal, sharing) {
      const { settings } = readConnection({ driver, connectionName: rig.mq.connectionName, ...saved });
      const losses = [];
      const session = await openSession(
        { settings, secrets },
        { signal, onLost: (fault) => losses.push(fault), sharing },
      );
      return Object.assign(session, { losses });
    },
    async open(...args) {
      const session = await rig.connect(...args);
      opened.push(session);
      return session;
    },
    /** Defines a queue that no other test uses. */
    async queue(attributes = '') {
      const name = `Q${++queues}`;
      await rig.mq.mqsc(`DEFINE QLOCAL(${name}) ${attributes}`);
      return name;
    },
  };
  let queues = 0;
  let environment;

  before(async () => {
    environment = { ...process.env };
    Object.assign(process.env, standInEnv());
    rig.mq = await startSandbox();
  });
  afterEach(async () => {
    await rig.mq.clearFaults();
    await rig.mq.restrict({});
    await Promise.all(opened.splice(0).map((session) => session.close()));
  });
  after(async () => {
    for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
    Object.assign(process.env, environment);
    await rig.mq.stop();
  });
  return rig;
}

const toQueue = (name, data, md = {}) => ({
  destination: { kind: 'queue', name },
  md,
  data: Buffer.from(data),
});
const toTopic = (name, data, md = {}) => ({
  destination: { kind: 'topic', name },
  md,
  data: Buffer.from(data),
});
const texts = (messages) => messages.map(({ data }) => data.toString());
const asMessages = (...all) => all.map((data) => ({ data }));
const AT_ONCE = { count: 100, bytes: 1 << 20, waitMs: 0 };

module.exports = { useSessions, toQueue, toTopic, texts, asMessages, AT_ONCE };
