const fs = require('node:fs');
const path = require('node:path');
const { placed } = require('../../test/support/node-red');
const { sleep } = require('../../test/support/wait');
const { QUEUES, RULES } = require('./edited-rules');
const { savedFileNames } = require('./saved-files');

const RULE_IDS = Object.values(RULES);
const DEPLOY_TYPES = ['full', 'flows', 'nodes'];
/** From over one window to several. */
const BACKLOG = [600, 1800];
const TRICKLE = { count: 2, ms: 50 };
/** An edit that saves nothing is interrupted after this. */
const SAVING_WAIT_MS = 5000;
/** A backlog is saved and delivered within this, besides any recovery from another fault. */
const SETTLING_LIMIT_MS = 120_000;
const LOOK_MS = 200;
const ASK_AGAIN_MS = 10_000;

/** The steps of one fault that edits the rules of `edited-rules.js`, as their user would take them. */
class Editing {
  #context;
  #formerFiles;

  constructor(context) {
    this.#context = context;
    this.streams = context.streams.filter(({ rule }) => RULE_IDS.includes(rule));
  }

  get shape() {
    return this.#context.version.shape;
  }

  /** Builds up a backlog and keeps publishing, while `work` edits. Resolves once the rules run again. */
  async withBacklog(work) {
    const { random } = this.#context;
    // A paused rule has nothing in flight, and one whose destination refuses has a whole window.
    const inhibited = random.pick([[], Object.keys(QUEUES)]);
    await this.#setPuts(inhibited, 'DISABLED');
    for (const rule of RULE_IDS.filter((id) => !inhibited.includes(id)))
      await this.#operator.do('pause', { rule });
    const count = Math.floor(random.between(...BACKLOG));
    await Promise.all(this.streams.map((stream) => stream.send(count)));

    let isOver = false;
    const trickles = this.streams.map(async (stream) => {
      while (!isOver) await Promise.all([stream.send(TRICKLE.count), sleep(TRICKLE.ms)]);
    });
    try {
      await work();
      await this.#setPuts(inhibited, 'ENABLED');
      await this.#until('the edited rules to run', (figures) => this.#resume(figures));
      await this.#until('the old subscriptions to end', () => this.#subscriptions.length === RULE_IDS.length);
    } finally {
      isOver = true;
      await Promise.all(trickles);
    }
  }

  /** Sets `isOverlapping` or `isUnsubscribed`, and waits until the servers have all that was sent without it. */
  async mark(terms) {
    for (const { account } of this.streams) Object.assign(account, terms);
    await Promise.all(this.streams.map((stream) => stream.flush()));
  }

  /** Through the admin API, or in the flow file after a stop or a kill. */
  async change(changes) {
    const { world, subject, version, random } = this.#context;
    version.shape = { ...version.shape, ...changes };
    this.#formerFiles = savedFileNames(world.red);
    const flow = subject.flow(world, version);
    const way = random.pick([...DEPLOY_TYPES, 'SIGTERM', 'SIGKILL']);
    if (DEPLOY_TYPES.includes(way)) return world.red.deploy(flow, way);
    await this.restart(way, () =>
      fs.writeFileSync(path.join(world.red.userDir, 'flows.json'), JSON.stringify(placed(flow))),
    );
  }

  async restart(signal, meanwhile) {
    const { world, tallies } = this.#context;
    await world.red.halt(signal);
    if (signal === 'SIGKILL' && this.#isSaving && this.#subscriptions.some(({ doomed }) => doomed))
      tallies.killsWhileSaving++;
    meanwhile?.();
    await world.red.start();
  }

  redeploy() {
    const { world, subject, version } = this.#context;
    return world.red.deploy(subject.flow(world, version));
  }

  /** Waits for a moment in the ending of a subscription: its first write, its last step, or any. */
  async reachSaving() {
    const { random } = this.#context;
    const [moment, ms] = [random.pick(['first', 'last', 'any']), random.between(0, 1500)];
    const isReached = () =>
      moment === 'last' ? this.#subscriptions.some(({ ending }) => ending) : this.#isSaving;
    let hasBegun = false;
    for (
      const deadline = Date.now() + SAVING_WAIT_MS;
      !isReached() && Date.now() < deadline;
      await sleep(5)
    ) {
      const isEnding = this.#subscriptions.some(({ doomed }) => doomed);
      // The moment has passed unseen.
      if (hasBegun && !isEnding) break;
      hasBegun ||= isEnding;
    }
    if (moment === 'any') await sleep(ms);
  }

  /** A server that has not noticed the end of the bridge's connection says that another client has the subscription. */
  get mayLookShared() {
    return this.#context.kinds.includes('half-open sockets');
  }

  /** An operator removes those that the bridge must leave: of a rule that was missing at a start, or that look shared. */
  async unsubscribed() {
    const askedAt = new Map();
    const needsOperator = (reason) =>
      reason.startsWith('belongs to no node') ||
      (this.mayLookShared && reason.endsWith('left on its server'));
    await this.#until('the subscriptions to end', async ({ leftovers }) => {
      for (const { key, reason } of leftovers) {
        if (!needsOperator(reason) || Date.now() - askedAt.get(key) < ASK_AGAIN_MS) continue;
        askedAt.set(key, Date.now());
        // It is refused if the subscription has just gone.
        await this.#operator.call('leftovers/remove', { key });
      }
      return this.#subscriptions.length === 0;
    });
  }

  get #operator() {
    return this.#context.world.operator;
  }

  get #subscriptions() {
    return this.#context.world.red.subscriptions().filter(({ owner }) => RULE_IDS.includes(owner));
  }

  get #isSaving() {
    return savedFileNames(this.#context.world.red).some((name) => !this.#formerFiles?.includes(name));
  }

  /** True once all run. */
  async #resume({ rules }) {
    const edited = rules.filter(({ id }) => RULE_IDS.includes(id));
    for (const { id, pause } of edited) if (pause) await this.#operator.do('resume', { rule: id });
    return edited.filter(({ state }) => state === 'running').length === RULE_IDS.length;
  }

  async #setPuts(rules, value) {
    for (const id of rules) await this.#context.world.setPuts(QUEUES[id], value);
  }

  async #until(what, check) {
    for (const deadline = Date.now() + SETTLING_LIMIT_MS; ; await sleep(LOOK_MS)) {
      const figures = await this.#operator.do('figures');
      if (await check(figures)) return;
      if (Date.now() < deadline) continue;
      const states = figures.rules.map(({ id, state, reason = '' }) => `${id}: ${state} ${reason}`);
      throw new Error(
        [`Gave up waiting for ${what}`, ...states, JSON.stringify(this.#subscriptions)].join('\n'),
      );
    }
  }
}

module.exports = { Editing };
