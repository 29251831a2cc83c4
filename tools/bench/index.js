// `npm run bench` takes every measure; `npm run bench -- relay latency` takes those, and
// `exactly-once:5` one part of a measure. All load is on loopback.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { Stage } = require('./support/stage');

const FOLDER = path.join(__dirname, 'measures');
const MEASURES = fs.readdirSync(FOLDER).map((file) => path.basename(file, '.js'));

const choicesOf = (name) => [
  name,
  ...(require(path.join(FOLDER, name)).parts ?? []).map((part) => `${name}:${part}`),
];
const CHOICES = MEASURES.flatMap(choicesOf);

async function main(names) {
  if (names.some((name) => ['--help', '-h'].includes(name)))
    return console.log(`Usage: npm run bench -- [${CHOICES.join('|')}]...`);
  if (process.platform !== 'linux') throw new Error('The benchmark reads /proc. Run it on Linux.');
  const unknown = names.find((name) => !CHOICES.includes(name));
  if (unknown) throw new Error(`There is no measure "${unknown}". Choose from ${CHOICES.join(', ')}.`);

  const { version } = require('node-red/package.json');
  console.log(
    `Node-RED ${version}, Node.js ${process.version}, ${os.availableParallelism()} × ${os.cpus()[0].model}`,
  );
  console.log(
    'QoS 1 or persistent, 1 KiB. Subjects run in turn after a warm-up; figures are median (range).',
  );
  for (const name of names.length > 0 ? names : MEASURES) {
    const [measure, part] = name.split(':');
    const { title, run, parts } = require(path.join(FOLDER, measure));
    console.log(`\n${name}. ${title}`);
    const stage = new Stage();
    try {
      await run(stage, part ? [part] : parts);
    } catch (error) {
      console.error(`  FAILED: ${error.message}`);
      process.exitCode = 1;
    }
    await stage.end();
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
