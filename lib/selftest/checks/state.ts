// What exactly once assumes of a state queue. See lib/exactly-once/state-store.ts.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { MQC } from '../../connectors/mq/constants';
import { faultOfMq, hasReason } from '../../connectors/mq/reasons';
import { MqError, type InputHandle, type MqSession } from '../../connectors/mq/session';
import { NotRun, type Check, type Tools } from './check';

const BODY = 'a state, which no empty buffer can hold';
/** More than any check puts. */
const MOST = 100;

const hexOf = (ids: readonly Buffer[]): string[] => ids.map((id) => id.toString('hex'));

/** One connection to the test queue, with the calls that a state store makes. */
class StateQueue {
  readonly #tools: Tools;
  readonly #handle: InputHandle;

  private constructor(
    tools: Tools,
    readonly session: MqSession,
    handle: InputHandle,
  ) {
    this.#tools = tools;
    this.#handle = handle;
  }

  static async open(tools: Tools): Promise<StateQueue> {
    const { name } = tools.queue;
    const session = await tools.session();
    const handle = await session.openQueue(name, false, true).catch((error: unknown) => {
      if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) throw error;
      const { code, reason } = faultOfMq(error, name);
      throw new NotRun(code, reason, 'Grant browse on the queue.');
    });
    return new StateQueue(tools, session, handle);
  }

  /** If one of `old` is missing, those before it stay in the unit of work. */
  async replace(old: Buffer[], added: Buffer[]): Promise<'committed' | 'missing'> {
    const destination = this.#tools.queue;
    const puts = added.map((MsgId) => ({ destination, md: { MsgId }, data: Buffer.from(BODY) }));
    const result = await this.session.replace(this.#handle, old, puts);
    if (typeof result === 'string') return result;
    throw new MqError(result.verb, result.mqcc, result.mqrc);
  }

  async assertBrowses(ids: readonly Buffer[], correlId = this.#tools.workspace.correlId): Promise<void> {
    const found = await this.session.browse(this.#handle, MOST, true, correlId);
    assert.deepEqual(hexOf(found.map(({ MsgId }) => MsgId)), hexOf(ids));
  }

  async assertWhole(id: Buffer): Promise<void> {
    const found = await this.session.getById(this.#handle, [id]);
    assert.deepEqual(
      found.map(({ data }) => data.toString()),
      [BODY],
    );
  }
}

/** A connection, and the ids of the two messages that it has committed. */
async function withTwoMessages(tools: Tools): Promise<{ queue: StateQueue; marker: Buffer; state: Buffer }> {
  const queue = await StateQueue.open(tools);
  const [marker, state] = [tools.workspace.newMsgId(), tools.workspace.newMsgId()];
  await queue.replace([], [marker, state]);
  return { queue, marker, state };
}

export const STATE_CHECKS: Check[] = [
  {
    id: 'state.browse',
    title: 'browses by CorrelId, and keeps the MsgId that a message was put with',
    meaning: "An exactly-once rule may not find its state, or may find another rule's.",
    async run(tools) {
      const { queue, marker, state } = await withTwoMessages(tools);
      await queue.assertBrowses([marker, state]);
      await queue.assertBrowses([], randomBytes(MQC.MQ_MSG_ID_LENGTH));
      await queue.assertBrowses([marker, state]);
    },
  },
  {
    id: 'state.replace',
    title: 'removes a message by its MsgId with an empty buffer, and puts the next in the same commit',
    meaning: 'An exactly-once rule may stop, or repeat messages after a failure.',
    async run(tools) {
      const { queue, marker, state } = await withTwoMessages(tools);
      const next = tools.workspace.newMsgId();
      assert.equal(await queue.replace([state], [next]), 'committed');
      await queue.session.back();
      await queue.assertBrowses([marker, next]);
      assert.equal(await queue.replace([state], []), 'missing');
    },
  },
  {
    id: 'state.lock',
    title: 'hides a message that another connection has got, and returns it whole at the backout',
    meaning:
      'An old connection of an exactly-once rule may commit beside the new one, or its state may be lost.',
    async run(tools) {
      const { queue: holder, marker, state } = await withTwoMessages(tools);
      const other = await StateQueue.open(tools);
      assert.equal(await holder.replace([state, tools.workspace.newMsgId()], []), 'missing');
      await other.assertBrowses([marker]);
      assert.equal(await other.replace([state], []), 'missing');
      await holder.session.back();
      await other.assertBrowses([marker, state]);
      await other.assertWhole(state);
    },
  },
];
