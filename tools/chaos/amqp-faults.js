// Some faults strike at an MQ process or at a verb, and AMQP has neither. These take their places.
const { sleep } = require('../../test/support/wait');

/** It drops its connections, and refuses new ones. */
async function outage(manager, ms) {
  await manager.restrict({ deny: [{ authority: 'connect' }] });
  await Promise.all([manager.dropAmqpConnections(), manager.dropAmlenConnections()]);
  await sleep(ms);
  await manager.restrict();
}

const REPLACED = {
  'restarted queue manager': {
    needs: ['first'],
    strike: ({ world, ms }) => outage(world.managers[0], ms / 2),
  },
  'one of two queue managers fails': {
    needs: ['second'],
    strike: ({ world, ms }) => outage(world.managers[1], ms),
  },
  'lost commit reply': {
    needs: ['first', 'wires'],
    async strike({ world, ms }) {
      const end = world.wires.first.loseReplies();
      await sleep(ms / 4);
      end();
    },
  },
};

function overAmqp(faults) {
  const kept = Object.entries(faults).filter(([kind]) => kind !== 'kill an MQ process');
  return { ...Object.fromEntries(kept), ...REPLACED };
}

module.exports = { overAmqp };
