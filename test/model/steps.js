// The nodes between an in-node and an out-node, each after a core node or a way to write a function.

const ERROR = new Error('no good');

/** What a node does with a message when it misbehaves. */
const MISDEEDS = {
  drops: (_node, _msg, done) => done?.(),
  throws() {
    throw ERROR;
  },
  failsByDone: (node, msg, done) => (done ? done(ERROR) : node.error(ERROR, msg)),
  reportsError(node, msg, done) {
    node.error('no good', msg);
    done?.();
  },
  // Its second output goes to a settle node that waits.
  waits(node, msg, done) {
    node.send([null, msg]);
    done?.();
  },
  reportsClone(node, msg) {
    node.error('no good', { ...msg });
  },
};

/** How a node runs `work`, which takes the message and any `done`. */
const STYLES = {
  prompt: (node, work) => node.on('input', (msg, _send, done) => work(msg, done)),
  withoutDone: (node, work) => node.on('input', (msg) => work(msg)),
  // A function that awaits goes on after its node has closed.
  awaits(node, work, later) {
    node.on('input', (msg, _send, done) =>
      later(() => {
        try {
          work(msg, done);
        } catch (error) {
          done(error);
        }
      }),
    );
  },
  // The delay node calls done for the messages that it throws away at its close.
  delays(node, work, later) {
    const waiting = new Set();
    STYLES.awaits(
      {
        on: (_event, handle) =>
          node.on('input', (msg, send, done) => waiting.add(done) && handle(msg, send, done)),
      },
      (msg, done) => waiting.delete(done) && work(msg, done),
      later,
    );
    node.on('close', (closed) => {
      for (const done of waiting) done();
      waiting.clear();
      closed();
    });
  },
};

function registerSteps(red, world) {
  const { oracle, clock } = world;
  const define = (type, construct) =>
    red.nodes.registerType(type, function (saved) {
      red.nodes.createNode(this, saved);
      construct(this, saved);
    });

  define('step', (node, { style, misdeed, delayMs, makesNewMessage }) => {
    const work = (msg, done) => {
      if (world.misbehaves(node.id)) {
        oracle[{ drops: 'dropped', waits: 'passed' }[misdeed] ?? 'failed'](node.id, msg.payload);
        return MISDEEDS[misdeed](node, msg, done);
      }
      const { payload, _msgid, error, parts, deliveryId } = msg;
      node.send(makesNewMessage ? { payload, _msgid, error, deliveryId, ...(parts && { parts }) } : msg);
      oracle.passed(node.id, payload);
      done?.();
    };
    STYLES[style](node, work, (run) => clock.after(delayMs, run));
  });

  // When it misbehaves it calls done at once, so the message vanishes, and reappears later.
  define('late', (node, { delayMs }) =>
    node.on('input', (msg, _send, done) => {
      const send = () => {
        const { payload } = msg;
        node.send(msg);
        oracle.passed(node.id, payload);
      };
      if (world.misbehaves(node.id)) {
        oracle.troubled(node.id, msg.payload);
        clock.after(delayMs, send);
      } else send();
      done();
    }),
  );

  for (const type of ['catch', 'complete']) {
    define(type, (node, { sendsNew }) =>
      node.on('input', (msg, _send, done) => {
        msg.payload = oracle.relayed(type, msg, sendsNew ? 'new' : type);
        // No source has a new message, so an out-node must keep it.
        node.send(sendsNew ? { payload: msg.payload } : msg);
        done();
      }),
    );
  }
}

module.exports = { registerSteps, STYLES, MISDEEDS };
