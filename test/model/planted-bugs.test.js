// Shows that the model can fail. Each bug is planted in a copy of the compiled code, in memory,
// and must be found by the very scenarios that the real code passes.
const assert = require('node:assert/strict');
const { CASES } = require('./cases');
const { check } = require('./check');
const { ONCE, ONCE_CASES } = require('./exactly-once-scenarios');
const { Violation } = require('./oracle');
const { loadProduct } = require('./product');
const { calm, stormy, calmBatches, stormyBatches } = require('./scenarios');

const inFile =
  (file, usual = stormy) =>
  (what, from, to, scenarios = usual) => ({ what, file, from, to, scenarios });
const attempt = inFile('lib/tracking/attempt.js');
const ackHandle = inFile('lib/tracking/ack-handle.js');
const tokens = inFile('lib/tracking/token-registry.js');
const engine = (name) => inFile(`lib/engine/${name}.js`);
const [consumer, producer, delivery] = ['consumer', 'producer', 'delivery'].map(engine);
const setbacks = inFile('lib/tracking/setbacks.js');
const [derived, group, sequence] = ['derived-delivery', 'derived-group', 'sequence'].map((name) =>
  inFile(`lib/engine/${name}.js`, stormyBatches),
);
const following = (name) => inFile(`nodes/runtime/following/${name}.js`, stormyBatches);
const follower = inFile('nodes/runtime/following/follower.js');
const tracker = inFile('nodes/runtime/tracker.js');
const [committer, uncommitted, transacted] = ['committer', 'uncommitted', 'transacted-source'].map((name) =>
  inFile(`lib/engine/${name}.js`, ONCE.stormy),
);

const BUGS = [
  attempt(
    'takes a vanished message for committed',
    'this.#expectsCommit ? VANISHED : SUCCEEDED',
    'SUCCEEDED',
  ),
  attempt('does not wait for a disabled node', 'if (this.parked)', 'if (false)'),
  attempt(
    'lets a commit outrank a failure',
    'return setback ?? this.#outcome',
    'return (this.#committed ? undefined : setback) ?? this.#outcome',
  ),
  setbacks('ignores a settle node that asks for a retry', 'return this.requested;', 'return undefined;'),
  setbacks(
    'lets one catch flow clear every failure',
    'this.#failures.splice(index, 1)',
    'this.#failures = []',
    CASES.twoFailures,
  ),
  attempt('waits for a copy whose clone has failed', 'this.#copies.leaveOldest(node)', ''),
  ackHandle('takes every settle node for an acknowledgement', 'if (requested)', 'if (false)'),
  tokens('delivers copies that were withdrawn', 'this.#withdraw(registration.token)', '', calm),
  consumer('takes nothing back at a deploy', 'return affected && keepIfDraining(delivery)', 'return false'),
  consumer('sends again what is about to be committed', 'delivery.latest?.isDraining', 'false', calm),
  producer(
    'takes a failed write for a commit',
    'const outcome = outcomes[index]',
    "const outcome = 'committed'",
  ),
  producer('forgets what it could not write', 'this.#queue.unshift(...unsent)', ''),
  producer(
    'writes again out of order',
    'this.#queue.unshift(...unsent)',
    'this.#queue.push(...unsent)',
    calm,
  ),
  producer(
    'blames the message for a full destination',
    "outcome?.kind === 'message'",
    "outcome?.kind !== 'connection'",
    calm,
  ),
  delivery('never tries again after a back-off', "() => this.#enter('ready')", '() => undefined'),
  delivery(
    'acknowledges a failed attempt',
    "verdict.kind === 'succeeded'",
    "['succeeded', 'failed'].includes(verdict.kind)",
  ),
  engine('window')('saves no QoS 0 message at a stop', 'onlyCopies.length > 0', 'false'),
  engine('dead-letters')(
    'discards a non-persistent message that it could dead-letter',
    "command?.action === 'discard'",
    '!received.message.persistent',
  ),
  inFile('nodes/out-node/out-node.js')(
    'saves no message from another node',
    'this.#saved.save(input.toSave())',
    'undefined',
  ),
  inFile('lib/state/saved/source.js')(
    'forgets a saved message that it cannot deliver',
    'await this.#store.save(',
    'Array.of(',
  ),
  tracker('credits a commit after a complete node', "node.type === 'complete'", 'false'),
  tracker('does not wait for a complete flow', 'this.#isAwaited(node.id, ackHandle)', 'false'),
  tracker('overlooks copies on a wire', 'this.ackHandleOf(msg).sentTo(destination.id)', 'undefined'),
  follower(
    'waits for done from a node that takes none',
    'registration.ackHandle.left(this.node.id, msg);',
    '',
  ),
  follower('does not wait for done', 'if ((0, node_red_internals_1.callsDone)(this.node))', 'if (false)'),
  tracker(
    'overlooks a node that is missing during a deploy',
    '!this.#flow.isDeploying ||',
    'true ||',
    CASES.catchFlowDeployed,
  ),
  tracker('loses track of a message that a function makes anew', 'if (canSendOn(node))', 'if (false)'),
  delivery(
    'counts a wait as an attempt',
    'this.#postpone(attempt, verdict)',
    'attempt.end(true), this.#fail(verdict.fault)',
  ),
  engine('window')(
    'reads past maxInFlight',
    'this.#limit.count - this.#deliveries.length',
    'this.#limit.count',
  ),

  attempt('does not wait for parts and batches', '(this.#derived?.size ?? 0) > 0', 'false', stormyBatches),
  delivery(
    'lets the messages of a batch restart each other for ever',
    'else\n            this.#withdraw()',
    'else this.restart()',
    CASES.failingBatchMates,
  ),
  attempt(
    'leaves the parts of a withdrawn message in the flow',
    'this.#derived?.cancel(withdrawn)',
    ';',
    calmBatches,
  ),
  derived(
    'lets a part vanish',
    'expectsCommit: () => expectsCommit',
    'expectsCommit: () => false',
    CASES.droppedPart,
  ),
  derived(
    'does not send a failed part again',
    "if (stage === 'ready')\n",
    "if (stage === 'ready');\nelse if (false)",
  ),
  derived(
    'credits a message with the commit of an extra one',
    'isCredited && replacesInputs',
    'isCredited',
    CASES.droppedExtra,
  ),
  derived('wants a commit for a part that has been joined', 'attempt.handOn()', '', calmBatches),
  derived(
    'takes a wait in a catch flow for the part, not the message',
    'setback === attempt.requested',
    'false',
    CASES.splitAndWaitInCatchFlow,
  ),
  derived(
    'does not send the other inputs of a withdrawn batch again',
    'this.group.interrupt()',
    '',
    CASES.withdrawnBatch,
  ),
  derived(
    'makes only the last input wait for its batch',
    '{ ackHandle, failedAt } of inputs',
    '{ ackHandle, failedAt } of inputs.slice(-1)',
  ),
  group('forgets that a part was undeliverable', 'attempt.request(setback)', '', CASES.failedPart),
  group('does not credit the inputs with the commit of their batch', 'attempt.commit()', '', calmBatches),
  derived(
    'takes a commit in a catch flow for a settle',
    '!isSettledByNode ||',
    '',
    CASES.splitAndCommitInCatchFlow,
  ),
  sequence(
    'leaves the rest of a broken batch in its join',
    'this.isBroken = true',
    'return',
    CASES.brokenBatch,
  ),
  sequence(
    'waits for a part that has ended before its join',
    'member.onIncomplete(node)',
    ';',
    CASES.settledPart,
  ),
  engine('window')(
    'puts a redelivery into the batch that holds it',
    'isSame(old.received, received)',
    'false',
    CASES.joinAcrossConnections,
  ),
  engine('window')(
    'reads nothing while an earlier connection has messages in a join',
    'canFinish = ({ waitsForInput }) => !waitsForInput',
    'canFinish = () => true',
    CASES.joinAcrossConnections,
  ),
  inFile('nodes/in-node/input-runner.js')(
    'sends new messages into a join before saved ones',
    'this.#saved.resumeHandedOver()',
    '',
    CASES.savedInJoin,
  ),
  following('collectors')('leaves a withdrawn message in a join', 'this.#purge()', '', calmBatches),
  following('function')(
    'does not wait for the timers of a function',
    'release: input.ackHandle.holdAt(this.node.id)',
    'release() {}',
    CASES.lateBesideCommit,
  ),
  following('function')(
    'takes one message of a function for all',
    'count <= lastInput.count',
    'true',
    CASES.droppedExtra,
  ),
  following('trigger')(
    'does not wait for a trigger',
    'registration?.ackHandle.holdAt(node.id)',
    'undefined',
    CASES.triggerBesideCommit,
  ),
  engine('window')(
    'never reads a held message again while others wait in a join',
    '(hold ? this.unsettled : this.#stale()).some(canFinish)',
    '(hold ? this.unsettled.length > 0 : this.#stale().some(canFinish))',
    CASES.heldBeforeJoin,
  ),
  derived(
    'lets a catch flow break the sequence of the failed message',
    'isMissed && !this.group.isInCatchFlow',
    'isMissed',
    CASES.sequenceAndRetryInCatchFlow,
  ),
  derived(
    'forgets that a sequence is broken when a member is joined',
    'owner.#sequences',
    '[]',
    CASES.brokenNestedBatch,
  ),
  sequence(
    'fails the rest of a batch when one is settled before its join',
    '({ isOver }) => isOver',
    '() => false',
    CASES.settledInBatch,
  ),

  committer('takes every commit in doubt for failed', 'this.#inDoubt, wasCommitted', 'this.#inDoubt, false'),
  committer('takes every commit in doubt for done', 'this.#inDoubt, wasCommitted', 'this.#inDoubt, true'),
  committer('commits out of order on a cumulative source', '[source.isCumulative, true]', '[false]'),
  uncommitted(
    'commits the earlier copy of a part too',
    '!isRefused && write.isWanted()',
    '!isRefused',
    ONCE_CASES.failedBesidePart,
  ),
  uncommitted(
    'commits a batch without its other inputs',
    'group.entries.push(other)',
    ';',
    ONCE_CASES.refusedBatch,
  ),
  uncommitted(
    'undoes a sort',
    'lastCollected > (firstCollectedFrom[index + 1] ?? 0)',
    'false',
    ONCE_CASES.sorted,
  ),
  transacted('lets out-nodes commit by themselves', 'if (!bundle)', 'if (true)'),
  attempt(
    'commits the other parts of a message whose first has vanished',
    'this.#awaitsCredit || this.#outcome === SUCCEEDED',
    'true',
    ONCE_CASES.droppedFirst,
  ),
  delivery(
    'acknowledges a dropped message apart from its other outputs',
    '!attempt.hasOnlyStaged',
    'true',
    ONCE_CASES.droppedFirst,
  ),
  attempt(
    'waits for the staged parts of a catch flow',
    '.some(isCollected)',
    '.length > 0',
    ONCE_CASES.partsBesideSettle,
  ),
  sequence(
    'waits for a part that is staged elsewhere',
    '!collector || collector.sequence',
    'collector?.sequence',
    ONCE_CASES.stagedBeforeJoin,
  ),
  derived('repeats the extra outputs of a batch', 'earlier.#hasExtras = true', ';', ONCE_CASES.extrasOfBatch),
  transacted(
    'takes the outputs of a catch flow for those of a failed batch',
    'parent.noteStaged()',
    '',
    ONCE_CASES.batchInCatchFlow,
  ),
  engine('window-health')(
    'does not say that transactions chain',
    'deliveries[0]?.isStaged === true',
    'false',
    ONCE_CASES.chained,
  ),
  inFile('nodes/out-node/deadline.js', ONCE_CASES.deadline)(
    'gives up a message whose transaction is under way',
    'this.awaitsOutcome && this.commitsBegun > 0',
    'false',
  ),
];

describe('the model catches an engine that [long]', () => {
  for (const bug of BUGS) {
    it(bug.what, async () => {
      const { failed, errorInstance, numRuns } = await check(loadProduct(bug), bug.scenarios, {
        endOnFailure: true,
      });
      assert.ok(failed, `${numRuns} scenarios passed`);
      assert.ok(errorInstance instanceof Violation && errorInstance.kind !== 'error', errorInstance);
    });
  }
});

describe('a planted bug [long]', () => {
  it('fails when it no longer fits the code', () => {
    assert.throws(() => loadProduct(attempt('', 'no such code', '')), /the bug is not planted/);
  });
});
