// IBM's classes, in Java processes that last the whole run and answer each line of JSON with another: see java/Main.java.
const { spawn } = require('node:child_process');
const path = require('node:path');
const readline = require('node:readline');
const { compile, FOLDER } = require('./compile');

const CALL_TIMEOUT_MS = 120_000;

/** IBM's code threw an exception, so it does not accept what it was given. */
class Refusal extends Error {}

function withBytesAsText(key, value) {
  return this[key] instanceof Uint8Array ? { $bytes: Buffer.from(this[key]).toString('base64') } : value;
}

const withBuffers = (_key, value) =>
  typeof value?.$bytes === 'string' ? Buffer.from(value.$bytes, 'base64') : value;

/** A run of the checks is too short for the optimising compiler to pay. */
const SHORT_RUN = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

function startJava(java, entries, flags = SHORT_RUN) {
  const classPath = entries.join(path.delimiter);
  // IBM's client writes its logs where it runs.
  const child = spawn(java, [...flags, '-cp', classPath, 'Main'], {
    cwd: FOLDER,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const waiting = [];
  let ended;
  const end = (why) => {
    ended ??= new Error(`The Java process ${why}.`);
    child.kill('SIGKILL');
    for (const answer of waiting.splice(0)) answer({});
  };
  child.on('error', (error) => end(`could not start: ${error.message}`));
  child.on('close', (code, signal) => end(`ended with ${code ?? signal}`));
  child.stdin.on('error', (error) => end(`took no more input: ${error.message}`));
  readline.createInterface({ input: child.stdout }).on('line', (line) => {
    waiting.shift()?.(JSON.parse(line, withBuffers));
  });

  /**
   * Calls a static method of a class in java/, as in `call('Pcf.read', data, 273, 500)`.
   * A Buffer is a byte[], an object is a JSONObject and an array is a JSONArray.
   */
  async function call(method, ...args) {
    if (ended) throw ended;
    const timer = setTimeout(() => end(`did not answer ${method}`), CALL_TIMEOUT_MS);
    child.stdin.write(`${JSON.stringify({ method, args }, withBytesAsText)}\n`);
    const { result, refusal, error } = await new Promise((resolve) => waiting.push(resolve));
    clearTimeout(timer);
    if (ended) throw ended;
    if (refusal) throw new Refusal(`${method}: ${refusal}`);
    if (error) throw new Error(`${method}: ${error}`);
    return result;
  }

  return { call, stop: () => end('was stopped') };
}

/** Only CodePages gets ICU4J. Beside it, IBM's MQRFH2 fails to write UTF-16. */
function startIbm() {
  const { java, classPath, client } = compile();
  const withIcu = startJava(java, classPath);
  const alone = startJava(
    java,
    classPath.filter((entry) => !path.basename(entry).startsWith('icu4j')),
  );
  return {
    client,
    call: (method, ...args) => (method.startsWith('CodePages.') ? withIcu : alone).call(method, ...args),
    stop: () => [withIcu, alone].forEach(({ stop }) => stop()),
  };
}

module.exports = { Refusal, startIbm, startJava };
