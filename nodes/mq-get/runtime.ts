import type { Plan } from '../../lib/config/plan';
import { readGetNode } from '../../lib/config/schemas/mq-get';
import { GET_NODE } from '../../lib/config/schemas/node-types';
import type { InNodeParts } from '../in-node/in-node';
import type { Deployer } from '../runtime/deployer';
import { gateInput, refuseInput, type DeployParticipant } from '../runtime/participant';
import { GetNode } from './get-node';
import { LookupNode } from './lookup-node';
import type { TriggerParts } from './triggers';

export function register(deployer: Deployer, parts: InNodeParts & TriggerParts): void {
  deployer.define(GET_NODE, (node, saved): DeployParticipant => {
    const { settings } = readGetNode(saved);
    const own =
      settings.mode === 'get' ? new GetNode(parts, node, settings) : new LookupNode(parts, node, settings);
    const { tracker, readerReporters } = parts;
    const open = gateInput(node, (msg, done) => {
      const { state, fault } = readerReporters.get(node.id)?.worst() ?? {};
      // It will come again.
      if (tracker.isWithdrawn(msg)) done();
      else if (state === 'invalid' && fault) refuseInput(tracker, node, fault, msg, done);
      else own.receive(msg, done);
    });
    const participant: DeployParticipant = own;
    return {
      prepare: (deployDiff) => participant.prepare?.(deployDiff),
      apply: (plan: Plan) => participant.apply(plan),
      start() {
        own.start();
        open();
      },
      close() {
        open();
        return own.close();
      },
    };
  });
}
