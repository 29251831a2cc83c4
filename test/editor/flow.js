/** Valid as a rule's name, and an element if it is ever taken for HTML. */
const HOSTILE = 'A<img hostile>';

/** A flow that leaves out all that it can. Its servers are at a loopback port where nothing listens. */
function flowOn(port) {
  const rule = (id, properties, out) => ({ id, type: 'mapping-rule', ...properties, wires: [[out]] });
  const idle = { enabled: false, destination: 'plant' };
  const onCanvas = [
    { id: 'amlenIn', type: 'amlen-in', broker: 'broker', wires: [['up', 'idle', 'hostile']] },
    rule(
      'idle',
      { ...idle, name: 'Idle', ruleType: '7', source: 'idle', maxAttempts: '${ATTEMPTS}', enabled: 'false' },
      'mqOut',
    ),
    rule('up', { name: 'Up', ruleType: 5, source: 'sensors', destination: 'UP' }, 'mqOut'),
    rule('hostile', { ...idle, name: HOSTILE, ruleType: 2, source: 'hostile' }, 'mqOut'),
    { id: 'mqOut', type: 'mq-out', connection: 'connection', wires: [] },
    { id: 'mqIn', type: 'mq-in', connection: 'connection', wires: [['down']] },
    rule('down', { ...idle, name: 'Down', ruleType: 3, source: 'DOWN' }, 'amlenOut'),
    { id: 'amlenOut', type: 'amlen-out', broker: 'broker', wires: [] },
    { id: 'settle', type: 'settle', wires: [] },
    { id: 'future', type: 'amlen-in', broker: 'hostileBroker', kind: 'queue', qos: 2, wires: [[]] },
    { id: 'spareOut', type: 'mq-out', connection: 'spare', kind: 'queue', d: true, wires: [] },
  ];
  return [
    { id: 'tab', type: 'tab', label: 'Bridge' },
    { id: 'broker', type: 'amlen-broker', port: String(port) },
    { id: 'hostileBroker', type: 'amlen-broker', name: HOSTILE, port: HOSTILE },
    { id: 'connection', type: 'mq-connection', driver: 'sandbox', connectionName: `localhost(${port})` },
    { id: 'spare', type: 'mq-connection', d: true },
    // Disabled, as its default ports may be in use.
    { id: 'sandbox', type: 'bridge-sandbox', d: true },
    ...onCanvas.map((node, index) => ({ ...node, z: 'tab', x: 150 + (index % 3) * 200, y: 60 + index * 40 })),
  ];
}

module.exports = { flowOn, HOSTILE };
