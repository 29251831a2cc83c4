// Logs when Node-RED was launched and when it starts its flows, more finely than its own log does.
module.exports = (RED) => {
  RED.events.once('flows:starting', () =>
    RED.log.info(`Launched at ${Math.round(performance.timeOrigin)}, and starting flows at ${Date.now()}`),
  );
};
