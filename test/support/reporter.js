const fs = require('node:fs');
const { reporters } = require('mocha');

/** Mocha's usual report. It also leaves the totals in TEST_TOTALS_FILE, for the last line of `npm test`. */
module.exports = class extends reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    runner.once('end', () => fs.writeFileSync(process.env.TEST_TOTALS_FILE, JSON.stringify(runner.stats)));
  }
};
