// Runs inside Node-RED: sends numbered requests, so many at once, and checks the reply or error of each.
module.exports = function (RED) {
  RED.nodes.registerType('callers', function (config) {
    RED.nodes.createNode(this, config);
    let run;
    const textOf = (caller) => `${run.name} ${caller}`.padEnd(run.size, '.');
    const ask = () => this.send([{ caller: run.sent, payload: textOf(run.sent++) }]);

    this.on('input', (msg, send, done) => {
      done();
      if (msg.start) {
        run = { ...msg.start, sent: 0, ended: 0, answered: new Set(), wrong: 0, began: performance.now() };
        while (run.sent < run.atOnce) ask();
        return;
      }
      if (msg.payload === `re:${textOf(msg.caller)}` && !run.answered.has(msg.caller))
        run.answered.add(msg.caller);
      else run.wrong++;
      if (run.sent < run.count) ask();
      if (++run.ended < run.count) return;
      const seconds = (performance.now() - run.began) / 1000;
      send([null, { right: run.answered.size, wrong: run.wrong, seconds }]);
    });
  });
};
