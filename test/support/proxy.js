// A proxy on loopback that speaks HTTP CONNECT and SOCKS5, and leads only to loopback.
const { once } = require('node:events');
const net = require('node:net');
const tls = require('node:tls');

const next = async (socket) => (await once(socket, 'data'))[0];

async function readConnect(socket, request, login) {
  const given = /proxy-authorization: Basic (\S+)/i.exec(request)?.[1] ?? '';
  if (login && Buffer.from(given, 'base64').toString() !== login)
    return void socket.end('HTTP/1.1 407 No\r\n\r\n');
  const [, host, port] = /^CONNECT (\S+):(\d+) /.exec(request);
  return { host, port: Number(port), yes: 'HTTP/1.1 200 OK\r\n\r\n', no: 'HTTP/1.1 502 No\r\n\r\n' };
}

async function readSocks(socket, login) {
  socket.write(Buffer.from([5, login ? 2 : 0]));
  if (login) {
    const given = await next(socket);
    const end = 2 + given[1];
    if (`${given.subarray(2, end)}:${given.subarray(end + 1)}` !== login)
      return void socket.end(Buffer.from([1, 1]));
    socket.write(Buffer.from([1, 0]));
  }
  const request = await next(socket);
  const host = request[3] === 3 ? String(request.subarray(5, -2)) : request.subarray(4, 8).join('.');
  const reply = (code) => Buffer.from([5, code, 0, 1, 0, 0, 0, 0, 0, 0]);
  return { host, port: request.readUInt16BE(request.length - 2), yes: reply(0), no: reply(5) };
}

/** `login` is `user:password`. `asked` lists the addresses that clients asked for. With `secure`, it speaks TLS. */
async function startProxy(login, secure) {
  const asked = [];
  const sockets = new Set();
  async function serve(socket) {
    const first = await next(socket);
    const wanted = await (first[0] === 5
      ? readSocks(socket, login)
      : readConnect(socket, String(first), login));
    if (!wanted) return;
    asked.push(`${wanted.host}:${wanted.port}`);
    const onward = net.connect({ port: wanted.port, host: '127.0.0.1', noDelay: true });
    sockets.add(onward.on('error', () => socket.end(wanted.no)));
    await once(onward, 'connect');
    socket.write(wanted.yes);
    socket.on('close', () => onward.destroy());
    socket.pipe(onward).pipe(socket);
  }
  const server = (secure ? tls : net).createServer({ noDelay: true, ...secure }, (socket) => {
    sockets.add(socket.on('error', () => undefined));
    serve(socket).catch(() => undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: server.address().port,
    asked,
    stop() {
      sockets.forEach((socket) => socket.destroy());
      server.close();
    },
  };
}

module.exports = { startProxy };
