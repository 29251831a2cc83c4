import { migrate } from '../../lib/config/schemas/migration';
import { amlenBroker } from '../amlen-broker/editor';
import { amlenIn } from '../amlen-in/editor';
import { amlenOut } from '../amlen-out/editor';
import { bridgeSandbox } from '../bridge-sandbox/editor';
import { clusterTopic } from '../cluster-topic/editor';
import { duplicate } from '../duplicate/editor';
import { mappingRule } from '../mapping-rule/editor';
import { mqAlias } from '../mq-alias/editor';
import { mqConnection } from '../mq-connection/editor';
import { mqGet } from '../mq-get/editor';
import { mqIn } from '../mq-in/editor';
import { mqOut } from '../mq-out/editor';
import { mqRequest } from '../mq-request/editor';
import { settle } from '../settle/editor';
import { announceBacklogChanges, canvasProblems } from './canvas-problems';
import { flows } from './flows';
import { offerImport } from './import/import-dialog';
import { offerQueueBrowser } from './queues/queue-browser';
import { register } from './register';
import { watchSandboxes } from './sandbox-faults';
import { addSidebar } from './sidebar/sidebar';

register(amlenBroker);
register(mqConnection);
register(bridgeSandbox);
register(clusterTopic);
register(mqAlias);

// In the order of the palette.
register(amlenIn);
register(amlenOut);
register(mqIn);
register(mqOut);
register(mqGet);
register(mqRequest);
register(mappingRule);
register(duplicate);
register(settle);

// Dialogs show and save a node's own properties, so those are migrated as the node is loaded or imported.
RED.events.on('nodes:add', (node = {}) => {
  const migrated = migrate(node);
  if (migrated !== node) Object.assign(node, migrated);
});

flows.watch();
canvasProblems.watch();
watchSandboxes();
announceBacklogChanges();
addSidebar();
offerImport();
offerQueueBrowser();
