// Every private or undocumented member of Node-RED's runtime that this package uses. Check these at each new Node-RED.
import { ServerResponse, type IncomingMessage, type Server } from 'node:http';
import { createRequire } from 'node:module';
import type { ConnectionOptions } from 'node:tls';
import type { SavedNode } from '../../lib/config/graph';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { AdminMessage, Done, FlowsEvent, Red, RedNode } from './red';

// Nodes: whether one calls `done`, and when it reports an error.

interface Internals {
  _expectedDoneCount?: number;
  _inputCallback?: unknown;
  _inputCallbacks?: unknown;
  _complete?: (msg: FlowMessage, error?: Error) => void;
}

/** False for a node that has closed, or that gave up on its settings as it started. */
export function takesInput(node: RedNode): boolean {
  const { _inputCallback, _inputCallbacks } = node as Internals;
  return Boolean(_inputCallback ?? _inputCallbacks);
}

/** False for a node, such as switch, whose handler takes no `done`, and for one that has closed. */
export function callsDone(node: RedNode): boolean {
  const { _expectedDoneCount = 0 } = node as Internals;
  return _expectedDoneCount > 0 && takesInput(node);
}

/**
 * The same as `done`, for a node that keeps many messages for a while. Node-RED's own refers to an object
 * literal, which makes V8 keep each message long after it is finished: see `young`.
 */
export function lightDone(node: RedNode, msg: FlowMessage, done: Done): Done {
  const { _complete, _inputCallback } = node as Internals;
  return _complete && _inputCallback ? _complete.bind(node, msg) : done;
}

const watched = new WeakSet<RedNode>();

/**
 * Calls `onError` for each error that a node reports, before catch nodes get it: `done(error)`, a throw
 * and `node.error` all end here.
 */
export function watchErrors(
  node: RedNode,
  onError: (node: RedNode, error: unknown, msg: unknown) => void,
): void {
  if (watched.has(node)) return;
  watched.add(node);
  const report = node.error.bind(node);
  Object.defineProperty(node, 'error', {
    configurable: true,
    writable: true,
    value(error: unknown, msg?: unknown): void {
      onError(node, error, msg);
      report(error, msg);
    },
  });
}

type Listener = (msg: FlowMessage, send: unknown, done: Done) => void;

const PROBE_ERROR = new Error('A check of message tracking');
const takesDone: Listener = (_msg, _send, done) => done(PROBE_ERROR);

/** A test node that is in no flow. Its messages always fail, since Node-RED would report a success to the node's flow. */
class Probe {
  readonly node: RedNode;
  readonly #msg: FlowMessage = {};
  #sawError = false;

  constructor(red: Red, like: RedNode, listeners: readonly Listener[]) {
    this.node = Object.create(Object.getPrototypeOf(like) as object) as RedNode;
    red.nodes.createNode(this.node, { id: 'amlen-mq-probe', type: 'amlen-mq-probe' });
    this.node.error = () => undefined;
    watchErrors(this.node, (_node, error, msg) => {
      this.#sawError ||= error === PROBE_ERROR && msg === this.#msg;
    });
    for (const listener of listeners) this.node.on('input', listener);
  }

  stopsCallingDoneOnceClosed(): boolean {
    void (this.node as RedNode & { close(): unknown }).close();
    return !callsDone(this.node);
  }

  failsByLightDone(): boolean {
    lightDone(this.node, this.#msg, () => undefined)(PROBE_ERROR);
    return this.#sawError;
  }

  reportsErrorOf(listener: Listener): boolean {
    const input = { hasArrived: false };
    this.node.on('input', (msg, send, done) => {
      input.hasArrived = true;
      listener(msg, send, done);
    });
    this.node.receive(this.#msg);
    // Another package's hook may delay the message. That does not mean that Node-RED has changed.
    return this.#sawError || !input.hasArrived;
  }
}

const throws: Listener = () => {
  throw PROBE_ERROR;
};

/** Each entry is something that tracking needs to know, and a test that it still can. */
const CHECKS: [need: string, passes: (probe: (...listeners: Listener[]) => Probe) => boolean][] = [
  [
    'whether a node calls done (_expectedDoneCount, _inputCallback)',
    (probe) => callsDone(probe(takesDone).node) && !callsDone(probe(() => undefined).node),
  ],
  [
    'whether a node with several handlers calls done (_inputCallbacks)',
    (probe) => callsDone(probe(() => undefined, takesDone).node),
  ],
  ['that a node has closed (_inputCallback)', (probe) => probe(takesDone).stopsCallingDoneOnceClosed()],
  ['how to finish a message (_complete)', (probe) => probe(takesDone).failsByLightDone()],
  [
    'that a node has failed a message (error)',
    (probe) => probe().reportsErrorOf(takesDone) && probe().reportsErrorOf(throws),
  ],
];

/** Runs the checks on new nodes of the same type as `like`. Returns the need of the first that fails. */
export function findChangedInternal(red: Red, like: RedNode): string | undefined {
  const probe = (...listeners: Listener[]): Probe => new Probe(red, like, listeners);
  return CHECKS.find(([, passes]) => {
    try {
      return !passes(probe);
    } catch {
      return true;
    }
  })?.[0];
}

// Core nodes: their settings as they read them, and what they keep. test/e2e/core-nodes checks these.

interface CoreNodes {
  function: { func: string; outstandingTimers: unknown[]; outstandingIntervals: unknown[] };
  /** What a rate limit has queued, and when one that drops last let a message through. */
  delay: { buffer: { msg: FlowMessage; done: Done }[]; lastSent: unknown };
  /** `previous` has the last value of each topic. */
  rbe: { previous: Record<string, unknown>; topi: string; septopics: boolean };
  trigger: {
    /** The timer of a topic is `tout`. */
    topics: Record<string, { tout?: unknown } | undefined>;
    topic: string;
    bytopic: string;
    duration: number;
    overrideDelay: boolean;
    op2type: string;
    loop?: boolean;
  };
  join: { mode: string; timer: number; accumulate: unknown; pending: object; pending_count: number };
  batch: { topics?: unknown[] };
  split: { stream?: boolean };
  csv: { multi: string; store: unknown[]; hdrSent: boolean };
  switch: { rules: { t: string; vt?: string; v2t?: string }[] };
}

/** What is read, changed or watched on each type. A member that a node sets only later is looked for in its code. */
const CORE_MEMBERS: Record<string, readonly string[] | undefined> = {
  function: [
    ...['func', 'script.runInContext', 'outstandingTimers.push', 'outstandingTimers.splice'],
    ...['outstandingIntervals.push', 'outstandingIntervals.splice'],
  ],
  trigger: ['topics[topic].tout', 'topic', 'bytopic', 'duration', 'overrideDelay', 'op2type', 'loop'],
  delay: ['buffer', 'lastSent'],
  rbe: ['previous', 'topi', 'septopics'],
  join: ['mode', 'timer', 'accumulate', 'pending', 'pending_count'],
  batch: ['topics'],
  sort: ['_closeCallbacks'],
  split: ['stream'],
  csv: ['multi', 'store', 'hdrSent'],
  switch: ['rules', 'previousValue', '_closeCallbacks'],
};

/** The first member that this package needs of a core node, and that the node lacks. */
export function missingMemberOf(node: RedNode): string | undefined {
  const isInCode = (member: string): boolean =>
    new RegExp(`\\b(node|this)\\.${member.replace(/\W/g, '\\$&')}\\b`).test(String(node.constructor));
  return CORE_MEMBERS[node.type]?.find((member) => !(member in node) && !isInCode(member));
}

export const internalsOf: <Type extends keyof CoreNodes>(node: RedNode, type: Type) => CoreNodes[Type] = (
  node,
) => node as never;

/** The link calls that a message is inside, the outermost first. */
export function callersOf({ _linkSource: calls }: FlowMessage): string[] {
  return Array.isArray(calls) ? calls.map((call: { node?: unknown } | null) => String(call?.node)) : [];
}

/** True for the error by which a core node tells that it has exceeded `nodeMessageBufferMaxLength`. */
export function isOverflow(red: Red, { type }: RedNode, error: unknown): boolean {
  return error === red._(`node-red:${type === 'switch' ? 'switch.errors' : type}.too-many`);
}

/** Runs the close handlers of a node, such as sort, whose handlers only clear what it has collected. */
export function runCloseHandlers(node: RedNode): void {
  for (const handler of (node as RedNode & { _closeCallbacks: (() => void)[] })._closeCallbacks)
    handler.call(node);
}

/**
 * Reports each message whose rules a switch node has applied, or failed to with a warning. `undo` puts back
 * the value that a rule of "previous value" compares with.
 */
export function watchSwitch(
  node: RedNode,
  onApplied: (undo: () => void) => void,
  onWarning: () => void,
): void {
  let previous: unknown = Reflect.get(node, 'previousValue');
  Object.defineProperty(node, 'previousValue', {
    configurable: true,
    get: () => previous,
    set(value: unknown) {
      const before = previous;
      previous = value;
      onApplied(() => void (previous = before));
    },
  });
  const warn = node.warn.bind(node);
  const value = (text: string): void => {
    warn(text);
    onWarning();
  };
  Object.defineProperty(node, 'warn', { configurable: true, writable: true, value });
}

interface Script {
  runInContext(context: { msg: FlowMessage }, options: unknown): unknown;
}

/** Calls `around` for each run of a function node's code. The node compiles that once its modules have loaded. */
export function wrapRuns(node: RedNode, around: (msg: FlowMessage, run: () => unknown) => unknown): void {
  let script = Reflect.get(node, 'script') as Script | null | undefined;
  const wrapped: Script = {
    runInContext: (context, options) => around(context.msg, () => script?.runInContext(context, options)),
  };
  const set = (compiled: Script): void => void (script = compiled);
  Object.defineProperty(node, 'script', { configurable: true, get: () => script && wrapped, set });
}

/** Reports the timers that a function node lists, as they start, and as they fire or are cleared. */
export function watchTimers(
  list: unknown[],
  onStart: (timer: unknown) => void,
  onEnd: (timer: unknown) => void,
): void {
  const methods = {
    push(timer: unknown): void {
      Array.prototype.push.call(list, timer);
      onStart(timer);
    },
    splice(index: number, count: number): void {
      for (const timer of Array.prototype.splice.call(list, index, count)) onEnd(timer);
    },
    pop(): unknown {
      onEnd(list.at(-1));
      return Array.prototype.pop.call(list);
    },
  };
  for (const [name, value] of Object.entries(methods))
    Object.defineProperty(list, name, { value, configurable: true });
}

// Deploys: what one changes.

type Diff = Record<'added' | 'changed' | 'removed' | 'rewired' | 'linked' | 'flowChanged', string[]>;

/** The ids of what a deploy changes. Undefined at a start that is not a deploy. */
export function changesIn(event: FlowsEvent): Record<'nodes' | 'rewired' | 'flows', string[]> | undefined {
  const { type, diff } = event as FlowsEvent & { diff?: Diff };
  if (!diff) return undefined;
  const { added, changed, removed, rewired, linked, flowChanged } = diff;
  const nodes = [...added, ...changed, ...removed, ...rewired, ...(type === 'flows' ? linked : [])];
  return { nodes, rewired, flows: flowChanged };
}

export function updateWires(red: Red, id: string, wires: string[][]): void {
  const node = red.nodes.getNode(id) as (RedNode & { updateWires(wires: string[][]): void }) | null;
  node?.updateWires(wires);
}

// Flows: nodes have no API for changing them, so this uses the one for programs that embed Node-RED.

/** For Node-RED's audit log, and for the author of a project's commit. */
export interface Caller {
  user?: AdminMessage['user'];
  req?: AdminMessage;
}

export interface Flows {
  flows: readonly SavedNode[];
  rev: string;
}

export interface FlowsApi {
  /** Null until the flow file is loaded. */
  getFlows(caller: Caller): Promise<Flows | null>;
  setFlows(options: Caller & { flows: Flows; deploymentType: 'nodes' }): Promise<unknown>;
  getState(caller: Caller): Promise<{ state: string }>;
}

interface Exported {
  events?: unknown;
  flows?: FlowsApi;
  runtime?: Exported;
}

/** Finds the loaded copy of Node-RED that shares our events. Another copy on the disk has no running flows. */
export function findFlowsApi(red: Red): FlowsApi | undefined {
  // A program that is an ES module has no require.main.
  const main = require.main?.filename ?? process.argv[1];
  for (const name of main ? ['@node-red/runtime', 'node-red'] : []) {
    try {
      const loaded = require.cache[createRequire(main ?? '').resolve(name)]?.exports as Exported | undefined;
      if (loaded?.events === red.events) return (loaded.runtime ?? loaded).flows;
    } catch {
      // The program does not depend on it under this name.
    }
  }
  return undefined;
}

// Settings and TLS.

interface StoredSettings {
  available?(): boolean;
  get?(name: string): unknown;
}

/** Undefined in a program that embeds Node-RED and does not store its settings. */
export function instanceIdOf(red: Red): string | undefined {
  const settings = red.settings as StoredSettings;
  const id = settings.available?.() ? settings.get?.('instanceId') : undefined;
  return typeof id === 'string' ? id : undefined;
}

interface TlsConfigNode extends RedNode {
  valid?: boolean;
  addTLSOptions?(options: ConnectionOptions): ConnectionOptions;
}

/** Undefined if the `tls-config` node is not running, or cannot read its files. */
export function runningTlsOptions(red: Red, id: string): ConnectionOptions | undefined {
  const config: TlsConfigNode | null | undefined = red.nodes.getNode(id);
  return config?.valid ? config.addTLSOptions?.({}) : undefined;
}

// HTTP: the response that `http in` wraps.

export function responseOf({ res }: FlowMessage): ServerResponse | undefined {
  const response = (res as { _res?: unknown } | null | undefined)?._res ?? res;
  return response instanceof ServerResponse ? (response as ServerResponse) : undefined;
}

// HTTP: request bodies that Node-RED must not parse.

/** Kept on Node-RED's own objects, so that a second load of the package finds them. */
const RAW_PATHS = Symbol.for('amlen-mq.raw-paths');
const SENT_TYPE = Symbol.for('amlen-mq.sent-type');

type Marked = IncomingMessage & { [SENT_TYPE]?: string };

/**
 * Hides a body's type from Node-RED's parsers, which run before any node's route. They would read
 * megabytes before the login is checked, answer bad JSON with a page, and take `curl -d` for a form.
 */
export function keepBodiesRaw(red: Red, path: string): void {
  const { httpAdminRoot } = red.settings;
  const root = typeof httpAdminRoot === 'string' ? httpAdminRoot : '';
  const prefix = `/${root}/${path}/`.replace(/\/+/g, '/').toLowerCase();
  const server: (Server & { [RAW_PATHS]?: string[] }) | null | undefined = red.server;
  if (!server) return;
  // One listener serves every path: Node.js warns of a leak at the eleventh.
  const prefixes = (server[RAW_PATHS] ??= []);
  if (prefixes.push(prefix) > 1) return;
  server.prependListener('request', (request: Marked) => {
    const pathname = `${(request.url ?? '').split('?', 1).join().toLowerCase()}/`;
    if (!prefixes.some((ours) => pathname.startsWith(ours))) return;
    request[SENT_TYPE] ??= request.headers['content-type'] ?? '';
    request.headers['content-type'] = 'application/octet-stream';
  });
}

/** The type that the caller gave its body, without parameters. */
export function sentType(request: Marked): string {
  const [type = ''] = (request[SENT_TYPE] ?? request.headers['content-type'] ?? '').split(';', 1);
  return type.trim().toLowerCase();
}
