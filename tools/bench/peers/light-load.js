// A server and its client on loopback, which use a share of a core in short bursts and stop after `limitMs`.
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

const BURST_MS = 2;

const { share, limitMs } = JSON.parse(process.argv[2]);

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function serve(socket) {
  socket.on('data', (request) => {
    const hash = createHash('sha256');
    for (const end = cpuMs() + BURST_MS; cpuMs() < end;) hash.update(request);
    socket.write(hash.digest());
  });
}

async function main() {
  const server = net.createServer({ noDelay: true }, serve).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = net.connect({ host: '127.0.0.1', port: server.address().port, noDelay: true });
  process.send('ready');
  const [request, cpuAtStart, start] = [Buffer.alloc(16 * 1024), cpuMs(), performance.now()];
  while (process.connected && performance.now() - start < limitMs) {
    client.write(request);
    await once(client, 'data');
    await sleep(Math.max(1, start + (cpuMs() - cpuAtStart) / share - performance.now()));
  }
  process.exit();
}

main();
