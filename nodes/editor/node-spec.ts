import type { FieldProblem } from '../../lib/common/diagnostics';
import type { Plan } from '../../lib/config/plan';
import { isVariable, type Field, type Reading, type Saved } from '../../lib/config/schemas/fields';
import type { Form, Options } from './form';
import type { NameSource } from './queues/name-list';

/** The plan of the whole flow as it would be with a dialog's edits, and the id of that dialog's node. */
export interface EditedFlow {
  plan: Plan;
  id: string;
}

export type Update<S> = (settings: S, flow: EditedFlow) => void;

/** The editor's half of a node type. Its properties, defaults and checks come from lib/config/schemas. */
export interface NodeSpec<S> {
  type: string;
  fields: { readonly [K in keyof S]?: Field<unknown> };
  /** Is also given the credentials, where they are known. */
  read: (saved: Saved) => Reading<S>;
  /** How it looks in the palette and on the canvas. A configuration node has none. */
  look?: Pick<RED.Definition, 'paletteLabel' | 'color' | 'icon' | 'align' | 'inputs' | 'outputs'>;
  /** False for a configuration node that works with no node referring to it. */
  hasUsers?: boolean;
  /** The properties that name a configuration node, with its type. */
  references?: { readonly [K in keyof S]?: string };
  credentials?: RED.Definition['credentials'];
  /** What a new node starts with, where that is not the default. */
  initial?: Saved;
  options?: { readonly [K in keyof S]?: Options<S[K]> };
  /** A field that does not apply is hidden, and goes back to its default with the next edit. */
  applies?: (settings: S) => { [K in keyof S]?: boolean };
  /** The fields that offer the queues or topics of a server. */
  names?: (settings: S, flow: EditedFlow) => { [K in keyof S]?: NameSource };
  /** The problems that it has because of other nodes, for a type that the plan does not list. */
  problemsInFlow?: (flow: EditedFlow) => FieldProblem[];
  /** The problems that only the runtime can find, given the node as it would be saved. */
  problemsAtRuntime?: (saved: Saved) => FieldProblem[];
  /** Its label when it has no name. */
  describe: (settings: S, saved: Saved) => string;
  inputLabel?: (settings: S) => string | undefined;
  outputLabel?: (settings: S, port: number) => string | undefined;
  /** Adds the inputs that derive from a table, before they are filled. */
  layOut?: (root: JQuery) => void;
  /** Sets up what is special to its dialog. The result is called after each edit. */
  prepare?: (form: Form, node: Saved) => Update<S>;
}

/** Only the runtime knows the value of a `${VARIABLE}`, so only it can validate one. */
export function exceptVariables<P extends FieldProblem>(problems: readonly P[], saved: Saved): P[] {
  return problems.filter(({ field, code }) => !isVariable(saved[field]) && code !== 'VARIABLE_NOT_SET');
}
