// Each fault strikes, and resolves once it has been put right. `needs` names what no other may touch meanwhile.
const net = require('node:net');
const { generate } = require('mqtt-packet');
const { sleep } = require('../../test/support/wait');
const { CLEAN_STOP } = require('./clean-stop');
const { EDIT_FAULTS } = require('./edit-faults');

const Q_MGR_NOT_AVAILABLE = 2059;

async function restartNodeRed({ red }, meanwhile) {
  await red.halt('SIGKILL');
  meanwhile?.();
  await red.start();
}

async function frozen(server, ms) {
  await server.freeze();
  await sleep(ms);
  await server.thaw();
}

/** The sandbox keeps nothing on disk, so its restart is what a client sees of one. */
async function outage(manager, ms, dropAmlen = manager.dropAmlenConnections) {
  const refusal = await manager.inject({ verb: 'MQCONNX', reason: Q_MGR_NOT_AVAILABLE });
  await Promise.all([manager.dropConnections(), dropAmlen()]);
  await sleep(ms);
  await refusal.remove();
}

const deploy = (type, change = 'touches') => ({
  needs: ['red'],
  strike({ world, subject, version }) {
    if (type !== 'reload') version[change]++;
    return world.red.deploy(subject.flow(world, version), type);
  },
});

/** Those that suit any flow. */
const FAILURES = {
  'kill Node-RED': { needs: ['red'], strike: ({ world }) => restartNodeRed(world) },
  'kill behind a dead destination': {
    needs: ['red', 'wires'],
    async strike({ world, ms }) {
      const { destination, first, second } = world.wires;
      const ends = [destination, first, second].map((wire) => wire.halfOpen());
      await sleep(ms);
      await restartNodeRed(world, () => ends.forEach((end) => end()));
    },
  },
  'kill an MQ process': {
    needs: ['red', 'first'],
    async strike({ world: { managers }, random }) {
      const fault = await managers[0].inject({
        verb: random.pick(['MQGET', 'MQPUT', 'MQCMIT']),
        action: 'crash',
        times: 1,
      });
      return () => fault.hits();
    },
  },
  'frozen broker': { needs: ['broker'], strike: ({ world, ms }) => frozen(world.broker, ms) },
  'restarted broker': {
    needs: ['broker'],
    async strike({ world: { broker }, ms }) {
      await broker.halt();
      await sleep(ms / 2);
      await broker.restart();
    },
  },
  'frozen queue manager': { needs: ['first'], strike: ({ world, ms }) => frozen(world.managers[0], ms) },
  'restarted queue manager': {
    needs: ['first'],
    strike: ({ world, ms }) => outage(world.managers[0], ms / 2),
  },
  'one of two queue managers fails': {
    needs: ['second'],
    strike: ({ world, random, ms }) => random.pick([frozen, outage])(world.managers[1], ms),
  },
  'cut sockets': {
    needs: ['wires'],
    strike: ({ world }) => Object.values(world.wires).forEach((wire) => wire.cut()),
  },
  'half-open sockets': {
    needs: ['wires'],
    async strike({ world, random, ms }) {
      const end = random.pick(Object.values(world.wires)).halfOpen();
      await sleep(ms);
      end();
    },
  },
  'lost commit reply': {
    needs: ['first'],
    async strike({ world: { managers } }) {
      const fault = await managers[0].inject({ verb: 'MQCMIT', action: 'lose-reply', times: 2 });
      return () => fault.hits();
    },
  },
  'full queue': {
    needs: ['first'],
    async strike({ world, ms }) {
      const queues = ['UP', 'JOINED', 'PARTS'];
      const limit = (depth) =>
        Promise.all(queues.map((queue) => world.limit(world.managers[0], queue, depth)));
      for (const queue of queues) world.unread.add(queue);
      await limit(10);
      await sleep(ms);
      await limit();
      for (const queue of queues) world.unread.delete(queue);
    },
  },
  'poison message': {
    needs: [],
    strike({ streams }) {
      for (const stream of streams) stream.isNextPoison = stream.takesPoison;
    },
  },
  // It acknowledges nothing. A rival that did, or that cleaned the session, would take messages that no client could keep.
  'rival with our client id': {
    needs: ['broker'],
    async strike({ world, subject, ms }) {
      const session = {
        clientId: subject.rivalId,
        clean: false,
        properties: { sessionExpiryInterval: 0xffffffff },
      };
      const socket = net.connect({ host: '127.0.0.1', port: world.broker.port }).on('error', () => undefined);
      socket.resume().write(generate({ cmd: 'connect', protocolVersion: 5, ...session }));
      await sleep(ms / 2);
      socket.destroy();
    },
  },
  'full deploy': deploy('full'),
  'deploy of changed flows': deploy('flows'),
  'deploy of changed nodes': deploy('nodes'),
  'restart of the flows': deploy('reload'),
  'rules edited': deploy('nodes', 'edits'),
};

const FAULTS = { ...FAILURES, 'clean stop': CLEAN_STOP, ...EDIT_FAULTS };

module.exports = { FAILURES, FAULTS, outage };
