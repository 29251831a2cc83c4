const WITHHELD = new Set([
  // These would outrank the connection's settings, or fill in ones that were left blank on purpose.
  'MQSERVER',
  'MQCCDTURL',
  'MQCHLLIB',
  'MQCHLTAB',
  'MQ_CONNECT_TYPE',
  'MQSSLKEYR',
  'MQKEYRPWD',
  'MQCERTLABL',
  // Meant for Node-RED: a debugger's port, or a preloaded agent that would cost memory in each child.
  'NODE_OPTIONS',
  // Node.js would read them all at each start, and IBM's client has certificates of its own.
  'NODE_EXTRA_CA_CERTS',
]);

/** The environment of an MQ process, made from its parent's. */
export function childEnvironment(parent: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // Windows ignores the case of a name.
  const inherited = Object.entries(parent).filter(([name]) => !WITHHELD.has(name.toUpperCase()));
  return {
    ...Object.fromEntries(inherited),
    // Names and topic strings are UTF-8 whatever the locale.
    MQCCSID: '1208',
    // The binding would otherwise add tracing properties to messages.
    MQIJS_NOOTEL: '1',
  };
}
