// The CPU that one message costs in a real Node-RED: a duplicate node with 32 rulesets and two copies,
// against a core switch node with 32 regular expressions, each wired to three nodes.
const os = require('node:os');
const path = require('node:path');
const { startNodeRed } = require('../test/support/node-red');

const RULES = Array.from({ length: 32 }, (_, index) => `^plant/line${index}/`);
const RUN = { count: 50_000, batch: 100, arrivals: 3, payload: 'x'.repeat(1024) };
const ROUNDS = 7;
const DRAINS = ['drain1', 'drain2', 'drain3'];

const SUBJECTS = {
  duplicate: {
    outLinks: ['primary', 'archive', 'audit'],
    rulesets: RULES.map((topic, index) => ({ Name: `line${index}`, JMSPropertyGroup: [{ topic }] })),
    wires: DRAINS.map((drain) => [drain]),
  },
  switch: {
    property: 'topic',
    checkall: 'false',
    rules: RULES.map((v) => ({ t: 'regex', v, vt: 'str' })),
    wires: RULES.map(() => DRAINS),
  },
};
const CASES = {
  'each rule in turn matches': RULES.map((_, index) => `plant/line${index}/speed`),
  'the last rule matches': ['plant/line31/speed'],
};

const flow = [
  ...Object.entries(SUBJECTS).flatMap(([type, node]) => [
    { id: `pump-${type}`, type: 'pump', wires: [[`subject-${type}`], ['results']] },
    { id: `subject-${type}`, type, outputs: node.wires.length, ...node },
  ]),
  ...DRAINS.map((id) => ({ id, type: 'drain' })),
  { id: 'results', type: 'probe' },
];

async function measure(red, type, topics) {
  const known = red.messages('results').length;
  red.inject(`pump-${type}`, { ...RUN, topics });
  return (await red.until(() => red.messages('results')[known], 'a result')).microseconds;
}

function summary(samples) {
  const sorted = samples.toSorted((one, other) => one - other).map((value) => value.toFixed(1));
  return `${sorted[sorted.length >> 1]} (${sorted[0]} to ${sorted.at(-1)})`;
}

async function main() {
  const red = await startNodeRed({ flow, nodesDir: path.join(__dirname, 'nodes') });
  try {
    console.log(`Node.js ${process.version}, ${os.availableParallelism()} × ${os.cpus()[0].model}`);
    console.log(
      `µs of CPU a message, median (range) of ${ROUNDS} alternating runs of ${RUN.count}, after a warm-up`,
    );
    for (const [name, topics] of Object.entries(CASES)) {
      const samples = { duplicate: [], switch: [] };
      for (let round = 0; round <= ROUNDS; round++) {
        for (const type of Object.keys(SUBJECTS)) samples[type].push(await measure(red, type, topics));
      }
      console.log(
        `${name}: duplicate ${summary(samples.duplicate.slice(1))}, switch ${summary(samples.switch.slice(1))}`,
      );
    }
  } finally {
    await red.stop();
  }
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
