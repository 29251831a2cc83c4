const assert = require('node:assert/strict');
const { RULE_TYPES } = require('../..');
const { useRig, EVERY_BYTE, PAYLOADS, bodyOf, row, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

for (const driver of ['sandbox', 'ibmmq']) {
  describe(`rule types over MQTT, on the ${driver} driver`, () => {
    const rig = useRig({ driver });
    const types = RULE_TYPES.filter(({ number }) => number <= 9);
    const nameOf = ({ kind }, number, role) =>
      kind === 'queue' ? `${role}.${number}`.toUpperCase() : `${role}/${number}`;

    before(async () => {
      await rig.reset();
      await rig.mq.mqsc(['TO.1', 'TO.5', 'FROM.3'].map((queue) => `DEFINE QLOCAL(${queue})`).join('\n'));
      await rig.run(rig.everyType(types, nameOf));
    });

    async function collect(to, name) {
      if (to.kind === 'queue')
        return async () => (await rig.mq.browse(name)).map((message) => [name, bodyOf(message)]);
      if (to.side === 'amlen') {
        const { packets } = await rig.listen(`${name}/#`);
        return () => packets.map(({ topic, payload }) => [topic, payload]);
      }
      const subscription = await rig.mq.subscribe(`${name}/#`);
      return async () => (await subscription.messages()).map((message) => [message.topic, bodyOf(message)]);
    }

    for (const { number, from, to } of types) {
      it(`type ${number} carries every byte value, nothing, UTF-8 and 1 MiB unchanged and in order`, async () => {
        const source = nameOf(from, number, 'from') + (from.kind === 'subtree' ? '/a/b' : '');
        const destination = nameOf(to, number, 'to') + (to.kind === 'subtree' ? '/a/b' : '');
        const arrived = await collect(to, nameOf(to, number, 'to'));

        if (from.side === 'amlen') await rig.publish(source, PAYLOADS);
        else if (from.kind === 'queue') await rig.put(source, PAYLOADS);
        else
          await rig.mq.publish(
            source,
            PAYLOADS.map((data) => ({ data })),
          );

        await rig.red.until(async () => (await arrived()).length >= PAYLOADS.length, 'all messages');
        assert.deepEqual(
          await arrived(),
          PAYLOADS.map((payload) => [destination, payload]),
        );
      });
    }

    it('answers an MQTT request through a plain MQ application', async () => {
      const [requests, replies] = [await rig.queue('REQUESTS'), await rig.queue('REPLIES')];
      await rig.run([
        ...row(amlenIn(), rig.rule(1, 'ask', requests), mqOut({ rfh2: false, replyToQueue: replies })),
        ...row(
          mqIn({ id: 'in2' }),
          rig.rule(3, replies, 'stray', { id: 'back' }),
          amlenOut({ id: 'out2', answerRequests: true }),
        ),
      ]);
      const answers = await rig.listen('answers/me');
      const correlationData = Buffer.from('0f8fad5b-d9cb-469f-a165-70867728950e');
      await rig.publish('ask', ['price?'], { properties: { responseTopic: 'answers/me', correlationData } });

      await rig.texts(requests, 1);
      const [{ md, data }] = await rig.mq.take(requests);
      assert.deepEqual([md.Format, String(data)], ['MQSTR', 'price?']);
      await rig.put(md.ReplyToQ, ['42'], { CorrelId: md.MsgId, MsgType: 2 });

      assert.deepEqual(await answers.texts(1), ['42']);
      assert.deepEqual(answers.packets[0].properties.correlationData, correlationData);
    });

    it('answers a plain MQ request through an MQTT responder', async () => {
      const [requests, replies] = [await rig.queue('REQUESTS'), await rig.queue('REPLIES')];
      await rig.run([
        ...row(mqIn(), rig.rule(3, requests, 'service'), amlenOut({ responseTopic: 'service-replies' })),
        ...row(
          amlenIn({ id: 'in2' }),
          rig.rule(1, 'service-replies', replies, { id: 'back' }),
          mqOut({ id: 'out2', rfh2: false }),
        ),
      ]);
      const asked = await rig.listen('service');
      const MsgId = EVERY_BYTE.subarray(200, 224);
      await rig.put(requests, ['stock?'], { MsgId, MsgType: 1, ReplyToQ: replies });

      await asked.texts(1);
      const { responseTopic, correlationData } = asked.packets[0].properties;
      await rig.publish(responseTopic, ['7'], { properties: { correlationData } });

      assert.deepEqual(await rig.texts(replies, 1), ['7']);
      assert.deepEqual((await rig.mq.browse(replies))[0].md.CorrelId, MsgId);
    });
  });
}
