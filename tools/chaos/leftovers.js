const path = require('node:path');
const { childrenOf } = require('../../test/support/processes');
const { sleep } = require('../../test/support/wait');
const { Random } = require('./schedule');
const { SUBJECTS } = require('./subjects');
const { World } = require('./world');

const CENSUS = [
  { id: 'census', type: 'census', wires: [['counts']] },
  { id: 'counts', type: 'probe' },
];
const TYPES = ['full', 'flows', 'nodes', 'reload'];
const LOOKS = 150;

async function census({ red, managers }) {
  const known = red.messages('counts').length;
  red.inject('census', {});
  const { counts } = await red.until(() => red.messages('counts')[known], 'a census');
  const connections = await Promise.all(managers.map((manager) => manager.connections()));
  return { ...counts, processes: childrenOf(red.pid).length, 'MQ connections': connections.flat().length };
}

async function whileDown({ broker, managers }, work) {
  await Promise.all([broker.halt(), ...managers.map((manager) => manager.freeze())]);
  await work();
  await Promise.all([broker.restart(), ...managers.map((manager) => manager.thaw())]);
}

/**
 * Deploys the bridge so many times, a tenth of them with its servers down, and then removes it. Gives what
 * Node-RED held before the first deploy, while the bridge ran and afterwards, and the kinds that have grown.
 */
async function findLeftovers({ subject = 'bridge', driver, seed, deploys }) {
  const [bridge, random, world] = [SUBJECTS[subject], new Random(seed), new World(undefined, driver)];
  try {
    await world.start({ flow: CENSUS, nodesDir: path.join(__dirname, 'nodes') });
    const streams = (await bridge.streams(world)).filter(({ share }) => share > 0);
    const before = await census(world);
    const deploy = async (count, type) => {
      await world.red.deploy([...CENSUS, ...bridge.flow(world, { edits: count >> 1, touches: count })], type);
      // Some deploys meet connections that are still being made, and some a flow at work.
      await sleep(random.between(0, 600));
    };

    await deploy(0, 'full');
    await bridge.ready(world);
    const running = await census(world);
    for (let count = 1; count < deploys; count++) {
      await Promise.all(streams.map((stream) => stream.send(1)));
      const next = () => deploy(count, random.pick(TYPES));
      await (count % 10 === 3 ? whileDown(world, next) : next());
    }
    await world.red.deploy(CENSUS);

    let [after, grown] = [];
    // Subscriptions are still being removed, and Node-RED keeps the socket of the last deploy for a while.
    for (let looks = 0; looks < LOOKS && grown?.length !== 0; looks++) {
      await sleep(200);
      after = await census(world);
      grown = Object.keys(after).filter((kind) => after[kind] > before[kind]);
    }
    return { before, running, after, grown };
  } finally {
    await world.stop();
  }
}

module.exports = { findLeftovers };
