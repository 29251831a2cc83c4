import { error, type FieldProblem } from '../../lib/common/diagnostics';
import { capabilitiesOfDriver } from '../../lib/config/capabilities';
import {
  CLIENT_ONLY,
  CONNECTION_FIELDS,
  DEFAULT_AMQP_PORT,
  readConnection,
  type ConnectionSecrets,
  type ConnectionSettings,
} from '../../lib/config/schemas/connection';
import { problemAt, type Saved } from '../../lib/config/schemas/fields';
import { ALIAS_NODE, SANDBOX_NODE, SERVER_NODES, TOPIC_NODE } from '../../lib/config/schemas/node-types';
import { readSandbox } from '../../lib/config/schemas/sandbox';
import { usesOfLockQueue } from '../../lib/config/locks';
import { usesOfStateQueue } from '../../lib/config/state-queue-checks';
import { describeNode } from '../../lib/config/wiring';
import { clusterTopic } from '../cluster-topic/editor';
import { offerConnectionTest } from '../editor/connection-test';
import { addDefinition } from '../editor/definition/definition-view';
import { flows } from '../editor/flows';
import type { Form } from '../editor/form';
import { editConfigNode } from '../editor/node-red-internals';
import type { EditedFlow, NodeSpec } from '../editor/node-spec';
import { browseQueues } from '../editor/queues/queue-browser';
import { mqAlias } from '../mq-alias/editor';

const describe = <S>(spec: NodeSpec<S>, saved: Saved): string =>
  spec.describe(spec.read(saved).settings, saved);

/** No node needs to refer to a topic or an alias, so they are listed and added here. Call the result after each edit. */
function offerDefinitions(form: Form, connection: string): () => void {
  for (const type of [TOPIC_NODE, ALIAS_NODE])
    form.part(`add-${type}`).on('click', () => addDefinition(type, connection));
  let listed: RED.Flow | undefined;
  return () => {
    if (listed === flows.current) return;
    listed = flows.current;
    const isKnown = listed.some(({ id }) => id === connection);
    form.part('add-definition').toggle(isKnown);
    form.part('add-later').toggle(!isKnown);
    const items = listed
      .filter((saved) => saved.connection === connection && [TOPIC_NODE, ALIAS_NODE].includes(saved.type))
      .map((saved) => {
        const words =
          saved.type === TOPIC_NODE
            ? `Topic ${describe(clusterTopic, saved)}`
            : `Alias ${describe(mqAlias, saved)}`;
        const edit = $('<button type="button" class="red-ui-button red-ui-button-small">')
          .text('Edit…')
          .on('click', () => editConfigNode(saved.type, saved.id));
        return $('<li>').append($('<span>').text(words), edit);
      });
    form.part('definitions').empty().append(items);
  };
}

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
  const usual = (): Record<string, string> => ({
    ibmmq: CONNECTION_FIELDS.connectionName.default,
    amqp: `localhost(${readSandbox(findSandbox() ?? {}).settings.amqpPort || DEFAULT_AMQP_PORT})`,
    sandbox: sandboxAddress(),
  });
  // Not "change", which Node-RED also raises on opening. An address that the user typed is left alone.
  form.input('driver').on('input', () => {
    const next = usual()[String(form.input('driver').val())];
    const isUsual = Object.values(usual()).includes(String(form.input('connectionName').val()));
    if (next && isUsual) form.enter('connectionName', next);
  });
  form.part('use-sandbox').on('click', () => form.enter('connectionName', sandboxAddress()));
  // No node refers to a sandbox, so Node-RED itself has no way to add one.
  form.part('edit-sandbox').on('click', () => editConfigNode(SANDBOX_NODE, findSandbox()?.id));

  return ({ driver, connectionName }) => {
    form.part('sandbox').toggle(driver === 'sandbox');
    const isElsewhere = driver === 'sandbox' && connectionName !== sandboxAddress();
    form.showText('use-sandbox', isElsewhere ? `Use ${sandboxAddress()}` : '');
  };
}

/** A field of the other driver that has a value stays in view with its error, so that TLS is never dropped unseen. */
function fieldsInUse(settings: ConnectionSettings & Saved): Record<string, boolean> {
  const isAmqp = settings.driver === 'amqp';
  const ofClient = Object.keys(CLIENT_ONLY).filter((field) => field in CONNECTION_FIELDS);
  return {
    ...Object.fromEntries(ofClient.map((field) => [field, !isAmqp || settings[field] !== ''])),
    channel: !isAmqp || settings.channel !== CONNECTION_FIELDS.channel.default,
    maxProcesses: !isAmqp,
    pipelinePuts: !isAmqp,
    modelQueue: !isAmqp,
    tls: isAmqp || settings.tls !== '',
    keepOrder: isAmqp,
  };
}

function showDriver(form: Form, { driver }: ConnectionSettings): void {
  form.part('amqp').toggle(driver === 'amqp');
  form.part('browse').toggle(capabilitiesOfDriver(driver).descriptors);
  for (const secret of ['token', 'keyRepositoryPassword']) {
    const input = form.input(secret);
    input.closest('.form-row').toggle(driver !== 'amqp' || input.val() !== '');
  }
}

function checkStateQueue({ plan, id }: EditedFlow): FieldProblem[] {
  return usesOfStateQueue(plan, id)
    .filter(({ owner }) => !owner.node.disabled)
    .map(({ owner }) => {
      const reason = `is also used by ${describeNode(owner.node)}, which then does not start`;
      return problemAt(
        'stateQueue',
        error('STATE_QUEUE_IN_USE', reason, 'Choose a queue that nothing else uses.'),
      );
    });
}

function checkLockQueue({ plan, id }: EditedFlow): FieldProblem[] {
  return usesOfLockQueue(plan, id)
    .filter(({ owner }) => !owner.node.disabled)
    .map(({ owner }) => {
      const reason = `is also used by ${describeNode(owner.node)}, which then does not start`;
      return problemAt(
        'lockQueue',
        error('LOCK_QUEUE_IN_USE', reason, 'Choose a queue that nothing else uses.'),
      );
    });
}

export const mqConnection: NodeSpec<ConnectionSettings> = {
  type: SERVER_NODES.mq,
  fields: CONNECTION_FIELDS,
  read: (saved) => readConnection(saved, secretsIn(saved)),
  references: { tls: 'tls-config' },
  credentials: CREDENTIALS,
  applies: fieldsInUse,
  problemsInFlow: (flow) => [...checkStateQueue(flow), ...checkLockQueue(flow)],
  names: (_, { id: server }) => ({
    lockQueue: { server, use: 'lock queue' },
    stateQueue: { server, use: 'state queue' },
    modelQueue: { server, use: 'model queue' },
  }),
  options: {
    driver: {
      ibmmq: 'IBM MQ client',
      amqp: 'AMQP channel, with no IBM client',
      sandbox: 'Sandbox, for trying flows',
    },
  },
  describe: ({ driver, queueManager, connectionName, ccdtUrl }) =>
    `${queueManager}@${ccdtUrl ? 'CCDT' : connectionName}${{ ibmmq: '', sandbox: ' (sandbox)', amqp: ' (AMQP)' }[driver]}`,
  prepare(form, node) {
    // The test's markup is shared with the broker's dialog.
    form.part('test').after(form.part('browse').on('click', () => browseQueues(String(node.id))));
    const updates = [
      offerSandbox(form),
      (settings: ConnectionSettings) => showDriver(form, settings),
      offerConnectionTest(form, node),
      offerDefinitions(form, String(node.id)),
    ];
    return (settings) => updates.forEach((update) => update(settings));
  },
};
