import { quote } from '../lib/common/diagnostics';
import { Fault } from '../lib/common/errors';
import { integer } from '../lib/config/schemas/fields';
import { readAmlenQueue } from '../lib/config/schemas/sandbox';
import { readUserFile } from '../lib/import/sources';
import { STOCK_MAX_MESSAGES } from '../sandbox/amlen/topics';
import { LOOPBACK } from '../sandbox/listen';
import { startSandbox } from '../sandbox/sandbox';
import { UsageError, type Command } from './command';

const DEFAULT_PORTS = { 'amlen-port': 18830, 'mq-port': 14140, 'amqp-port': 5672 };

export const sandbox: Command = {
  summary: 'Run imitations of Amlen and a queue manager on loopback, for trying flows',
  operands: [],
  options: {
    'amlen-port': {
      value: 'PORT',
      help: `For MQTT and the native protocol. Default ${DEFAULT_PORTS['amlen-port']}; 0 picks a free port`,
    },
    'mq-port': {
      value: 'PORT',
      help: `For the sandbox driver. Default ${DEFAULT_PORTS['mq-port']}; 0 picks a free port`,
    },
    'amqp-port': { value: 'PORT', help: 'For the amqp driver. Default none; 0 picks a free port' },
    'amlen-queue': {
      value: 'NAME[:MAX]',
      help: `An Amlen queue besides DemoQueue, for MAX messages (default ${STOCK_MAX_MESSAGES}). Repeatable`,
      repeatable: true,
    },
    mqsc: { value: 'FILE', help: 'MQSC commands to run first, such as DEFINE QLOCAL(ORDERS)' },
  },
  async run(options, _operands, lists) {
    const ports = { amlenPort: readPort('amlen-port', options), mqPort: readPort('mq-port', options) };
    const amqpPort = options['amqp-port'] === undefined ? undefined : readPort('amqp-port', options);
    const amlenQueues = Object.fromEntries((lists['amlen-queue'] ?? []).map(readQueue));
    const mqsc = options.mqsc === undefined ? [] : [await readMqsc(options.mqsc)];
    const running = await startSandbox({ ...ports, amqpPort, amlenQueues, mqsc });
    for (const note of running.notes.flat()) console.log(note);
    const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
    const { amlenPort, mqPort, amlen, queueManagers } = running;
    const names = queueManagers.all.map(({ name }) => name).join(', ');
    const amqp = running.amqpPort === undefined ? '' : `, AMQP at ${LOOPBACK}(${running.amqpPort})`;
    console.log(
      `sandbox ready: Amlen at ${LOOPBACK}:${amlenPort}, ${names} at ${LOOPBACK}(${mqPort})${amqp}`,
    );
    console.log(`Amlen queues: ${[...amlen.queues.keys()].join(', ')}`);
    for (const { name, catalogue } of queueManagers.all) {
      const queues = catalogue.all('QLOCAL').filter((queue) => !queue.name.startsWith('SYSTEM.'));
      console.log(`${name} queues: ${queues.map((queue) => queue.name).join(', ')}`);
    }
    console.log('Nothing is kept on disk. Ctrl-C stops it.');
    await stopped;
    await running.close();
    return 0;
  },
};

function readPort(option: keyof typeof DEFAULT_PORTS, options: Partial<Record<string, string>>): number {
  const field = integer(DEFAULT_PORTS[option], 0, 65535);
  const port = field.parse(options[option] ?? field.default);
  if (port === undefined)
    throw new UsageError(
      'OPTION_INVALID',
      `--${option} is ${quote(options[option])}`,
      `Use ${field.expected}.`,
    );
  return port;
}

function readQueue(text: string): [name: string, maxMessages: number] {
  const { name, maxMessages, flaw } = readAmlenQueue(text);
  if (flaw) throw new UsageError('OPTION_INVALID', `--amlen-queue ${flaw.reason}`, flaw.cure);
  return [name, maxMessages];
}

async function readMqsc(file: string): Promise<string> {
  const { text } = await readUserFile(file);
  if (text.trim() !== '') return text;
  const cure = 'Add commands, or leave out --mqsc.';
  throw new Fault('config', 'FILE_EMPTY', `the MQSC file ${file} is empty`, cure);
}
