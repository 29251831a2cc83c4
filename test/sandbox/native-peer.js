/** A native client that does only what it is told, so that tests can also do what no good client would. */
const net = require('node:net');
const codec = require('../../dist/lib/connectors/amlen/codec');

const { ACTION, ITEM_TYPE, NULL, XA_FLAG, boolean, int8, int32, string } = codec;

const TYPED = { string, boolean, number: int32, bigint: codec.int64, object: (value) => value };

/** From `{ name: value }`, where a value is typed or plain. A name of digits is a system property. */
function block(values) {
  return codec.encodeProperties(
    Object.entries(values)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => ({
        name: /^\d+$/.test(name) ? Number(name) : name,
        ...TYPED[typeof value](value),
      })),
  );
}

/** Frames, with no meaning given to them. */
function dial(port, host = '127.0.0.1') {
  const socket = net.connect({ port, host, noDelay: true }).on('error', () => {});
  const closed = new Promise((resolve) => socket.on('close', resolve));
  const splitter = new codec.FrameSplitter();
  const unread = [];
  const waiters = new Set();
  socket.on('data', (chunk) => {
    for (const data of splitter.split(chunk)) {
      const frame = codec.decodeFrame(data);
      const waiter = [...waiters].find(({ isWanted }) => isWanted(frame));
      if (waiters.delete(waiter)) waiter.resolve(frame);
      else unread.push(frame);
    }
  });
  return {
    socket,
    closed,
    unread,
    /** The first frame that is wanted, or undefined if the connection ends before it. */
    async next(isWanted) {
      const index = unread.findIndex(isWanted);
      if (index >= 0) return unread.splice(index, 1)[0];
      return Promise.race([
        new Promise((resolve) => waiters.add({ isWanted, resolve })),
        closed.then(() => {}),
      ]);
    },
    /** Ends the connection without a word, and waits until the server has noticed. */
    hangUp: () => (socket.end(), closed),
  };
}

/** Says hello. A reply is `{ rc, values, action, body }`, whose `rc` is "closed" if there was none. */
async function greet(port, { host, keepAlive = 90 } = {}) {
  const peer = dial(port, host);
  let lastId = 0;
  peer.tell = (action, itemType, item, parts) =>
    peer.socket.write(codec.encodeFrame({ action, itemType, item, id: ++lastId, ...parts }));
  peer.ask = async (...request) => {
    peer.tell(...request);
    const id = lastId;
    const reply = await peer.next((frame) => frame.itemType > ITEM_TYPE.delivery && frame.id === id);
    if (!reply) return { rc: 'closed' };
    const [rc, ...values] = reply.fields.map(({ value }) => value);
    return { rc, values, action: reply.action, body: reply.body };
  };
  const onConnection = (action, parts) => peer.ask(action, ITEM_TYPE.connection, 0, parts);
  const hello = await peer.ask(ACTION.hello, ITEM_TYPE.connection, codec.CLIENT_VERSION, {
    fields: [string('test'), string('1'), int32(keepAlive)],
  });

  return Object.assign(peer, {
    async connect(ClientID, { password, ...options } = {}) {
      const masked = password && codec.maskPassword(password, hello.values[1]);
      const { rc } = await onConnection(ACTION.connect, {
        fields: [int32(codec.CLIENT_VERSION), int32(0), string(ClientID)],
        properties: block({ ClientID, password: masked, ...options }),
      });
      return rc;
    },
    start: () => onConnection(ACTION.start),
    disconnect: () => onConnection(ACTION.disconnect),
    async session({ transacted = false, begin = transacted } = {}) {
      const { values } = await onConnection(ACTION.createSession, {
        fields: [int32(0), boolean(transacted), int32(transacted ? 0 : 2)],
      });
      const session = sessionOn(peer, values[0]);
      if (begin) await session.ask(ACTION.beginLocal);
      return session;
    },
  });
}

const kindOf = ({ queue }) => int8(codec.DESTINATION_KIND[queue === undefined ? 'topic' : 'queue']);

/** A destination is `{ queue }` or `{ topic }`. */
function sessionOn(peer, id) {
  const ask = (action, parts) => peer.ask(action, ITEM_TYPE.session, id, parts);
  const tell = (action, parts) => peer.tell(action, ITEM_TYPE.session, id, parts);
  const listing = (deliveries) => {
    const acks = deliveries.map(({ item, id }) => ({ consumer: item, sequence: id }));
    return acks.length > 0 ? { fields: codec.ackFields(acks), acks } : {};
  };
  const onBranch = async (action, xid, ...fields) =>
    (await ask(action, { fields: [codec.xid(xid), ...fields] })).rc;
  const message = (to, body, { properties, ...parts } = {}) => ({
    fields: [kindOf(to), string(to.queue ?? to.topic)],
    flags: 0x82,
    bodyType: codec.BODY_TYPE.text,
    priority: 4,
    properties: block({ [codec.SYSTEM_PROPERTY.topic]: to.topic, ...properties }),
    body: body === null ? null : Buffer.from(body),
    ...parts,
  });
  return {
    peer,
    ask,
    send: async (...parts) => (await ask(ACTION.sendToWait, message(...parts))).rc,
    sendSilently: (...parts) => tell(ACTION.sendTo, message(...parts)),
    produce: (to) =>
      ask(ACTION.createProducer, {
        fields: [kindOf(to)],
        properties: block({ Name: to.queue ?? to.topic, ObjectType: Object.keys(to)[0] }),
      }),
    /** With a `name` it is a subscription. Gives a consumer, or only an `rc`. */
    async consume(from, { name, selector, noLocal = false, cache, shared } = {}) {
      const rule = selector === undefined ? NULL : string(selector);
      const { rc, values } = await ask(name ? ACTION.subscribe : ACTION.createConsumer, {
        fields: name ? [string(name), rule] : [kindOf(from), boolean(noLocal), rule],
        properties: block({
          Name: from.queue ?? from.topic,
          ClientMessageCache: cache,
          noLocal,
          SubscriptionShared: shared,
        }),
      });
      return rc === 0 ? consumerOn(peer, values[0]) : { rc };
    },
    unsubscribe: (name, global = false) =>
      ask(ACTION.unsubscribe, { fields: [string(name), boolean(global)] }),
    // Each of these takes the last delivery that it is to cover, for each consumer.
    acknowledge: (...deliveries) => ask(ACTION.ackWait, listing(deliveries)),
    recover: (...deliveries) => ask(ACTION.recover, listing(deliveries)),
    commit: (...deliveries) => ask(ACTION.commit, listing(deliveries)),
    rollBack: (...deliveries) => ask(ACTION.rollback, listing(deliveries)),
    // Each of these gives only the rc.
    xaStart: (xid, flags = XA_FLAG.none) => onBranch(ACTION.xaStart, xid, int32(flags)),
    async xaEnd(deliveries = [], flags = XA_FLAG.success) {
      const { fields = [], acks } = listing(deliveries);
      return (await ask(ACTION.xaEnd, { fields: [int32(flags), ...fields], acks })).rc;
    },
    xaPrepare: (xid) => onBranch(ACTION.xaPrepare, xid),
    xaCommit: (xid, onePhase = false) => onBranch(ACTION.xaCommit, xid, boolean(onePhase)),
    xaRollBack: (xid) => onBranch(ACTION.xaRollback, xid),
    xaForget: (xid) => onBranch(ACTION.xaForget, xid),
    /** Gives the xids as text. */
    async xaRecover(flags = XA_FLAG.startScan | XA_FLAG.endScan, max = 1000) {
      const { values, body } = await ask(ACTION.xaRecover, { fields: [int32(flags), int32(max)] });
      const decoder = new codec.Decoder(body);
      return Array.from({ length: values[0] }, () => codec.xidText(decoder.field().value));
    },
    resume: () => tell(ACTION.resumeSession),
    close: () => ask(ACTION.closeSession),
  };
}

function consumerOn(peer, id) {
  const isMine = (frame) => frame.itemType === ITEM_TYPE.delivery && frame.item === id;
  return {
    rc: 0,
    id,
    async receive(count) {
      const deliveries = [];
      while (deliveries.length < count) deliveries.push(await peer.next(isMine));
      return deliveries;
    },
    resume: () => peer.tell(ACTION.resumeConsumer, ITEM_TYPE.consumer, id),
    close: () => peer.ask(ACTION.closeConsumer, ITEM_TYPE.consumer, id),
  };
}

module.exports = { dial, greet, block };
