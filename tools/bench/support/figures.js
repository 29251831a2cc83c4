// Taking samples in turn, and printing and saving them.
const fs = require('node:fs');
const path = require('node:path');
const { LOCAL_TOOLS } = require('../../../test/support/tools');

const ascending = (samples) => samples.toSorted((one, other) => one - other);

const percentile = (samples, share) => ascending(samples)[Math.floor((samples.length - 1) * share)];
const median = (samples) => percentile(samples, 0.5);

const shown = (value) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

function medianAndRange(samples) {
  const sorted = ascending(samples);
  return `${shown(median(samples))} (${shown(sorted[0])} to ${shown(sorted.at(-1))})`;
}

/**
 * Runs each subject once to warm it up, and then all in turn, so that a slow spell of the machine
 * hits them alike. A subject returns named figures. Gives `samples[subject][figure]`.
 */
async function inTurn(subjects, rounds, { warmUp = true } = {}) {
  const samples = Object.fromEntries(Object.keys(subjects).map((name) => [name, {}]));
  for (let round = warmUp ? 0 : 1; round <= rounds; round++) {
    for (const [name, run] of Object.entries(subjects)) {
      const figures = Object.entries(await run());
      if (round > 0) for (const [figure, value] of figures) (samples[name][figure] ??= []).push(value);
    }
  }
  return samples;
}

const HEADINGS = {
  rate: 'messages/s',
  cpu: 'µs of CPU a message',
  memory: 'MB (PSS)',
  p50: 'p50, ms',
  p99: 'p99, ms',
};

/** Prints the median and range of each figure. */
function printSamples(samples) {
  const figures = [...new Set(Object.values(samples).flatMap(Object.keys))];
  const rows = [
    ['', ...figures.map((figure) => HEADINGS[figure] ?? figure)],
    ...Object.entries(samples).map(([name, own]) => [
      name,
      ...figures.map((figure) => (own[figure] ? medianAndRange(own[figure]) : '')),
    ]),
  ];
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  for (const row of rows)
    console.log(`  ${row.map((cell, column) => cell.padEnd(widths[column])).join('   ')}`.trimEnd());
}

/** Prints a figure beside its target, which is `{ least }` or `{ most }`. */
function printTarget(what, value, unit, { least = -Infinity, most = Infinity }) {
  const target = Number.isFinite(least) ? `${least}${unit} or more` : `${most}${unit} or less`;
  const verdict = value >= least && value <= most ? 'met' : 'MISSED';
  console.log(`  ${verdict}: ${what} is ${shown(value)}${unit}; the target is ${target}`);
}

const fileOf = (name) => path.join(LOCAL_TOOLS, 'bench', `${name}.json`);

/** For the chart. They replace the last that had this name. */
function saveSamples(name, samples) {
  fs.mkdirSync(path.dirname(fileOf(name)), { recursive: true });
  fs.writeFileSync(fileOf(name), JSON.stringify(samples));
}

const savedSamples = (name) =>
  fs.existsSync(fileOf(name)) ? JSON.parse(fs.readFileSync(fileOf(name), 'utf8')) : undefined;

const ratio = (one, other) => median(one) / median(other);

module.exports = {
  HEADINGS,
  inTurn,
  median,
  percentile,
  printSamples,
  printTarget,
  ratio,
  savedSamples,
  saveSamples,
  shown,
};
