// A child that sends back each message. After one with `blocks` it stays in a call, as in a verb.
const { Channel } = require('../../../../dist/lib/connectors/mq/process/channel');

const BLOCK_MS = 120_000;

const channel = new Channel(process, (message) => {
  channel.send(message);
  if (message.blocks) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, BLOCK_MS);
});
