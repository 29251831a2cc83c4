import { quote, type FieldProblem } from '../../lib/common/diagnostics';
import type { BacklogChange } from '../../lib/config/backlog-changes';
import type { SavedNode } from '../../lib/config/graph';
import { keepingTheirNames, plannedIn, rulesInService, rulesLocking, type Plan } from '../../lib/config/plan';
import { isVariable, type Saved } from '../../lib/config/schemas/fields';
import { SAVED_VERSION } from '../../lib/config/schemas/migration';
import { RULE_NODE } from '../../lib/config/schemas/node-types';
import { editorNodeOf, flows, planWithBacklogs, runsAs } from './flows';
import { Form, type FormerPorts, type FormSpec } from './form';
import { exceptVariables, type NodeSpec, type Update } from './node-spec';
import { showProblems } from './problem-view';
import { NameList, type NameSource } from './queues/name-list';

const UNLOCKED =
  'Unlocked until the next deploy. What is deployed keeps running meanwhile; one deploy then drains, applies and resumes.';

const unlocked = new Set<string>();
flows.onDeploy(() => unlocked.clear());

/** Why the node is locked, if it is an enabled, deployed rule or a server that one uses. */
function reasonToLock({ id, type }: RED.Node): string | undefined {
  const plan = flows.deployed;
  if (type === RULE_NODE) {
    return rulesInService(plan).some(({ node }) => runsAs(id, node.id))
      ? 'Locked, as this rule is enabled and deployed.'
      : undefined;
  }
  const [first, ...others] = rulesLocking(plan, (server) => runsAs(id, server));
  if (!first) return undefined;
  const more = others.length > 0 ? ` and ${others.length} more` : '';
  return `Locked, as it is used by the enabled rule ${quote(first.settings.name)}${more}.`;
}

/** Locks the form, where it must be, under a banner with the button that unlocks it. */
function offerLock(form: Form, node: RED.Node): void {
  const reason = reasonToLock(node);
  if (reason === undefined) return;
  const [icon, text] = [$('<i>'), $('<span>')];
  const button = $('<button type="button" class="red-ui-button">').text('Disable to edit');
  form.root.prepend($('<div class="form-tips amlen-mq-lock" role="status">').append(icon, text, button));

  const show = (): void => {
    const locked = !unlocked.has(node.id);
    icon.attr('class', `fa ${locked ? 'fa-lock' : 'fa-unlock-alt'}`);
    text.text(locked ? reason : UNLOCKED);
    button.toggle(locked);
    form.root.toggleClass('amlen-mq-locked', locked);
    form.root.find('.form-row :input').not('[data-unlocked]').prop('disabled', locked);
  };
  button.on('click', () => {
    unlocked.add(node.id);
    show();
  });
  show();
}

/** Turns the form's `data-tab="Label"` elements into tabs, in the list marked `amlen-mq-tabs`. */
function createTabs(root: JQuery): void {
  const panes = root.find('[data-tab]').toArray();
  if (panes.length === 0) return;
  const idOf = (index: number): string => `amlen-mq-tab-${index}`;
  const tabs = RED.tabs.create({
    element: root.find('.amlen-mq-tabs'),
    onchange: ({ id }) => panes.forEach((pane, index) => $(pane).toggle(idOf(index) === id)),
  });
  panes.forEach((pane, index) => tabs.addTab({ id: idOf(index), label: pane.dataset.tab ?? '' }));
  // The tabs have no width until Node-RED has laid the dialog out.
  setTimeout(() => tabs.resize());
}

/** Marks the tab of each problem, and opens its folded section. */
function revealProblems(root: JQuery): void {
  root.find('details').has('.amlen-mq-problem').prop('open', true);
  const tabs = root.find('.amlen-mq-tabs > li');
  root.find('[data-tab]').each((index, pane) => {
    const has = (severity: string): boolean => $(pane).find(`.amlen-mq-${severity}`).length > 0;
    tabs.eq(index).attr('data-problem', ['error', 'warning'].find(has) ?? null);
  });
}

interface FlowCheck {
  /** Those of the node itself, and those between it and others. */
  problems: FieldProblem[];
  backlogChanges: BacklogChange[];
  /** Of the whole flow, with the edits. */
  plan: Plan;
}

function withEdits(flow: RED.Flow, saved: SavedNode, edits: Saved, ports?: FormerPorts): RED.Flow {
  const outputs = typeof edits.outputs === 'number' ? edits.outputs : undefined;
  const moved = ports?.map((former) => (former === undefined ? [] : (saved.wires?.[former] ?? [])));
  const draft = { ...saved, ...edits, wires: moved ?? saved.wires?.slice(0, outputs) };
  // Of two rules with one name the later is refused, and that should be the one that is being renamed.
  if ('name' in edits) return [...flow.filter((node) => node !== saved), draft];
  return flow.map((node) => (node === saved ? draft : node));
}

/** Validates one node's unsaved edits within the whole flow. */
function checkInFlow(
  current: RED.Flow,
  { id, type }: RED.Node,
  edits: Saved,
  ports?: FormerPorts,
): FlowCheck {
  // A new configuration node joins the flow only when its dialog is done.
  const saved = current.find((node) => node.id === id) ?? { id, type };
  const flow = current.includes(saved) ? current : [...current, saved];
  const name = edits.name ?? saved.name;
  const runningIds = keepingTheirNames(flows.runningRules, (rule) =>
    runsAs(id, rule) ? name : editorNodeOf(rule)?.name,
  );
  const { plan, changes } = planWithBacklogs(withEdits(flow, saved, edits, ports), runningIds);
  return {
    plan,
    problems: plannedIn(plan)
      .filter(({ node }) => runsAs(id, node.id))
      .flatMap(({ problems }) => problems),
    backlogChanges: changes.filter(({ edited }) => runsAs(id, edited)),
  };
}

// A dialog on top of another, such as a connection's, may have changed what the lower one shows.
RED.events.on('editor:change', () => $('.amlen-mq-form').trigger('change'));

/** An open dialog: checks the form as the user types, and saves only what changed. */
export class Dialog<S> {
  readonly #spec: NodeSpec<S>;
  readonly #node: RED.Node;
  readonly #form: Form;
  readonly #update: Update<S> | undefined;
  readonly #nameLists = new Map<string, NameList>();
  #checked: { flow: RED.Flow; key: string; result: FlowCheck } | undefined;

  constructor(spec: NodeSpec<S>, node: RED.Node) {
    this.#spec = spec;
    this.#node = node;
    spec.layOut?.($('.amlen-mq-form').last());
    this.#form = new Form(spec, node);
    this.#update = spec.prepare?.(this.#form, node);
    createTabs(this.#form.root);
    offerLock(this.#form, node);

    // Node-RED clears the inputs' error marks on the last three events, and once after preparing a dialog.
    this.#form.root.on('input change keyup paste', () => this.#refresh());
    queueMicrotask(() => this.#refresh());
  }

  save(): void {
    const edits = Object.entries(this.#edits());
    for (const [name, value] of edits) if (!this.#form.isNodeReds(name)) this.#node[name] = value;
    if (edits.length > 0) this.#node.version ??= SAVED_VERSION;
    this.#form.releaseInputs();
  }

  #inapplicable(draft: Saved): string[] {
    // A variable's value is unknown here, so it hides no field.
    if (Object.keys(this.#spec.options ?? {}).some((name) => isVariable(draft[name]))) return [];
    const { settings } = this.#spec.read(draft);
    const applies: Readonly<Record<string, boolean | undefined>> = this.#spec.applies?.(settings) ?? {};
    return Object.keys(applies).filter((name) => applies[name] === false);
  }

  /** What saving would change: the user's edits, and with them the fields that no longer apply. */
  #edits(): Saved {
    const typed = this.#form.edits();
    if (Object.keys(typed).length === 0) return typed;
    const fields: FormSpec['fields'] = this.#spec.fields;
    const draft = { ...this.#node, ...typed };
    for (const name of this.#inapplicable(draft)) {
      const field = fields[name];
      if (field && field.parse(draft[name] ?? field.default) !== field.default) typed[name] = field.default;
    }
    return typed;
  }

  /** One keystroke raises several events, so the result is cached. */
  #checkInFlow(edits: Saved): FlowCheck {
    const ports = this.#form.formerPorts;
    const [flow, key] = [flows.current, JSON.stringify([edits, ports])];
    if (this.#checked?.flow !== flow || this.#checked.key !== key)
      this.#checked = { flow, key, result: checkInFlow(flow, this.#node, edits, ports) };
    return this.#checked.result;
  }

  #offerNames(sources: Readonly<Record<string, NameSource | undefined>>): void {
    for (const name of Object.keys(sources))
      if (!this.#nameLists.has(name)) this.#nameLists.set(name, new NameList(this.#form.input(name)));
    for (const [name, list] of this.#nameLists) list.offer(sources[name]);
  }

  #refresh(): void {
    const edits = this.#edits();
    const draft = { ...this.#node, ...edits, ...this.#form.secrets() };
    const { settings, problems: own } = this.#spec.read(draft);
    const { problems: inFlow, backlogChanges, plan } = this.#checkInFlow(edits);
    const flow = { plan, id: this.#node.id };
    const found = [...own, ...inFlow, ...(this.#spec.problemsInFlow?.(flow) ?? [])];
    const problems = [
      ...exceptVariables(found, draft),
      ...(this.#spec.problemsAtRuntime?.(draft) ?? []),
      ...backlogChanges,
    ];

    // A saved value that does not apply stays in sight for as long as it is a problem.
    const hidden = this.#inapplicable(draft).filter((name) => !problems.some(({ field }) => field === name));
    for (const [name, input] of this.#form.inputs) input.closest('.form-row').toggle(!hidden.includes(name));
    this.#update?.(settings, flow);
    this.#offerNames(this.#spec.names?.(settings, flow) ?? {});
    showProblems(this.#form, problems);
    revealProblems(this.#form.root);
  }
}
