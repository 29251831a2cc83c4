const assert = require('node:assert/strict');
const { compileDuplicate } = require('../../dist/lib');
const cases = require('../fixtures/duplicate-cases.json');

// The results were recorded from QBroker's own DuplicateNode.
describe("compileDuplicate, against QBroker's results", () => {
  for (const { id, config, messages, expect } of cases) {
    it(id, () => {
      const duplicate = compileDuplicate(config);
      messages.forEach((message, index) => {
        const given = structuredClone(message);
        const { ruleset, outlinks, formatted } = expect[index];
        const result = duplicate(given);
        assert.deepEqual([result.ruleset, result.outlinks], [ruleset, outlinks]);
        for (const link of outlinks) assert.deepEqual(result.message, formatted?.[link] ?? message);
        assert.deepEqual(given, message);
      });
    });
  }
});
