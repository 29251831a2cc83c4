// What is looked at once the faults of an exactly-once run are over.
const { statesOf } = require('../../../test/e2e/exactly-once/paths');
const { sleep } = require('../../../test/support/wait');
const { readSavedFile, savedFileNames } = require('../saved-files');

const LOOKS = 300;

/** The last steps of a transaction come a moment after its messages. Gives what `look` still finds after that. */
async function lasting(look) {
  for (let looks = 1; ; looks++) {
    const found = await look();
    if (found.length === 0 || looks === LOOKS) return found;
    await sleep(100);
  }
}

/**
 * Restarts Node-RED and sends a marker on each stream, before which any repeat that is still due must arrive.
 * Then deletes the flow. Gives each broken promise.
 */
async function audit({ world: { red, managers } }, passMarkers, { rules, stateQueue }) {
  const preparedBranches = async () =>
    (await managers[0].amlenBranches()).map((xid) => `prepared: the branch ${JSON.stringify(xid)}`);
  const owners = new Set(statesOf(red).map(({ owner }) => owner));
  const failures = [
    ...rules.filter((id) => !owners.has(id)).map((id) => `${id} has no state, so it is not exactly once`),
    ...[...owners].filter((id) => !rules.includes(id)).map((id) => `${id} should have no state`),
    ...(await lasting(preparedBranches)),
  ];

  await red.halt();
  for (const { owner, isIdle } of statesOf(red))
    if (!isIdle) failures.push(`in doubt after a clean stop: ${owner}`);
  await red.start();
  failures.push(...(await passMarkers()));

  await red.deploy([]);
  const remains = async () => {
    const depths = await Promise.all(managers.map((manager) => manager.depth(stateQueue)));
    return [
      ...statesOf(red).map(({ owner }) => `the state of ${owner}`),
      ...depths.filter(Boolean).map((depth) => `${depth} messages on a state queue`),
      ...(await preparedBranches()),
      ...savedFileNames(red)
        .map(readSavedFile)
        .flatMap(({ owner, texts }) =>
          // A dead letter for a topic is also saved, in case nobody subscribes.
          texts
            .filter((text) => !text.startsWith('poison '))
            .map((text) => `"${text}", saved for ${owner.id}`),
        ),
    ];
  };
  return [...failures, ...(await lasting(remains)).map((what) => `left after the flow was deleted: ${what}`)];
}

module.exports = { audit };
