// Runs rows of the table side by side in one Node-RED, each on the only path and on a second branch.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const { isDeepStrictEqual } = require('node:util');
const { NODE_RED, startNodeRed } = require('../../support/node-red');
const { Operator } = require('../../support/operator');
const { sleep, until } = require('../../support/wait');
const { ABC, LATE_MS } = require('./table');

const VERSION = parseInt(require(path.join(NODE_RED, 'package.json')).version);
const CONTEXT_STORES = {
  default: { module: 'memory' },
  file: { module: 'localfilesystem', config: { cache: false } },
};

/** What each kind of deploy edits. A full one restarts every node anyway. */
const EDITS = {
  everything: () => false,
  'the in-node': ({ id }) => id.endsWith('-in'),
  'the node': ({ id }) => id.endsWith('-node'),
  'the out-node': ({ id }) => id === 'out',
};

/** The files and the services that some rows use. A service answers late, with its request and a "!". */
async function startSurroundings() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'core-nodes-'));
  for (const name of ABC) fs.writeFileSync(path.join(folder, name), `${name}1\n${name}2`);
  const answer = (from, write) =>
    from.on('error', () => undefined).on('data', (data) => setTimeout(() => write(`${data}!`), LATE_MS));
  const servers = [
    http.createServer((request, response) => answer(request, (text) => response.end(text))),
    net.createServer((socket) => answer(socket, (text) => socket.write(text))),
  ];
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const [HTTP_PORT, TCP_PORT] = servers.map((server) => server.address().port);
  return {
    values: { FOLDER: folder, HTTP_PORT, TCP_PORT },
    stop() {
      for (const server of servers) server.close();
      fs.rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** The probe `entered` is given each input, and `leaving` each output. */
function nodesOf({ id, hasDirect, before = [], node, ports = 1, after = [], beside = [], reader }, ends) {
  const address = { type: 'change', rules: [{ t: 'set', p: 'topic', to: ends.destinationOf(id) }] };
  const chain = [
    ...before.map((one, index) => ({ id: `@before${index}`, ...one })),
    { id: '@node', ...node },
    ...[...after, address].map((one, index) => ({ id: index === 0 ? '@next' : `@after${index}`, ...one })),
  ];
  const wired = chain.map((one, index) => ({
    wires: new Array(one.id === '@node' ? ports : 1).fill([chain[index + 1]?.id ?? 'leaving']),
    ...one,
  }));
  const wires = [[...(hasDirect ? ['direct'] : []), chain[0].id, 'entered']];
  const inNode = { id: '@in', ...ends.readerOf(id), payloadAs: 'text', dropTimeout: 1, ...reader, wires };
  return JSON.parse(JSON.stringify([inNode, ...wired, ...beside]).replaceAll('@', `${id}-`));
}

const readingsOf = ({ readings }, texts) => (readings ? texts.flatMap((text) => readings(text)) : texts);
const allOutputsOf = ({ outputs, later }) => [...outputs, ...later.outputs];

class Run {
  #surroundings;
  #flow;
  #hasDeployed = false;

  constructor(rows, ends) {
    this.ends = ends;
    this.rows = rows
      .filter(({ since = 0 }) => since <= VERSION)
      .flatMap((row, index) => [
        { ...row, id: `only${index}` },
        { ...row, id: `second${index}`, name: `${row.name}, on a second branch`, hasDirect: true },
      ]);
  }

  async start() {
    const { ends, rows } = this;
    await ends.start(rows.map(({ id }) => id));
    const { values } = (this.#surroundings = await startSurroundings());
    const nodes = [
      ...ends.nodes,
      { id: 'entered', type: 'probe' },
      { id: 'leaving', type: 'probe', wires: [['out']] },
      ...rows.flatMap((row) => nodesOf(row, ends)),
    ];
    this.#flow = JSON.parse(JSON.stringify(nodes).replace(/\$([A-Z_]{2,})/g, (_, name) => values[name]));
    this.red = await startNodeRed({
      flow: this.#flow,
      allNodes: true,
      nodesDir: path.join(__dirname, 'nodes'),
      settings: { contextStorage: CONTEXT_STORES },
    });
    await this.#untilEach((row, figures) => figures?.state !== 'running' && `is ${figures?.state}`);
  }

  async stop() {
    await Promise.all([this.red?.stop(), this.ends.stop(), this.#surroundings?.stop()]);
  }

  /** Resolves once the nodes have the first inputs. */
  async send() {
    const { rows, ends, red } = this;
    await Promise.all(rows.map(({ id, inputs }) => ends.send(id, inputs)));
    const count = rows.flatMap(({ inputs }) => inputs).length;
    await red.until(() => red.messages('entered').length >= count, 'the inputs to be read');
  }

  /** Resolves once the outputs of the first inputs wait at the out-node, and the direct branches have committed. */
  async reachOutNodes() {
    const { rows, ends, red } = this;
    await this.#untilEach((row) => {
      const left = red.messages('leaving').filter(({ topic }) => topic === ends.destinationOf(row.id));
      const needed = row.readings ? 1 : row.outputs.length;
      return left.length < needed && `has sent ${left.length} of ${needed}`;
    });
    const count = rows.flatMap(({ inputs, hasDirect }) => (hasDirect ? inputs : [])).length;
    await red.until(async () => (await ends.countDirect()) >= count, 'the direct branches');
  }

  async kill(meanwhile) {
    await this.red.halt('SIGKILL');
    await meanwhile();
    await this.red.start();
  }

  deploy(what) {
    this.#hasDeployed = true;
    const flow = this.#flow.map((node) => (EDITS[what](node) ? { ...node, name: 'edited' } : node));
    return this.red.deploy(flow, what === 'everything' ? 'full' : 'nodes');
  }

  /** Sends the later inputs, waits until all are acknowledged, and checks what has arrived. */
  async finish({ partsMayRepeat = false } = {}) {
    const { rows, ends, red } = this;
    await Promise.all(rows.map(({ id, later }) => ends.send(id, later.inputs)));
    const isLacking = async (row, { inFlight, state, code } = {}) => {
      const arrived = await ends.arrived(row.id);
      const found = readingsOf(row, arrived);
      const isDone =
        inFlight === (row.remaining ?? 0) && allOutputsOf(row).every((one) => found.includes(one));
      return !isDone && `${JSON.stringify(arrived)}, with ${inFlight} in flight (${state} ${code})`;
    };
    await this.#untilEach(isLacking);
    await ends.flush((check) => red.until(check));

    const wrong = [];
    const figures = await this.#figures();
    for (const row of rows) {
      const { name, id, accumulates, inParts, optional = [] } = row;
      const all = readingsOf(row, await ends.arrived(id));
      const arrived = (accumulates || (inParts && partsMayRepeat) ? [...new Set(all)] : all).sort();
      const wanted = [...allOutputsOf(row), ...optional.filter((one) => all.includes(one))].sort();
      const { retried, lastError } = figures.get(`${id}-in`);
      if (!isDeepStrictEqual(arrived, wanted))
        wrong.push(`${name}: ${JSON.stringify(arrived)}, not ${JSON.stringify(wanted)}`);
      if (retried > 0 && !(row.mayRetry && this.#hasDeployed))
        wrong.push(`${name}: retried after ${lastError?.text}`);
    }
    assert.equal(wrong.length, 0, wrong.join('\n'));
  }

  async #figures() {
    // A Node-RED that is busy for 5 s resets a connection that was kept alive.
    const operator = Object.assign(new Operator(this.red), { headers: { Connection: 'close' } });
    const { rules } = await operator.do('figures');
    return new Map(rules.map((rule) => [rule.id, rule]));
  }

  /** `lackOf(row, figures)` says what a row still lacks, if anything. */
  async #untilEach(lackOf) {
    let lacks;
    const isDone = async () => {
      await sleep(100);
      const figures = await this.#figures();
      const all = await Promise.all(this.rows.map((row) => lackOf(row, figures.get(`${row.id}-in`))));
      lacks = all.flatMap((lack, index) =>
        lack ? `${this.rows[index].name} (${this.rows[index].id}): ${lack}` : [],
      );
      return lacks.length === 0;
    };
    await until(isDone, () => ['these rows:', ...lacks].join('\n'));
  }
}

/** Gives `steps` a run that has started, and stops it afterwards. */
async function withRun(rows, ends, steps) {
  const run = new Run(rows, ends);
  try {
    await run.start();
    await steps(run);
  } catch (error) {
    const complaints =
      run.red?.log.split('\n').filter((line) => /\[(error|warn\] \[)|^\s+at /.test(line)) ?? [];
    console.error(complaints.slice(-20).join('\n'));
    throw error;
  } finally {
    await run.stop();
  }
}

module.exports = { withRun, DEPLOYS: Object.keys(EDITS) };
