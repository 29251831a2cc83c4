const { writeFolders } = require('../../dist/lib/connectors/mq/codec/folders');
const { writeRfh2 } = require('../../dist/lib/connectors/mq/codec/headers');
const { OWN_CODING } = require('../../dist/lib/connectors/mq/codec/text');

/** A text message for the sandbox's queue manager, with properties that are strings or integers. */
function withProperties(text, properties, md) {
  const usr = Object.entries(properties).map(([name, value]) => ({
    name,
    type: typeof value === 'number' ? 'int32' : 'string',
    value,
  }));
  const header = writeRfh2(writeFolders({ usr }), { ...OWN_CODING, format: 'MQSTR' }, OWN_CODING);
  const labels = { Format: 'MQHRF2', Encoding: OWN_CODING.encoding, CodedCharSetId: OWN_CODING.ccsid };
  return { data: Buffer.concat([header, Buffer.from(text)]), md: { ...labels, ...md } };
}

module.exports = { withProperties };
