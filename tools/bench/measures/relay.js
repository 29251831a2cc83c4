const { inTurn, printSamples, printTarget, ratio, saveSamples, shown } = require('../support/figures');
const { keepOutstanding, stream } = require('../support/load');
const { RELAY_NAMES, startRelay, startRelays } = require('../support/relays');
const { Stage } = require('../support/stage');
const { costOf, meter, withCpuShare } = require('../support/usage');

const WARM = { messages: 30_000, rounds: 9 };
const FRESH = { outstanding: 500, warmUpMs: 1500, ms: 3000, rounds: 3 };
const LIGHT_LOAD = { share: 0.1, limitMs: 600_000 };

exports.title = 'MQTT to MQTT between two Mosquittos';

async function warm(stage) {
  const { messages, rounds } = WARM;
  console.log(`  ${rounds} runs of ${messages}`);
  const subjects = Object.entries(await startRelays(stage)).map(([name, { pid, publisher, subscriber }]) => [
    name,
    () => costOf(pid, messages, () => stream(publisher, subscriber, messages)),
  ]);
  return inTurn(Object.fromEntries(subjects), rounds);
}

async function runFresh(name) {
  const { outstanding, warmUpMs, ms } = FRESH;
  const stage = new Stage();
  try {
    const { pid, publisher, subscriber } = await startRelay(stage, name);
    await keepOutstanding(publisher, subscriber, outstanding, warmUpMs);
    const read = meter(pid);
    const figures = read(await keepOutstanding(publisher, subscriber, outstanding, ms));
    await subscriber.until(() => subscriber.arrived === publisher.sent);
    return figures;
  } finally {
    await stage.end();
  }
}

function fresh() {
  const { outstanding, warmUpMs, ms, rounds } = FRESH;
  console.log(
    `  ${rounds} runs of ${ms} ms with ${outstanding} outstanding, each after ${warmUpMs} ms in a new Node-RED`,
  );
  const subjects = RELAY_NAMES.slice(0, 2).map((name) => [name, () => runFresh(name)]);
  return inTurn(Object.fromEntries(subjects), rounds, { warmUp: false });
}

const besideLoad = (take) => async (stage) => {
  const pid = await stage.peer('light-load.js', LIGHT_LOAD);
  const { result, percent } = await withCpuShare(pid, () => take(stage));
  console.log(`  beside a server that used ${shown(percent)}% of a core`);
  return result;
};

const PARTS = { quiet: warm, loaded: besideLoad(warm), fresh, 'fresh-loaded': besideLoad(fresh) };

exports.parts = Object.keys(PARTS);

exports.run = async (stage, parts) => {
  for (const part of parts) {
    const samples = await PARTS[part](stage);
    await stage.end();
    printSamples(samples);
    saveSamples(`relay-${part}`, samples);
    const [ours, core, mosquitto] = Object.values(samples);
    const against = (peer, figure) => ratio(ours[figure], peer[figure]);
    printTarget(`our CPU a message against the core nodes' (${part})`, against(core, 'cpu'), '×', {
      most: 0.4,
    });
    printTarget(`our rate against the core nodes' (${part})`, against(core, 'rate'), '×', { least: 1.3 });
    if (part === 'quiet')
      printTarget("our rate against Mosquitto's bridge's", against(mosquitto, 'rate'), '×', { least: 1 });
  }
};
