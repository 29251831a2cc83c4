// Works out, from a flow file alone, the variables and credentials that Node-RED would give each node.
import { isRecord } from '../../basics/records';
import { expandFlow, type FlowNode, type SavedNode } from '../../flow/saved-flow';
import type { Saved } from '../../settings/fields';
import { configure, filled, type FindNode, type Variables } from './configured';
import type { CredentialStore } from './credentials';

const PARENT = '$parent.';

/** The variables that a tab, group, subflow or instance defines, in front of the `outer` ones. */
function scope(entries: unknown, credentials: Saved, outer: Variables): Variables {
  const own = new Map((Array.isArray(entries) ? entries : []).filter(isRecord).map((it) => [it.name, it]));

  function valueOf(name: string, visited: readonly string[]): unknown {
    if (name.startsWith(PARENT)) return outer(name.slice(PARENT.length));
    const entry = visited.includes(name) ? undefined : own.get(name);
    if (!entry) return outer(name);
    const { type, value } = entry;
    const other: Variables = (next) => valueOf(next, [...visited, name]);
    if (type === 'cred') return credentials[name] ?? value;
    if (type === 'conf-type') return filled(value, outer);
    if (type === 'env' && typeof value === 'string') {
      if (!value.includes('${')) return other(value);
      return value.replace(/\$\{([^}]+)\}/g, (_, inner: string) => textOf(other(inner)));
    }
    // An expression needs a running Node-RED, so it counts as not set.
    return type === 'jsonata' ? undefined : value;
  }
  return (name) => valueOf(name, []);
}

const textOf = (value: unknown): string =>
  typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? String(value) : '';

class Scopes {
  readonly #nodes: ReadonlyMap<string, FlowNode>;
  readonly #global: Variables;

  constructor(
    private readonly flow: readonly SavedNode[],
    private readonly store: CredentialStore,
    environment: Variables,
  ) {
    this.#nodes = expandFlow(flow);
    const config = flow.find(({ type }) => type === 'global-config');
    const { map } = config ? this.#credentialsOf(config) : {};
    this.#global = scope(config?.env, isRecord(map) ? map : {}, environment);
  }

  /** Also for a disabled node. */
  configured: FindNode = (id) => {
    const node = this.#nodes.get(id);
    if (!node) return undefined;
    return configure(node.saved, this.#credentialsOf(this.#originOf(node).saved), this.#around(node, []));
  };

  find: FindNode = (id) => (this.#nodes.get(id)?.disabled ? undefined : this.configured(id));

  /** Those in the flow itself are as the admin API takes them. */
  #credentialsOf({ id, credentials }: SavedNode): Saved {
    return { ...this.store(id), ...(isRecord(credentials) && credentials) };
  }

  /** The node as the file has it, and the subflow instance that runs it. */
  #originOf({ id, saved }: FlowNode): { saved: SavedNode; instance?: FlowNode } {
    for (const member of this.flow) {
      if (member.z !== saved.z || !id.endsWith(`-${member.id}`)) continue;
      const instance = this.#nodes.get(id.slice(0, -member.id.length - 1));
      if (instance?.type === `subflow:${saved.z ?? ''}`) return { saved: member, instance };
    }
    return { saved };
  }

  #inside(node: FlowNode, outer: Variables): Variables {
    return scope(node.saved.env, this.#credentialsOf(this.#originOf(node).saved), outer);
  }

  #around(node: FlowNode, visited: readonly FlowNode[]): Variables {
    const { g, z = '' } = node.saved;
    const group = typeof g === 'string' ? this.#nodes.get(g) : undefined;
    if (group && !visited.includes(group))
      return this.#inside(group, this.#around(group, [...visited, group]));
    const home = this.#nodes.get(z);
    const { instance } = this.#originOf(node);
    if (!home) return this.#global;
    if (!instance) return this.#inside(home, this.#global);
    // An instance's entries replace the subflow's, and both look outside the instance for other names.
    const entries = [home.saved.env, instance.saved.env].flat();
    const credentials = {
      ...this.#credentialsOf(home.saved),
      ...this.#credentialsOf(this.#originOf(instance).saved),
    };
    return scope(entries, credentials, this.#around(instance, []));
  }
}

export type ConfiguredFlow = Pick<Scopes, 'configured' | 'find'>;

export function configureFlow(
  flow: readonly SavedNode[],
  store: CredentialStore,
  environment: Variables,
): ConfiguredFlow {
  return new Scopes(flow, store, environment);
}
