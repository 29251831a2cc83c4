// Uses the queue tools as the editor does, in a process of its own so that their memory can be told apart.
const { readConnection } = require('../../../dist/lib/config/schemas/connection');
const { Queues } = require('../../../dist/lib/queues/queues');
const { memoryMegabytes } = require('../support/usage');

const { connectionName, queue, depth } = JSON.parse(process.argv[2]);
const SAMPLE_MS = 100;
/** More would only make the measure long. */
const MAX_REPLAYED = 10_000;

async function timed(work) {
  const start = performance.now();
  return [await work(), performance.now() - start];
}

async function replayRate(queues) {
  const [{ done }, ms] = await timed(() => queues.replay(queue, { all: true }, { to: `${queue}.BACK` }));
  if (done !== depth) throw new Error(`${done} of ${depth} messages were replayed`);
  return (depth * 1000) / ms;
}

async function measure() {
  const { settings } = readConnection({ driver: 'ibmmq', connectionName }, {});
  const queues = new Queues({ settings, secrets: {} });
  const [first, firstMs] = await timed(() => queues.page(queue));
  const firstMemory = memoryMegabytes(process.pid);

  let [page, pageMs, peak, sampledAt] = [first, [], 0, 0];
  while (page.next) {
    const [next, ms] = await timed(() => queues.page(queue, { from: page.next }));
    [page, pageMs] = [next, [...pageMs.slice(-9), ms]];
    if (performance.now() - sampledAt < SAMPLE_MS) continue;
    [peak, sampledAt] = [Math.max(peak, memoryMegabytes(process.pid)), performance.now()];
  }
  if (first.messages.length !== 50 || page.examined !== depth)
    throw new Error(`The pages had ${page.examined} of ${depth} messages`);

  const replayed = depth <= MAX_REPLAYED && { 'replayed/s': await replayRate(queues) };
  await queues.close();
  return {
    'first page, ms': firstMs,
    'MB (PSS) then': firstMemory,
    'a last page, ms': pageMs.reduce((sum, ms) => sum + ms) / pageMs.length,
    'peak MB over all pages': peak,
    ...replayed,
  };
}

measure().then((figures) => process.send(figures, () => process.exit()));
