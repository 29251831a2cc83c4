const { amlenBroker, flowOf, partiesOf } = require('../support/bridges');
const { inTurn, printSamples, printTarget, ratio } = require('../support/figures');
const { stream } = require('../support/load');
const { MESSAGE_BYTES } = require('../support/stage');
const { costOf } = require('../support/usage');

const ROUNDS = 11;
const FILTER = 'bench/#';
const [OFF, ON, KEYED] = ['trace off', 'trace on, as by default', 'trace on, with a key'];
const SETTINGS = { [OFF]: { traceSize: 0 }, [ON]: {}, [KEYED]: { traceKey: 'payload.order.id' } };

/** The message's number is its key. */
const JSON_START = '{"type":"order.created","customer":{"id":"C-20417","country":"DE"},"order":{"id":"';
const JSON_TEXT = `${`${JSON_START}0000000000","note":"`.padEnd(MESSAGE_BYTES - 3, 'x')}"}}`;

/** MQTT to MQTT costs the least a message, so tracing weighs the most there. */
async function startRelay(stage, settings) {
  const [from, to] = [await stage.mosquitto(), await stage.mosquitto()];
  const subscriber = await stage.subscriber(to, FILTER, MESSAGE_BYTES - JSON_START.length);
  const red = await stage.nodeRed([
    amlenBroker('from', from),
    amlenBroker('to', to),
    {
      id: 'in',
      type: 'amlen-in',
      broker: 'from',
      kind: 'topic',
      source: FILTER,
      wires: [['out']],
      ...settings,
    },
    { id: 'out', type: 'amlen-out', broker: 'to', kind: 'topic' },
  ]);
  await red.running('in');
  const publisher = await stage.publisher(from, ['bench/line1/speed']);
  publisher.usePayload(JSON_TEXT, JSON_START.length);
  return { red, publisher, subscriber };
}

async function startRule(stage, type, settings) {
  const [broker, mq] = [await stage.mosquitto(), await stage.queueManager()];
  const parties = await partiesOf(stage, broker, mq, type, ['R']);
  const flow = flowOf(broker, mq, [[type, 'R']]);
  Object.assign(flow.at(-1), settings);
  const red = await stage.nodeRed(flow);
  await red.running('rule-R');
  return { red, ...parties };
}

const PARTS = {
  relay: { messages: 30_000, names: [OFF, ON, KEYED], start: startRelay },
  5: { messages: 15_000, names: [OFF, ON], start: (stage, settings) => startRule(stage, 5, settings) },
  3: { messages: 15_000, names: [OFF, ON], start: (stage, settings) => startRule(stage, 3, settings) },
};

/** A subject that traced nothing would meet the target too. */
async function checkTrace(name, { red, publisher }) {
  const find = name === KEYED ? String(publisher.sent - 1).padStart(10, '0') : '';
  const { matches } = await (await fetch(`${red.url}/amlen-mq/trace?find=${find}`)).json();
  if (matches > 0 !== (name !== OFF)) throw new Error(`With the ${name}, it has ${matches} messages.`);
}

exports.title = `The cost of the trace, MQTT to MQTT and in rules of type 5 and 3: ${ROUNDS} runs`;
exports.parts = Object.keys(PARTS);

exports.run = async (stage, parts) => {
  for (const part of parts) {
    const { messages, names, start } = PARTS[part];
    const parties = new Map();
    for (const name of names) parties.set(name, await start(stage, SETTINGS[name]));
    const subjects = [...parties].map(([name, { red, publisher, subscriber }]) => [
      name,
      () => costOf(red.pid, messages, () => stream(publisher, subscriber, messages)),
    ]);
    const samples = await inTurn(Object.fromEntries(subjects), ROUNDS);
    for (const [name, party] of parties) await checkTrace(name, party);
    await stage.end();
    printSamples(samples);
    const what = part === 'relay' ? 'MQTT to MQTT' : `type ${part}`;
    for (const name of names.slice(1)) {
      const over = (figure) => ratio(samples[name][figure], samples[OFF][figure]);
      printTarget(`${what}, ${name}: the rate against off`, over('rate'), '×', { least: 0.95 });
      printTarget(`${what}, ${name}: the CPU against off`, over('cpu'), '×', { most: 1.05 });
    }
  }
};
