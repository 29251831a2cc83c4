// Declares the tests of a model. With TRACE=1 they print their numbers of states and their counterexamples.
const assert = require('node:assert/strict');
const { explore } = require('./explorer');

function expectations(modelOf) {
  const expect = (title, problem, { faults = 2, ...options } = {}) =>
    it(title, () => {
      const started = process.cpuUsage();
      const found = explore(modelOf(options), faults);
      const text = [`${found.problem ?? 'no problem'} in ${found.states} states`, ...(found.trace ?? [])].join('\n  ');
      if (process.env.TRACE) console.log(`cpu ${process.cpuUsage(started).user / 1000 | 0}`, text);
      assert.equal(found.problem, problem, text);
    });
  return {
    holds: (title, options) => expect(`holds ${title}`, undefined, options),
    fails: (title, problem, options) => expect(`finds ${problem} ${title}`, problem, options),
  };
}

module.exports = { expectations };
