// Declares the tests of a model. TRACE=1 prints their numbers of states and their counterexamples.
// FAULTS sets the number of faults for all of them.
const assert = require('node:assert/strict');
const { explore } = require('./explorer');

function expectations(modelOf) {
  const expect = (title, problem, { faults = 2, ...options } = {}) =>
    it(title, () => {
      const found = explore(modelOf(options), Number(process.env.FAULTS ?? faults));
      const text = [
        `${found.problem ?? 'no problem'} in ${found.states} states`,
        ...(found.trace ?? []),
      ].join('\n  ');
      if (process.env.TRACE) console.log(text);
      assert.equal(found.problem, problem, text);
    });
  return {
    holds: (title, options) => expect(`holds ${title}`, undefined, options),
    fails: (title, problem, options) => expect(`finds ${problem} ${title}`, problem, options),
  };
}

module.exports = { expectations };
