import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { SavedNode } from '../../lib/config/graph';
import type { Saved } from '../../lib/config/schemas/fields';
import type { FlowMessage } from '../../lib/message/flow-message';

// The part of Node-RED's runtime API that this package uses. The published typings lack hooks and wires.

export type Done = (error?: Error) => void;

export interface NodeStatus {
  fill: 'green' | 'yellow' | 'red' | 'grey';
  shape: 'dot' | 'ring';
  text: string;
}

export interface RedNode {
  id: string;
  type: string;
  wires: string[][];
  credentials?: Record<string, string | undefined>;
  on(event: 'input', listener: (msg: FlowMessage, send: unknown, done: Done) => void): void;
  on(event: 'close', listener: (done: () => void) => void): void;
  send(msg: FlowMessage | (FlowMessage | null)[]): void;
  receive(msg: FlowMessage): void;
  status(status: NodeStatus): void;
  log(text: string): void;
  warn(text: string): void;
  error(error: unknown, msg?: unknown): void;
}

export interface SendEvent {
  msg: FlowMessage;
  source: { id: string; node: RedNode; port: number };
  destination: { id: string };
}

export interface ReceiveEvent {
  msg: FlowMessage;
  destination: { node: RedNode };
}

/** The message waits for a promise, and the node does not get it on `false`. */
export type ReceiveAnswer = false | undefined | Promise<false | undefined>;

export interface CompleteEvent {
  msg: FlowMessage;
  node: { id: string; node: RedNode };
  error?: unknown;
}

export interface FlowsEvent {
  config: { flows: SavedNode[] };
  type: 'full' | 'flows' | 'nodes';
}

/** What Node-RED tells its editors. The payload is that of the id `runtime-state`. */
export interface RuntimeEvent {
  id: string;
  payload?: { state?: string; error?: string; deploy?: boolean };
}

export type CredentialTypes = Record<string, { type: 'text' | 'password' }>;

/** A request as Express and Node-RED's login leave it. */
export interface AdminMessage extends IncomingMessage {
  /** Below where its handler is mounted, and not yet decoded. */
  path: string;
  body?: unknown;
  user?: { username?: string };
  authInfo?: { scope?: string | string[] };
}

export type AdminHandler = (request: AdminMessage, response: ServerResponse, next: () => void) => void;

export interface Red {
  /** The text of a message catalog's key, in Node-RED's language. */
  _(key: string): string;
  nodes: {
    createNode(node: RedNode, saved: Saved): void;
    getNode(id: string): RedNode | null | undefined;
    getCredentials(id: string): Saved | undefined;
    /** Visits the deployed flow as it was saved. */
    eachNode(visit: (node: SavedNode) => void): void;
    registerType(
      type: string,
      construct: (this: RedNode, saved: Saved) => void,
      options?: { credentials?: CredentialTypes },
    ): void;
  };
  hooks: {
    /** The messages wait for a promise that the hook returns. */
    add(name: `onSend.${string}`, hook: (events: SendEvent[]) => Promise<void> | undefined): void;
    add(name: `preDeliver.${string}`, hook: (event: SendEvent) => void): void;
    add(name: `onReceive.${string}`, hook: (event: ReceiveEvent) => ReceiveAnswer): void;
    add(name: `postReceive.${string}`, hook: (event: ReceiveEvent) => void): void;
    add(name: `onComplete.${string}`, hook: (event: CompleteEvent) => void): void;
    remove(name: string): void;
  };
  events: {
    on(
      name: `flows:${'starting' | 'started' | 'stopping' | 'stopped'}`,
      listener: (event: FlowsEvent) => void,
    ): void;
    on(name: 'runtime-event', listener: (event: RuntimeEvent) => void): void;
  };
  /** An editor that connects later also gets what is retained. */
  comms: { publish(topic: string, data: object, retain: boolean): void };
  util: {
    cloneMessage: (msg: FlowMessage) => FlowMessage;
    getMessageProperty: (msg: FlowMessage, name: string) => unknown;
    getSetting: (node: RedNode | undefined, name: string) => unknown;
  };
  log: Record<'info' | 'warn' | 'error', (text: string) => void>;
  settings: {
    userDir?: string;
    httpAdminRoot?: string | false;
    readOnly?: boolean;
    amlenMq?: unknown;
  };
  httpAdmin?: { use(path: string, handler: AdminHandler): void };
  auth: { needsPermission(permission: string): AdminHandler };
  server?: Server | null;
}
