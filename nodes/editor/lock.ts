import { rulesInService, rulesLocking } from '../../lib/flow/locks';
import { quote } from '../../lib/rules/problem';
import { RULE_NODE } from '../../lib/settings/node-types';
import { flows, runsAs } from './flows';
import type { Form } from './form';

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
export function offerLock(form: Form, node: RED.Node): void {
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
