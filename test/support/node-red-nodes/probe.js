// Runs inside the Node-RED under test, and is its line to the test's process.
module.exports = function (RED) {
  const tell = (event) => process.connected && process.send(event);

  RED.nodes.registerType('probe', function (config) {
    RED.nodes.createNode(this, config);
    this.on('input', (msg, send, done) => {
      tell({ kind: 'message', id: this.id, msg });
      send(msg);
      done();
    });
  });

  // Takes `done`, as a well-made node does, and then throws before calling it.
  RED.nodes.registerType('thrower', function (config) {
    RED.nodes.createNode(this, config);
    this.on('input', (msg, send, done) => {
      if (msg.payload === config.on) throw new Error('thrown on purpose');
      send(msg);
      done();
    });
  });

  const speakers = new Map();
  RED.events.on('node-status', ({ id, status }) => {
    if (!status?.text) return;
    speakers.set(id, RED.nodes.getNode(id));
    tell({ kind: 'status', id, status });
  });
  RED.events.on('flows:started', () => {
    // The last status of a node that was replaced says nothing of its successor.
    for (const [id, node] of speakers) if (node !== RED.nodes.getNode(id)) tell({ kind: 'replaced', id });
    tell({ kind: 'started' });
  });

  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.on('message', ({ kind, id, messages }) => {
    if (kind === 'inject') messages.forEach((msg) => RED.nodes.getNode(id).receive(msg));
    if (kind === 'memory') {
      // Buffers are given back only by the collection after the one that finds them.
      globalThis.gc();
      globalThis.gc();
      tell({ kind: 'memory', usage: process.memoryUsage() });
    }
  });
};
