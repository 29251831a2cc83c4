// The faults of an exactly-once run: the common ones, and those that leave the bridge unsure of what a server did.
const { sleep } = require('../../../test/support/wait');
const { FAILURES, outage } = require('../faults');

/** Long enough for each busy connection to send a request. */
const REQUEST_MS = 300;

/** Spoils a commit of each rule, and of each side of a rule that has two queue managers. */
const everyCommit = (action) => ({
  needs: ['first', 'second'],
  async strike({ world: { managers }, subject, random }) {
    const faults = [];
    for (const [at, queues] of subject.queues.entries()) {
      for (const object of queues) {
        const after = random.pick([0, 1, 2]);
        faults.push(await managers[at].inject({ verb: 'MQCMIT', action, object, after, times: 1 }));
      }
    }
    return async () => (await Promise.all(faults.map((fault) => fault.hits()))).every(Boolean);
  },
});

/** Those to the brokers, those to MQ, or all. */
function someWires({ wires: { source, destination, amlen, first, second } }, random) {
  const [brokers, managers] = [
    [source, destination, amlen],
    [first, second],
  ];
  return random.pick([brokers, managers, [...brokers, ...managers]]);
}

const FAULTS = {
  ...FAILURES,
  // The applications keep their connections, so that they need not recover to be right.
  'restarted queue manager': {
    needs: ['first'],
    strike: ({ world, ms }) => outage(world.managers[0], ms / 2, () => world.wires.amlen.cut()),
  },
  'restarted broker': {
    needs: ['broker'],
    strike: (context) => context.world.withoutPublishing(() => FAILURES['restarted broker'].strike(context)),
  },
  'clean stop': {
    needs: ['red'],
    async strike({ world: { red } }) {
      await red.halt();
      await red.start();
    },
  },
  'lost commit reply': everyCommit('lose-reply'),
  'lost commit': everyCommit('drop'),
  'lost replies': {
    needs: ['wires'],
    async strike({ world, random }) {
      const ends = someWires(world, random).map((wire) => wire.loseReplies());
      await sleep(REQUEST_MS);
      ends.forEach((end) => end());
    },
  },
  'lingering connections': {
    needs: ['wires'],
    async strike({ world, random, ms }) {
      const ends = await Promise.all(
        someWires(world, random).map((wire) => wire.linger(() => sleep(REQUEST_MS))),
      );
      await sleep(ms);
      ends.forEach((end) => end());
    },
  },
  'kill with lingering connections': {
    needs: ['red', 'wires'],
    async strike({ world, random, ms }) {
      const killed = sleep(REQUEST_MS).then(() => world.red.halt('SIGKILL'));
      const ends = await Promise.all(someWires(world, random).map((wire) => wire.linger(() => killed)));
      await world.red.start();
      await sleep(ms);
      ends.forEach((end) => end());
    },
  },
};

module.exports = { FAULTS };
