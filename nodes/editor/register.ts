import { isError, type FieldProblem } from '../../lib/common/diagnostics';
import type { Saved } from '../../lib/config/schemas/fields';
import { SAVED_VERSION } from '../../lib/config/schemas/migration';
import { RULE_NODE } from '../../lib/config/schemas/node-types';
import { canvasProblems } from './canvas-problems';
import { Dialog } from './dialog';
import type { FormSpec } from './form';
import { exceptVariables, type NodeSpec } from './node-spec';

const CATEGORY = 'Amlen and MQ';

/** Stands for a password that is stored, which the editor is never told. */
const STORED_PASSWORD = 'stored';

function secretsOf({ credentials }: RED.Node, names: readonly string[]): Saved {
  const secretOf = (name: string): unknown =>
    credentials?.[name] ?? (credentials?.[`has_${name}`] ? STORED_PASSWORD : '');
  return Object.fromEntries(names.map((name) => [name, secretOf(name)]));
}

/** The configuration sidebar shows errors as HTML. An invisible joiner keeps "<" and "&" plain characters. */
const inert = (message: string): string => message.replace(/[<&]/g, '$&\u2060');

/** The canvas shows each error on one line, however long, unless it has line breaks. */
const wrapped = (message: string): string => message.replace(/(?=.{71})(.{1,70}) /g, '$1\n');

function ownProblemsOf<S>(spec: NodeSpec<S>, node: RED.Node): FieldProblem[] {
  const secrets = Object.keys(spec.credentials ?? {});
  const saved = { ...node, ...secretsOf(node, secrets) };
  return exceptVariables(spec.read(saved).problems, saved).filter(
    ({ field }) => node.credentials !== undefined || !secrets.includes(field),
  );
}

function errorsOf<S>(spec: NodeSpec<S>, node: RED.Node): string[] {
  const own = ownProblemsOf(spec, node).filter(isError);
  const messages = [...own.map(({ message }) => message), ...canvasProblems.errorsBetween(node)];
  return messages.map(spec.look ? wrapped : inert);
}

function propertiesOf({ fields, references }: FormSpec, initial: Saved = {}): Record<string, RED.Property> {
  const properties = Object.entries(fields).map(([name, field]): [string, RED.Property] => {
    const type = references?.[name];
    // Whether a reference is required is for the node's own checks to say.
    const reference = type ? { type, label: type, required: false } : {};
    return [name, { value: initial[name] ?? field?.default, ...reference }];
  });
  return Object.fromEntries(properties);
}

export function register<S extends { name: string }>(spec: NodeSpec<S>): void {
  const dialogs = new WeakMap<RED.Node, Dialog<S>>();
  const settingsOf = (node: RED.Node): S => spec.read(node).settings;
  canvasProblems.addType(spec.type, (node) => [
    ...ownProblemsOf(spec, node),
    ...(spec.problemsAtRuntime?.(node) ?? []),
  ]);

  // Called as a method with these arguments, it would give the package a type "__errors__" in the flow library.
  const { registerType } = RED.nodes;
  registerType(spec.type, {
    category: spec.look ? CATEGORY : 'config',
    ...spec.look,
    ...(spec.credentials && { credentials: spec.credentials }),
    hasUsers: spec.hasUsers,
    defaults: {
      ...propertiesOf(spec, spec.initial),
      // Checks span fields, so one validator checks the whole node, on the property that has no input.
      version: {
        value: SAVED_VERSION,
        validate() {
          return errorsOf(spec, this);
        },
      },
    },
    label() {
      const settings = settingsOf(this);
      return settings.name || spec.describe(settings, this);
    },
    labelStyle() {
      return this.name ? 'node_label_italic' : '';
    },
    inputLabels() {
      return spec.inputLabel?.(settingsOf(this));
    },
    outputLabels(port) {
      return spec.outputLabel?.(settingsOf(this), port);
    },
    oneditprepare() {
      dialogs.set(this, new Dialog(spec, this));
    },
    oneditsave() {
      dialogs.get(this)?.save();
      dialogs.delete(this);
    },
  });
}

/**
 * Keeps a part of the editor for as long as the package is enabled in the palette. `add` returns a
 * function that removes it.
 */
export function whileEnabled(add: () => () => void): void {
  let remove: (() => void) | undefined = add();
  const onOurs = (event: string, listener: () => void): void =>
    RED.events.on(`registry:node-set-${event}`, (set) => {
      if (set?.types?.includes(RULE_NODE)) listener();
    });
  onOurs('enabled', () => (remove ??= add()));
  for (const event of ['disabled', 'removed']) {
    onOurs(event, () => {
      remove?.();
      remove = undefined;
    });
  }
}
