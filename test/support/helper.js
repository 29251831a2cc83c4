const helper = require('node-red-node-test-helper');
const { events, hooks } = require('@node-red/util');
const registerNodes = require('../../dist/nodes');
const { placed } = require('./node-red');

const CORE = ['25-catch', '24-complete', '25-status'].map((name) =>
  require(`@node-red/nodes/core/common/${name}`),
);

helper.init(require.resolve('node-red'));

/** Loads a flow in Node-RED's test helper, which leaves out the hooks that the nodes need. */
function load(flow) {
  const withHooks = (RED) => registerNodes(Object.assign(RED, { hooks }));
  return helper.load([withHooks, ...CORE], placed(flow));
}

async function unload() {
  await helper.unload();
  // Hooks and listeners outlive the helper's own clean-up.
  hooks.clear();
  for (const name of ['started', 'stopping', 'stopped']) events.removeAllListeners(`flows:${name}`);
}

/** The messages that a `helper` node is given, as they come. */
function collect(id) {
  const messages = [];
  helper.getNode(id).on('input', (msg) => messages.push(msg));
  return messages;
}

module.exports = { load, unload, collect, getNode: (id) => helper.getNode(id) };
