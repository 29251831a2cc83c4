const assert = require('node:assert/strict');
const { destinationFor, validateRule } = require('../..');
// Model-derived from Amlen's code and tests.
const cases = require('../fixtures/rule-cases.json');

describe("Amlen's verdicts on rules", () => {
  for (const { id, rule, valid, field } of cases.validate) {
    it(id, () => {
      const errors = validateRule(rule).filter(({ severity }) => severity === 'error');
      assert.deepEqual(
        errors.map((problem) => problem.field),
        valid ? [] : [field],
      );
      for (const { message } of errors)
        assert.match(message, new RegExp(`^${field} .+\\. [A-Z]`), 'a fault, then a cure');
    });
  }
});

describe("Amlen's routing", () => {
  for (const { id, rule, from, to } of cases.route)
    it(id, () => assert.equal(destinationFor(rule, from), to));
});
