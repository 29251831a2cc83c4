import {
  CONNECTION_FIELDS,
  readConnection,
  type ConnectionSecrets,
  type ConnectionSettings,
} from '../../lib/settings/connection';
import type { Saved } from '../../lib/settings/fields';
import { SANDBOX_NODE, SERVER_NODES } from '../../lib/settings/node-types';
import { readSandbox } from '../../lib/settings/sandbox';
import { offerConnectionTest } from '../editor/connection-test';
import { flows } from '../editor/flows';
import type { Form } from '../editor/form';
import type { NodeSpec } from '../editor/node-spec';
import { offerDefinitions } from './dialog/definition-list';

const CREDENTIALS = {
  user: { type: 'text' },
  password: { type: 'password' },
  token: { type: 'password' },
  keyRepositoryPassword: { type: 'password' },
} as const satisfies Record<keyof ConnectionSecrets, unknown>;

const secretsIn = (saved: Saved): ConnectionSecrets =>
  Object.fromEntries(Object.keys(CREDENTIALS).map((name) => [name, saved[name]]));

const findSandbox = (): RED.Flow[number] | undefined =>
  flows.current.find(({ type }) => type === SANDBOX_NODE);
const sandboxAddress = (): string => `localhost(${readSandbox(findSandbox() ?? {}).settings.mqPort})`;

function offerSandbox(form: Form): (settings: ConnectionSettings) => void {
  const usual = CONNECTION_FIELDS.connectionName.default;
  // Not "change", which Node-RED also raises on opening. An address that the user typed is left alone.
  form.input('driver').on('input', () => {
    const toSandbox = form.input('driver').val() === 'sandbox';
    const [old, next] = toSandbox ? [usual, sandboxAddress()] : [sandboxAddress(), usual];
    if (form.input('connectionName').val() === old) form.enter('connectionName', next);
  });
  form.part('use-sandbox').on('click', () => form.enter('connectionName', sandboxAddress()));
  // No node refers to a sandbox, so Node-RED itself has no way to add one.
  form
    .part('edit-sandbox')
    .on('click', () => RED.editor.editConfig('', SANDBOX_NODE, findSandbox()?.id ?? '_ADD_'));

  return ({ driver, connectionName }) => {
    form.part('sandbox').toggle(driver === 'sandbox');
    form
      .part('use-sandbox')
      .text(`Use ${sandboxAddress()}`)
      .toggle(driver === 'sandbox' && connectionName !== sandboxAddress());
  };
}

export const mqConnection: NodeSpec<ConnectionSettings> = {
  type: SERVER_NODES.mq,
  fields: CONNECTION_FIELDS,
  read: (saved) => readConnection(saved, secretsIn(saved)),
  credentials: CREDENTIALS,
  options: { driver: { ibmmq: 'IBM MQ client', sandbox: 'Sandbox, for trying flows' } },
  describe: ({ driver, queueManager, connectionName, ccdtUrl }) =>
    `${queueManager}@${ccdtUrl ? 'CCDT' : connectionName}${driver === 'sandbox' ? ' (sandbox)' : ''}`,
  prepare(form, node) {
    const updates = [
      offerSandbox(form),
      offerConnectionTest(form, node),
      offerDefinitions(form, String(node.id)),
    ];
    return (settings) => updates.forEach((update) => update(settings));
  },
};
