import type { SavedNode } from '../../flow/saved-flow';
import { isVariable, type Saved } from '../../settings/fields';

export type Credentials = Readonly<Record<string, string | undefined>>;

/** The value of an environment variable as one node sees it. Undefined if it is not set. */
export type Variables = (name: string) => unknown;

/** A node as Node-RED would start it, worked out without starting it. */
export interface Configured {
  id: string;
  type: string;
  /** With its variables filled in, as are its credentials. */
  saved: Saved;
  credentials: Credentials;
  variables: Variables;
}

/** Undefined for a node that is missing or disabled. */
export type FindNode = (id: string) => Configured | undefined;

/** As in Node-RED, only a whole value is replaced, and one that is not set stays as it is. */
export function filled(value: unknown, variables: Variables): unknown {
  return isVariable(value) ? (variables(value.slice(2, -1)) ?? value) : value;
}

export function configure(node: SavedNode, credentials: Saved, variables: Variables): Configured {
  const fill = (values: Saved): [string, unknown][] =>
    Object.entries(values).map(([name, value]) => [name, filled(value, variables)]);
  const texts = fill(credentials).flatMap(([name, value]): [string, string][] =>
    typeof value === 'string' || typeof value === 'number' ? [[name, String(value)]] : [],
  );
  return {
    id: node.id,
    type: node.type,
    saved: Object.fromEntries(fill(node)),
    // Node-RED does not store a blank one.
    credentials: Object.fromEntries(texts.filter(([, text]) => text.trim() !== '')),
    variables,
  };
}
