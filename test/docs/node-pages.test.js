const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { BROKER_FIELDS } = require('../../dist/lib/config/schemas/broker');
const { TOPIC_FIELDS, ALIAS_FIELDS } = require('../../dist/lib/config/schemas/definitions');
const { CONNECTION_FIELDS } = require('../../dist/lib/config/schemas/connection');
const { DUPLICATE_FIELDS } = require('../../dist/lib/config/schemas/duplicate');
const { IN_FIELDS } = require('../../dist/lib/config/schemas/in-node');
const { RULE_FIELDS } = require('../../dist/lib/config/schemas/mapping-rule');
const { GET_FIELDS } = require('../../dist/lib/config/schemas/mq-get');
const { OUT_FIELDS } = require('../../dist/lib/config/schemas/out-node');
const { REQUEST_FIELDS } = require('../../dist/lib/config/schemas/request');
const { SANDBOX_FIELDS } = require('../../dist/lib/config/schemas/sandbox');
const { SETTLE_FIELDS } = require('../../dist/lib/config/schemas/settle');
const { NODE_TYPES } = require('../support/examples');

const PAGES = path.resolve(__dirname, '../../docs/nodes');
const SCHEMAS = {
  'amlen-broker': BROKER_FIELDS,
  'amlen-in': IN_FIELDS.amlen,
  'amlen-out': OUT_FIELDS.amlen,
  'bridge-sandbox': SANDBOX_FIELDS,
  'cluster-topic': TOPIC_FIELDS,
  duplicate: DUPLICATE_FIELDS,
  'mapping-rule': RULE_FIELDS,
  'mq-alias': ALIAS_FIELDS,
  'mq-connection': CONNECTION_FIELDS,
  'mq-get': GET_FIELDS,
  'mq-in': IN_FIELDS.mq,
  'mq-out': OUT_FIELDS.mq,
  'mq-request': REQUEST_FIELDS,
  settle: SETTLE_FIELDS,
};

/** The rows of a page's table of properties. */
function rowsOf(type) {
  const page = fs.readFileSync(path.join(PAGES, `${type}.md`), 'utf8');
  const section = page.split(/^## /m).find((text) => text.startsWith('Properties'));
  const [, , ...rows] = section.match(/^\|.*\|$/gm);
  return rows.map((row) => {
    const [, , property, fallback] = row.split('|').map((cell) => cell.trim());
    return { name: property.replaceAll('`', ''), fallback, row };
  });
}

function spellingOf(value) {
  if (value === '') return 'blank';
  return `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;
}

/** What a row must mention: the limits of a number, or each value of a choice. */
function valuesOf({ range, expected }) {
  if (range) return [`${range.least} to ${range.most.toLocaleString('en')}`];
  return [...expected.matchAll(/"([^"]+)"/g)].map(([, choice]) => spellingOf(choice));
}

describe("the nodes' reference pages", () => {
  it('are one for each node', () => {
    assert.deepEqual(fs.readdirSync(PAGES).sort(), NODE_TYPES.map((type) => `${type}.md`).sort());
  });

  for (const type of NODE_TYPES) {
    it(`give just the properties of ${type}, with their defaults, choices and limits`, () => {
      const [rows, schema] = [rowsOf(type), SCHEMAS[type]];
      assert.deepEqual(
        rows.map(({ name, fallback }) => `${name}: ${fallback}`).sort(),
        Object.entries(schema)
          .map(([name, field]) => `${name}: ${spellingOf(field.default)}`)
          .sort(),
      );
      const unmentioned = rows.flatMap(({ name, row }) =>
        valuesOf(schema[name])
          .filter((value) => !row.includes(value))
          .map((value) => `${name}: ${value}`),
      );
      assert.deepEqual(unmentioned, []);
    });
  }
});
