const { writeDlh, writeRfh2 } = require('../../dist/lib/connectors/mq/codec/headers');
const { OWN_CODING } = require('../../dist/lib/connectors/mq/codec/text');

const TEXT = { ...OWN_CODING, format: 'MQSTR' };
const MQRC_Q_FULL = 2053;

const labelled = (Format) => ({ Format, CodedCharSetId: OWN_CODING.ccsid, Encoding: OWN_CODING.encoding });

/** As a channel leaves it, for `mq.put`. */
function deadLetter(text, queue, by = 'amqrmppa') {
  const dlh = {
    Reason: MQRC_Q_FULL,
    DestQName: queue,
    DestQMgrName: 'QM1',
    PutApplType: 6,
    PutApplName: by,
    PutDate: '20240102',
    PutTime: '03040500',
  };
  return {
    data: Buffer.concat([writeDlh(dlh, TEXT, OWN_CODING), Buffer.from(text)]),
    md: labelled('MQDEAD'),
  };
}

/** `xml` goes in the `usr` folder. */
function withProperties(text, xml, md) {
  const header = writeRfh2([`<usr>${xml}</usr>`], TEXT, OWN_CODING);
  return { data: Buffer.concat([header, Buffer.from(text)]), md: { ...labelled('MQHRF2'), ...md } };
}

module.exports = { deadLetter, withProperties };
