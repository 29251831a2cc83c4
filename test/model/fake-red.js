const { EventEmitter } = require('node:events');
const { util } = require('@node-red/util');
const { CORE_TYPES } = require('./core-nodes');

/** As much of Node-RED's Node class as routing needs, with its private members under their own names. */
class Node {
  updateWires(wires) {
    this.wires = wires ?? [];
  }

  on(event, listener) {
    if (event === 'close') return void this._closeCallbacks.push(listener);
    this._inputCallback = listener;
    if (listener.length === 3) this._expectedDoneCount++;
  }

  send(messages) {
    const events = (Array.isArray(messages) ? messages : [messages]).flatMap((sent, port) => {
      const source = { id: this.id, node: this, port };
      const eventsFor = (id) => [sent ?? []].flat().map((msg) => ({ msg, source, destination: { id } }));
      return (this.wires[port] ?? []).flatMap(eventsFor);
    });
    for (const { msg } of events) msg._msgid ??= util.generateId();
    const route = () => {
      // A rule with several outputs can send one message again, to another.
      if (CORE_TYPES.has(this.type) || (this.type === 'mapping-rule' && this.wires.length > 1))
        this.#mark(events);
      events.forEach((event, index) => this.red.route(event, index > 0));
    };
    const delay = this.red.trigger('onSend', events);
    if (delay) delay.then(route);
    else route();
  }

  /** After the hooks, so that a message which the bridge sends again is marked anew. */
  #mark(events) {
    const marked = new Map();
    for (const event of events) {
      const { msg } = event;
      if (!marked.has(msg)) marked.set(msg, { ...msg, payload: this.red.watcher.made(this.id, msg.payload) });
      event.msg = marked.get(msg);
    }
  }

  receive(msg) {
    msg._msgid ??= util.generateId();
    const event = { msg, destination: { id: this.id, node: this } };
    this.red.watcher.arrived(this.id, msg);
    if (this.red.trigger('onReceive', event) === false) return;
    try {
      this._inputCallback?.(
        msg,
        (sent) => this.send(sent),
        (error) => this._complete(msg, error),
      );
      if (this._inputCallback) this.red.onHandled(this, msg);
    } catch (error) {
      this.error(error, msg);
    }
    this.red.trigger('postReceive', event);
  }

  _complete(msg, error) {
    this.red.trigger('onComplete', { msg, error, node: { id: this.id, node: this } });
    if (error) this.error(error, msg);
    else this.red.tell('complete', this, msg, {});
  }

  error(error, msg) {
    if (msg) this.red.onError(this, error, msg);
    if (msg)
      this.red.tell('catch', this, msg, { error: { message: String(error), source: { id: this.id } } });
    else this.red.watcher.note(`${this.id} logs: ${error}`);
  }

  async close() {
    const close = (callback) => (callback.length > 0 ? new Promise(callback) : callback.call(this));
    await Promise.all(this._closeCallbacks.map(close));
    this._inputCallback = null;
  }

  status({ text, code }) {
    if (CORE_TYPES.has(this.type)) return;
    this.red.codes.set(this.id, code);
    this.red.watcher.note(`${this.id} shows: ${text}`);
  }

  context() {
    return { global: { get: (name) => this.red.globals.get(name) } };
  }

  metric() {}

  log() {}

  warn() {}
}

function diffOf(before, after) {
  const changes = (differs) =>
    after.filter((node, index) => differs(node, before[index])).map(({ id }) => id);
  const json = JSON.stringify;
  const changed = changes((one, other) => json({ ...one, wires: [] }) !== json({ ...other, wires: [] }));
  const rewired = changes((one, other) => json(one.wires) !== json(other.wires));
  const linked = new Set([...changed, ...rewired]);
  for (const id of linked) {
    for (const node of [...before, ...after]) {
      const targets = node.wires?.flat() ?? [];
      if (node.id === id) targets.forEach((target) => linked.add(target));
      else if (targets.includes(id)) linked.add(node.id);
    }
  }
  return { added: [], removed: [], flowChanged: [], changed, rewired, linked: [...linked] };
}

/**
 * One process of Node-RED: its wires, hooks, catch and complete nodes, and deploys. The `watcher` hears of
 * each copy that is `sent` or has `arrived`, past the hooks, and marks what a core node has `made`.
 */
class FakeRed {
  events = new EventEmitter();
  /** Called when a node's handler has returned. */
  onHandled;
  /** Called when a node reports an error. */
  onError;
  /** The code in each node's status. */
  codes = new Map();
  /** The global context. */
  globals = new Map();
  util = { ...util, getSetting: () => undefined };
  library = { register() {} };
  _ = (key) => key;
  log = { info() {}, warn() {}, error: (text) => this.watcher.violate(`The bridge logged: ${text}`) };
  hooks = {
    add: (name, hook) => this.#hooks.set(name.split('.')[0], hook),
    remove: () => this.#hooks.clear(),
  };
  nodes = {
    registerType: (type, construct) => this.#types.set(type, construct),
    getNode: (id) => this.#running.get(id) ?? null,
    eachNode: (visit) => this.#flow.forEach(visit),
    createNode: (node, { id, type, wires, scope }) => {
      Object.assign(node, { id, type, scope, red: this, _closeCallbacks: [], _expectedDoneCount: 0 });
      node.updateWires(wires);
    },
  };

  #clock;
  #hooks = new Map();
  #types = new Map();
  #running = new Map();
  /** Until the next start, Node-RED still tells the catch and complete nodes that it has closed. */
  #listeners = [];
  #flow = [];

  constructor(clock, watcher, userDir) {
    this.settings = { userDir };
    this.#clock = clock;
    this.watcher = watcher;
  }

  trigger(name, event) {
    return this.#hooks.get(name)?.(event);
  }

  route(event, isCloned) {
    const { msg, destination } = event;
    const { id } = destination;
    const node = this.#running.get(id);
    if (node && isCloned) event.msg = util.cloneMessage(msg);
    this.watcher.sent(id, event.msg);
    if (!node) return;
    this.trigger('preDeliver', event);
    this.#clock.after(0, () => node.receive(event.msg));
  }

  tell(type, source, msg, fields) {
    for (const node of this.#listeners)
      if (node.type === type && node.scope.includes(source.id))
        node.receive({ ...util.cloneMessage(msg), ...fields });
  }

  start(flow, type = 'full', diff = undefined) {
    this.#flow = flow;
    for (const saved of flow.filter(({ d }) => !d)) {
      if (this.#running.has(saved.id)) {
        this.#running.get(saved.id).updateWires(saved.wires);
        continue;
      }
      const node = new Node();
      node.constructor = this.#types.get(saved.type);
      node.constructor(saved);
      this.#running.set(saved.id, node);
    }
    this.#listeners = [...this.#running.values()].filter(({ scope }) => scope);
    this.events.emit('flows:started', { config: { flows: flow }, type, diff });
  }

  async stop(type = 'full', diff = diffOf([], [])) {
    this.events.emit('flows:stopping', { config: { flows: this.#flow }, type, diff });
    const ids = { full: [...this.#running.keys()], flows: diff.linked, nodes: diff.changed }[type];
    await Promise.all(
      ids.map((id) => {
        const node = this.#running.get(id);
        this.#running.delete(id);
        return node?.close();
      }),
    );
    this.events.emit('flows:stopped', { config: { flows: this.#flow }, type, diff });
  }

  /** `flow` has the same nodes as the running one, in the same order. */
  async deploy(flow, type, gapMs) {
    const diff = diffOf(this.#flow, flow);
    await this.stop(type, diff);
    await this.#clock.sleep(gapMs);
    this.start(flow, type, diff);
  }
}

module.exports = { FakeRed };
