import { error } from '../lib/common/diagnostics';
import type { Plan } from '../lib/config/plan';
import { register as amlenBroker } from './amlen-broker/runtime';
import { register as amlenIn } from './amlen-in/runtime';
import { register as amlenOut } from './amlen-out/runtime';
import { register as bridgeSandbox } from './bridge-sandbox/runtime';
import { register as clusterTopic } from './cluster-topic/runtime';
import { register as duplicate } from './duplicate/runtime';
import { register as mappingRule } from './mapping-rule/runtime';
import { register as mqAlias } from './mq-alias/runtime';
import { register as mqConnection } from './mq-connection/runtime';
import { register as mqGet } from './mq-get/runtime';
import { register as mqIn } from './mq-in/runtime';
import { register as mqOut } from './mq-out/runtime';
import { register as mqRequest } from './mq-request/runtime';
import { buildParts } from './parts';
import { serveAmlenConfiguration, serveConnectionTests } from './runtime/http/connection-routes';
import { serveOperations } from './runtime/http/operation-routes';
import { serveQueues } from './runtime/http/queue-routes';
import { serveRestApi } from './runtime/http/rest-api';
import { addTopologyRoutes } from './runtime/http/topology-routes';
import { findChangedInternal } from './runtime/node-red-internals';
import type { DeployParticipant } from './runtime/participant';
import type { Red } from './runtime/red';
import { LiveTopicWatch } from './runtime/topology/live-topic-watch';
import { register as settle } from './settle/runtime';

/**
 * Makes every node that carries messages invalid in a Node-RED whose private members have changed.
 * It must be added before any node is made, so that the nodes find the problem in their plan.
 */
class InternalsCheck implements DeployParticipant {
  readonly #red: Red;

  constructor(red: Red) {
    this.#red = red;
  }

  apply({ readers, writers, rules, duplicates, requests }: Plan): void {
    const planned = [readers, writers, rules, duplicates, requests].flatMap((byId) => [...byId.values()]);
    const running = planned.map(({ node }) => this.#red.nodes.getNode(node.id)).find(Boolean);
    const need = running && findChangedInternal(this.#red, running);
    if (!need) return;
    const problem = error(
      'NODE_RED_CHANGED',
      `This Node-RED does not show ${need}, so messages could be lost`,
      'Update this package, or go back to the Node-RED version that it last ran on.',
    );
    for (const { problems } of planned) problems.push({ ...problem, field: 'type' });
  }
}

/** The package's one entry point for Node-RED. */
export = function registerNodes(red: Red): void {
  const parts = buildParts(red);
  const { deployer, servers, topology } = parts;

  amlenBroker(deployer, parts.forBrokers);
  mqConnection(deployer, red, topology);
  bridgeSandbox(deployer, parts.sandboxes);
  clusterTopic(deployer, topology);
  mqAlias(deployer, topology);
  amlenIn(deployer, parts.forInNodes);
  amlenOut(deployer, parts.forOutNodes);
  mqIn(deployer, parts.forInNodes);
  mqOut(deployer, parts.forOutNodes);
  mqGet(deployer, { ...parts.forInNodes, answers: parts.forOutNodes.answers });
  mqRequest(deployer, parts.forOutNodes);
  mappingRule(deployer, parts.forRules);
  duplicate(deployer, parts.forDuplicate);
  settle(deployer, parts.tracker);
  deployer.addParticipant(new InternalsCheck(red));
  deployer.addParticipant(new LiveTopicWatch(red, topology));

  addTopologyRoutes(red, servers, topology);
  serveConnectionTests(red);
  serveAmlenConfiguration(red);
  serveQueues(parts.forQueues);
  serveRestApi(parts.forRestApi);
  serveOperations(parts.forOperations);
};
