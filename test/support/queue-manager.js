/**
 * A sandbox in a process of its own, with the controls that only tests have.
 *
 *   const mq = await startSandbox({ mqsc: 'DEFINE QLOCAL(IN) MAXDEPTH(100000)' });   // also mqPort, amlenPort
 *   const settings = { driver: 'sandbox', connectionName: mq.connectionName };
 *   Object.assign(process.env, standInEnv());   // now `driver: 'ibmmq'` reaches it too
 *
 * Properties: mqPort, amlenPort, pid, connectionName. Every method returns a promise.
 *
 * Messages go in as `{ data, md? }`: a Buffer or string, and fields of the MQMD. They are persistent unless
 * `md` says otherwise, a string is MQSTR unless it does, and context fields are kept if it has any. They
 * come out as `{ data: Buffer, md }`. A publication has an RFH2 with its mqps folder in front.
 *
 *   on(name)                     The calls from `put` to `pcfChanges` for another queue manager, which MQSC makes
 *                                with the line `* Queue manager: QM2`. Without it they go to the default one.
 *   put(queue, messages, qmgr?)  One unit of work. Obeys the queue: by default 5,000 messages of 4 MiB.
 *   publish(topic, messages)     Likewise. A message can also have `retain: true`.
 *   browse(queue)                What a get could take now, in order.
 *   properties(queue)            For each message, the user properties that an MQ application can reach.
 *   take(queue, max?)            Removes and returns messages, even if the queue is open exclusively.
 *   depth(queue)                 Counts uncommitted puts and gets too.
 *   mqsc(text)                   See docs/sandbox.md. For small subscription queues,
 *                                ALTER QMODEL(SYSTEM.DURABLE.MODEL.QUEUE), or ALTER QLOCAL on their `queue`.
 *   definition(type, name)       An object's attributes by MQSC keyword, or undefined: definition('TOPIC', 'T').PUB.
 *   subscriptions()              [{ name, filter, level, durable, inUse, queue, depth }], but not those below.
 *   subscribe(filter)            { messages(), close() }. `messages` gives all so far, each with its `topic`
 *                                and `retained`, and as the publisher put it: without the mqps RFH2.
 *   restrict({ logins?, tokens?, deny? })
 *                                Replaces the restrictions: `logins: { app: 'secret' }`, `tokens: ['jwt']`,
 *                                `deny: [{ authority: 'setall', object?: 'Q' }]`. To require TLS, give the
 *                                channel an SSLCIPH. The authorities are in sandbox/mq/security.ts. Any PCF needs
 *                                `put` on the command queue and `dsp` on the queue manager; then `dsp`, `crt` or `chg`.
 *   quiesce(isQuiescing?)        A controlled shutdown: connects fail, and so do verbs with FAIL_IF_QUIESCING.
 *   commandServer(isRunning)     While it is stopped, commands wait on their queue until they expire.
 *   extendedReplies(isOn)        The command server answers in several sets, as z/OS can.
 *   queueNames()                 Of the local queues, dynamic ones included.
 *   clusterState(topic, state?)  Forces 'PENDING', 'INVALID' or 'ERROR' on a topic object that is hosted here, now
 *                                or later. It then shares nothing. Without a state, it is left alone again.
 *   pcfCommands()                [{ command, parameters }]: all that the command server has read.
 *   pcfChanges()                 How many of them were to create or change an object, even in vain.
 *
 *   connections()                [{ pid, options, objects: [{ kind, name, options }], uncommitted }].
 *                                `options` is what MQCONNX was given.
 *   calls()                      How often each verb has arrived: { MQPUT: 3, … }.
 *   inject({ verb, action, times?, after?, object?, option? })   Adds a fault, and returns { hits(), remove() }.
 *     verb      MQCONNX, MQOPEN, MQSUB, MQGET, MQPUT, MQPUT1, MQINQ, MQSTAT, MQCMIT, MQBACK, MQCLOSE or MQDISC.
 *     action    'fail'        With `reason` and, for a warning, `mqcc: 1`. The default if there is a `reason`.
 *                             As in MQ, 2003 backs the work out and 2009 drops the connection.
 *               'hang'        No answer until the fault is removed; then the call goes ahead.
 *               'hold-reply'  The call takes effect, and is not answered until the fault is removed.
 *               'delay'       The call goes ahead after `ms`.
 *               'crash'       SIGKILL for the process that made the call.
 *               'drop'        The connection drops before the call takes effect.
 *               'lose-reply'  The connection drops after it has.
 *               'ignore'      The call succeeds, and has no effect.
 *               'answer'      An MQINQ gives `text`. With `selector`, only for that attribute.
 *               'garble'      In the data that an MQGET gives, `to` overwrites the first `from`.
 *     times     How many calls it hits (default: all), once `after` calls have passed (default: 0).
 *     object    Only calls on this queue, topic or filter. For MQCMIT, MQBACK and MQDISC, only
 *               connections that have it open.
 *     option    Only calls with this bit in their options.
 *   clearFaults()
 *   dropConnections()            Every MQ connection, now.
 *   dropAmqpConnections()        Likewise on its AMQP channel, which it has if it is started with an `amqpPort`.
 *   freeze(), thaw()             SIGSTOP and SIGCONT, for the Amlen side too. Other methods wait for the thaw.
 *   stop()
 *
 * The Amlen side speaks MQTT 3.1.1 and the native protocol on `amlenPort`, and always has DemoQueue.
 *
 *   startSandbox({ amlenQueues: { Orders: 100 }, amlenLogins: { app: 'secret' } })
 *                                Queues with their limits. With logins, both protocols need one.
 *   amlenDepth(queue)            Counts uncommitted and unacknowledged messages too.
 *   defineAmlenQueue(name, max)  5,000 by default. A queue that exists keeps its messages and takes the limit.
 *   amlenSubscriptions()         [{ protocol, clientId, name, filter, durable, depth }]: all native ones, and
 *                                those of durable MQTT sessions. Only durable or shared native ones have a
 *                                `name`. Those that clients share have the client id `__Shared`.
 *   limitAmlenSubscriptions(n)   For all of them, at once. It starts at 5,000, as in Amlen. A full one refuses
 *                                the publisher: natively with rc 14, over MQTT by closing its connection.
 *   amlenBranches()              The xids of the XA branches that are prepared, or that an administrator has decided.
 *   decideAmlenBranch(xid, how)  As an administrator: 'commit' or 'rollback'.
 *   dropAmlenConnections()       Every MQTT and native connection, now.
 */
const { fork } = require('node:child_process');
const { standInEnv } = require('../stand-in/build');

const MANAGER_COMMANDS = [
  'put',
  'publish',
  'browse',
  'properties',
  'take',
  'depth',
  'mqsc',
  'definition',
  'subscriptions',
  'restrict',
  'quiesce',
  'commandServer',
  'extendedReplies',
  'queueNames',
  'clusterState',
  'pcfCommands',
  'pcfChanges',
];
const PLAIN_COMMANDS = [
  'connections',
  'calls',
  'clearFaults',
  'dropConnections',
  'amlenDepth',
  'defineAmlenQueue',
  'amlenSubscriptions',
  'limitAmlenSubscriptions',
  'amlenBranches',
  'decideAmlenBranch',
  'dropAmlenConnections',
  'dropAmqpConnections',
];

async function startSandbox({
  mqsc = '',
  mqPort = 0,
  amlenPort = 0,
  amqpPort,
  amlenQueues,
  amlenLogins,
} = {}) {
  const child = fork(require.resolve('./sandbox-host'), {
    serialization: 'advanced',
    execArgv: [],
    stdio: ['pipe', 'inherit', 'inherit', 'ipc'],
  });
  const pending = new Map();
  let lastId = 0;

  const ask = (command, ...args) =>
    new Promise((resolve, reject) => {
      pending.set(++lastId, { resolve, reject });
      child.send({ id: lastId, command, args }, (error) => error && reject(error));
    });
  child.on('message', ({ id, value, error }) => {
    const { resolve, reject } = pending.get(id);
    pending.delete(id);
    if (error) reject(Object.assign(new Error(), error));
    else resolve(value);
  });

  function controlsOf(queueManager) {
    const askIt = (...args) => ask('on', queueManager, ...args);
    return {
      ...Object.fromEntries(
        MANAGER_COMMANDS.map((command) => [command, (...args) => askIt(command, ...args)]),
      ),
      async subscribe(filter) {
        const id = await askIt('subscribe', filter);
        const collected = [];
        return {
          async messages() {
            for (const message of await askIt('collect', id)) collected.push(message);
            return [...collected];
          },
          close: () => askIt('unsubscribe', id),
        };
      },
    };
  }

  // A frozen sandbox cannot notice that its parent has gone.
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  const exited = new Promise((resolve) => child.on('exit', resolve)).then(() => {
    process.off('exit', kill);
    for (const { reject } of pending.values()) reject(new Error('The sandbox has stopped.'));
  });
  const stop = () => (kill(), exited);

  const ports = await ask('start', { mqsc, mqPort, amlenPort, amqpPort, amlenQueues, amlenLogins }).catch(
    async (error) => {
      await stop();
      throw error;
    },
  );
  return {
    ...ports,
    pid: child.pid,
    connectionName: `127.0.0.1(${ports.mqPort})`,
    ...Object.fromEntries(PLAIN_COMMANDS.map((command) => [command, (...args) => ask(command, ...args)])),
    ...controlsOf(''),
    on: controlsOf,
    async inject(fault) {
      const id = await ask('inject', fault);
      return { hits: () => ask('hits', id), remove: () => ask('removeFault', id) };
    },
    freeze: async () => void child.kill('SIGSTOP'),
    thaw: async () => void child.kill('SIGCONT'),
    stop,
  };
}

module.exports = { startSandbox, standInEnv };
