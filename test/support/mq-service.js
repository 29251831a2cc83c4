/** An MQ application that answers requests, through the controls of queue-manager.js. */
const { setTimeout: sleep } = require('node:timers/promises');

const MQMT_REPLY = 2;

/** The ids that a service gives its reply. */
const HABITS = {
  'copies the MsgId to the CorrelId': ({ MsgId }) => ({ CorrelId: MsgId }),
  'passes the CorrelId on': ({ CorrelId }) => ({ CorrelId }),
  'passes only the MsgId on': ({ MsgId }) => ({ MsgId, CorrelId: Buffer.alloc(24) }),
};

/** A reply with the persistence of its request, and no expiry. */
const replyTo = ({ md }, data, more) => ({
  data,
  md: { MsgType: MQMT_REPLY, CorrelId: md.MsgId, Persistence: md.Persistence, ...more },
});

const answer = (mq, request, data, more) => mq.put(request.md.ReplyToQ, [replyTo(request, data, more)]);

/** Answers each batch of requests in reverse, with `re:` and its bytes. Gives a function that stops it. */
function serve(mq, queue, habit = () => ({})) {
  let isRunning = true;
  const running = (async () => {
    while (isRunning) {
      const requests = (await mq.take(queue)).reverse();
      for (const name of new Set(requests.map(({ md }) => md.ReplyToQ))) {
        const own = requests.filter(({ md }) => md.ReplyToQ === name);
        await mq.put(
          name,
          own.map((request) => replyTo(request, `re:${request.data}`, habit(request.md))),
        );
      }
      await sleep(10);
    }
  })();
  return () => ((isRunning = false), running);
}

module.exports = { HABITS, answer, serve };
