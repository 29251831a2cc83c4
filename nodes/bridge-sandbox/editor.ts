import { SANDBOX_NODE } from '../../lib/config/schemas/node-types';
import { readSandbox, SANDBOX_FIELDS, type SandboxSettings } from '../../lib/config/schemas/sandbox';
import type { Form } from '../editor/form';
import type { NodeSpec } from '../editor/node-spec';
import { sandboxProblems } from '../editor/sandbox-faults';

/** Node-RED's code editor, which numbers the lines, writes to the hidden input that the form reads. */
function editMqsc(form: Form): void {
  const editor = RED.editor.createEditor({
    element: form.part('mqsc')[0],
    mode: 'ace/mode/text',
    value: String(form.input('mqsc').val()),
    stateId: false,
    focus: false,
    // Monaco's inline suggestions have nothing to offer here, and throw if it is closed while they are due.
    inlineSuggest: { enabled: false },
    minimap: { enabled: false },
  });
  editor.on('change', () => form.enter('mqsc', editor.getValue()));
  // jQuery UI sends this however the dialog is closed.
  form.root.on('remove', () => editor.destroy());
}

export const bridgeSandbox: NodeSpec<SandboxSettings> = {
  type: SANDBOX_NODE,
  fields: SANDBOX_FIELDS,
  read: readSandbox,
  hasUsers: false,
  problemsAtRuntime: sandboxProblems,
  describe: () => 'Amlen and MQ sandbox',
  prepare(form) {
    editMqsc(form);
    return () => undefined;
  },
};
