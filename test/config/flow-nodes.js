// Nodes for the flows that are planned and not run.
const { mqIn } = require('../e2e/rig');

const rule = (more, id = 'rule') => ({
  id,
  type: 'mapping-rule',
  name: id,
  ruleType: 1,
  source: id,
  destination: 'Q',
  ...more,
});
const queueIn = (more) => mqIn({ kind: 'queue', source: 'IN', ...more });

module.exports = { rule, queueIn };
