// Has IBM's Java client judge the MQ codecs: node tools/interop [--seed N] [--scale N] [FILE_OF_CHECKS ...]
// It then runs the amqp driver against Artemis. The name `artemis` picks that part.
//
// Each file in checks/ exports a list of { title, run, faults }.
// - `run({ product, ibm, forAll })` throws an AssertionError where we differ from IBM, and else says what it
//   compared, as in "300 messages". It loads our code with `product.require('lib/...')`, and reaches a class in
//   java/ with `ibm.call`.
// - Each of `faults` is { what, file, from, to }. It is planted in a copy of dist/ in memory, and `run` must fail.
const { AssertionError } = require('node:assert');
const fs = require('node:fs');
const path = require('node:path');
const { parseArgs } = require('node:util');
const fc = require('fast-check');
const { loadProduct } = require('../../test/model/product');
const { runOnArtemis } = require('./artemis');
const { Refusal, startIbm } = require('./ibm');

const CHECKS = path.join(__dirname, 'checks');
const ARTEMIS = 'artemis';

const isDifference = (error) => error instanceof AssertionError || error instanceof Refusal;

/** `forAll(count, arbitrary, compare)` compares that many generated values, and gives how many it did. */
function generating({ seed, scale }, isPlanted) {
  return async (count, arbitrary, compare) => {
    const parameters = { seed, numRuns: count * scale, endOnFailure: isPlanted };
    const outcome = await fc.check(fc.asyncProperty(arbitrary, compare), parameters);
    if (!outcome.failed) return outcome.numRuns;
    const error = outcome.errorInstance ?? new Error('Too many generated values were left out.');
    error.generated = fc.stringify(outcome.counterexample?.[0]);
    throw error;
  };
}

function reporter(options) {
  const totals = { passed: 0, failed: 0 };
  const pass = (line) => {
    totals.passed++;
    console.log(`  ok      ${line}`);
  };
  const fail = (line, error) => {
    totals.failed++;
    console.log(`  FAILED  ${line}`);
    if (error) console.log(isDifference(error) ? error.message : error.stack);
    if (error?.generated) console.log(`With seed ${options.seed}, for ${error.generated}`);
  };
  return { totals, pass, fail };
}

async function runChecks(checks, ibm, options, { pass, fail }) {
  const attempt = ({ run }, product, isPlanted) =>
    run({ product, ibm, forAll: generating(options, isPlanted) });

  for (const check of checks) {
    try {
      pass(`${check.title}: ${await attempt(check, loadProduct(), false)}`);
    } catch (error) {
      // A check that fails anyway proves nothing by failing on a planted fault.
      fail(check.title, error);
      continue;
    }
    if (!check.faults?.length) fail('  has no planted fault to show that it can fail');
    for (const fault of check.faults ?? []) {
      let product;
      try {
        product = loadProduct(fault);
        await attempt(check, product, true);
        fail(`  misses a planted fault: ${fault.what}`);
      } catch (error) {
        if (product && isDifference(error)) pass(`  finds a planted fault: ${fault.what}`);
        else fail(`  breaks on a planted fault: ${fault.what}`, error);
      }
    }
  }
}

function readArguments() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { seed: { type: 'string', default: '1' }, scale: { type: 'string', default: '1' } },
  });
  const [seed, scale] = [Number(values.seed), Number(values.scale)];
  if (!Number.isInteger(seed) || !Number.isInteger(scale) || scale < 1)
    throw new Error('--seed takes a whole number, and --scale one from 1.');
  const known = [...fs.readdirSync(CHECKS).map((file) => path.basename(file, '.js')), ARTEMIS];
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There are no checks named "${unknown}". Choose from: ${known.join(', ')}.`);
  return { seed, scale, names: positionals.length > 0 ? positionals : known };
}

async function main() {
  const { finish } = await import('../scripts/totals.mjs');
  let ibm;
  try {
    const options = readArguments();
    const report = reporter(options);
    const checks = options.names.flatMap((name) =>
      name === ARTEMIS ? [] : require(path.join(CHECKS, name)),
    );
    if (checks.length > 0) {
      ibm = startIbm();
      console.log(`Judged by ${ibm.client}, with seed ${options.seed}`);
      await runChecks(checks, ibm, options, report);
      ibm.stop();
    }
    if (options.names.includes(ARTEMIS))
      await runOnArtemis(report).catch((error) => report.fail('Artemis could not be run', error));
    finish(report.totals);
  } catch (error) {
    console.error(error.message);
    finish({ passed: 0, failed: 1 });
  } finally {
    ibm?.stop();
  }
}

main();
