// `node tools/bench/chart.js [FILE]` draws docs/performance.svg from what `relay:quiet` and `camel` last saved.
const fs = require('node:fs');
const path = require('node:path');
const { HEADINGS, median, savedSamples, shown } = require('./support/figures');

const GROUPS = [
  { saved: 'relay-quiet', measure: 'relay:quiet', title: 'MQTT to MQTT' },
  { saved: 'camel-5', measure: 'camel:5', title: 'MQTT to an Artemis queue' },
  { saved: 'camel-3', measure: 'camel:3', title: 'An Artemis queue to MQTT' },
];
const COLUMNS = [
  { figure: 'rate', better: 'more' },
  { figure: 'cpu', better: 'less' },
  { figure: 'memory', better: 'less' },
];
const [MARGIN, LABELS, COLUMN, BAR, ROW] = [20, 200, 200, 135, 22];
const WIDTH = 2 * MARGIN + LABELS + COLUMNS.length * COLUMN;

/** It has a background of its own, since a page's theme need not be the one that the browser reports. */
const STYLE = `
  svg { --page: #ffffff; --ink: #1f2328; --faint: #59636e; --ours: #0969da; --peer: #9aa4af; }
  @media (prefers-color-scheme: dark) {
    svg { --page: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --ours: #4493f8; --peer: #656c76; }
  }
  text { font: 13px system-ui, sans-serif; fill: var(--ink); }
  .bold { font-weight: 600; } .faint { fill: var(--faint); }
  .page { fill: var(--page); } .ours { fill: var(--ours); } .peer { fill: var(--peer); }
`;

const isOurs = (subject) => /^(our|amlen-in) /.test(subject);
const leftOf = (column) => MARGIN + LABELS + column * COLUMN;
const text = (x, y, words, kind = '') => `<text x="${x}" y="${y}" class="${kind}">${words}</text>`;

function rowsOf({ saved, measure }) {
  const samples = savedSamples(saved);
  if (!samples)
    throw new Error(`No figures of ${measure} are saved. Run "npm run bench -- ${measure}" first.`);
  return Object.entries(samples);
}

/** Bars start at zero, and the longest of each column fills it. */
function drawGroup(title, rows, top) {
  const baseOf = (row) => top + (row + 1) * ROW;
  const bars = COLUMNS.flatMap(({ figure }, column) => {
    const values = rows.map(([, samples]) => median(samples[figure]));
    return values.flatMap((value, row) => {
      const width = Math.max(1, Math.round((BAR * value) / Math.max(...values)));
      const kind = isOurs(rows[row][0]) ? 'ours' : 'peer';
      return [
        `<rect x="${leftOf(column)}" y="${baseOf(row) - 12}" width="${width}" height="15" class="${kind}"/>`,
        text(leftOf(column) + width + 6, baseOf(row), shown(value)),
      ];
    });
  });
  const labels = rows.map(([subject], row) => text(MARGIN, baseOf(row), subject));
  return [text(MARGIN, top, title, 'bold'), ...labels, ...bars];
}

function drawChart() {
  const shapes = COLUMNS.flatMap(({ figure, better }, column) => [
    text(leftOf(column), MARGIN + 10, HEADINGS[figure], 'bold'),
    text(leftOf(column), MARGIN + 27, `${better} is better`, 'faint'),
  ]);
  let top = MARGIN + 50;
  for (const group of GROUPS) {
    const rows = rowsOf(group);
    shapes.push(...drawGroup(group.title, rows, top));
    top += (rows.length + 1.5) * ROW;
  }
  shapes.push(
    text(MARGIN, top, 'Medians, for 1 KiB at QoS 1. Each group of bars has its own scale.', 'faint'),
  );
  const height = top + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    '<title>Rate, CPU and memory of the bridge beside its peers</title>',
    `<style>${STYLE}</style>`,
    `<rect width="${WIDTH}" height="${height}" rx="6" class="page"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}

try {
  const file = process.argv[2] ?? path.join(__dirname, '../../docs/performance.svg');
  fs.writeFileSync(file, drawChart());
  console.log(`Wrote ${file}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
