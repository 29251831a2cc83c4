import { credentialsBeside, readCredentials, SECRET_VARIABLE } from '../lib/check/credentials';
import { quote } from '../lib/common/diagnostics';
import { ConfiguredFlow, type Configured } from '../lib/config/flow-scopes';
import { expandFlow, type SavedNode } from '../lib/config/graph';
import { SERVER_NODES } from '../lib/config/schemas/node-types';
import { readFlowFile } from '../lib/import/sources';
import { UsageError, type Option } from './command';

export const CREDENTIALS_OPTION: Option = {
  value: 'FILE',
  help: `Node-RED's credentials, if they are not beside FLOWS. Give any credentialSecret in ${SECRET_VARIABLE}`,
};

export const CONNECTION_OPTION: Option = {
  value: 'NAME',
  help: "The mq-connection's name or id, if the flow has several",
};

export const NO_CREDENTIALS = 'No credentials file is beside the flow. Name one with --credentials.';

/** A flow file with its credentials and variables, as Node-RED would run it. */
export async function readConfiguredFlow(
  flowFile: string,
  credentialsFile = credentialsBeside(flowFile),
): Promise<{ flow: readonly SavedNode[]; configured: ConfiguredFlow; hasCredentials: boolean }> {
  const flow = await readFlowFile(flowFile);
  const store = await readCredentials(credentialsFile, process.env[SECRET_VARIABLE]);
  const configured = new ConfiguredFlow(flow, store, (name) => process.env[name]);
  return { flow, configured, hasCredentials: credentialsFile !== undefined };
}

export function connectionsIn(flow: readonly SavedNode[], { find }: ConfiguredFlow): Configured[] {
  return [...expandFlow(flow).keys()]
    .flatMap((id) => find(id) ?? [])
    .filter(({ type }) => type === SERVER_NODES.mq);
}

export function connectionIn(
  flow: readonly SavedNode[],
  configured: ConfiguredFlow,
  wanted?: string,
): Configured {
  const all = connectionsIn(flow, configured);
  if (all.length === 0)
    throw new UsageError(
      'NO_MQ_CONNECTION',
      'The flow has no enabled mq-connection',
      "Give Node-RED's flows.json.",
    );
  const [only, ...others] = all.filter(({ id, saved }) => !wanted || id === wanted || saved.name === wanted);
  if (only && others.length === 0) return only;
  const choices = all.map(({ id, saved }) =>
    saved.name ? `${quote(saved.name)} (id ${quote(id)})` : quote(id),
  );
  const reason = only
    ? 'The flow has several such connections'
    : `The flow has no connection ${quote(wanted)}`;
  throw new UsageError('CONNECTION_UNCLEAR', reason, `Give --connection one of ${choices.join(', ')}.`);
}
