/** Both MQ drivers share all the code above the verbs, so the sandbox's turn at a suite is a long test. */
const DRIVERS = [
  { driver: 'sandbox', label: 'the sandbox driver [long]' },
  { driver: 'ibmmq', label: 'the ibmmq driver' },
];

module.exports = { DRIVERS };
