/** A text message as a source gives it. `more` are fields of the message. */
function receivedOf(text, more) {
  const message = {
    body: { type: 'text', data: Buffer.from(text) },
    origin: { kind: 'topic', name: 'orders/new' },
    persistent: true,
    qos: 1,
    retain: false,
    headers: {},
    properties: [],
    ...more,
  };
  return { message, size: text.length, redelivered: false };
}

const TRACE_ID = '0af7651916cd43dd8448eb211c80319c';
/** The state has each character that XML or MQTT could escape. */
const TRACE_CONTEXT = {
  traceparent: `00-${TRACE_ID}-b7ad6b7169203331-01`,
  tracestate: `congo=t61rcWkgMzE, a@b= <x>&amp;"'\\n/*_x0041_`,
};

module.exports = { receivedOf, TRACE_CONTEXT, TRACE_ID };
