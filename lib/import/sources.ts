// Gets input from a file, standard input or a running Amlen. The editor cannot load this.
import { createReadStream } from 'node:fs';
import { cureForOneTry, Fault, textOf } from '../common/errors';
import type { SavedNode } from '../config/graph';
import { ResponseFault } from '../connectors/amlen/admin/faults';
import { RestClient, type AdminTarget } from '../connectors/amlen/admin/rest-client';
import { CONNECTION_TYPE, RULE_TYPE } from './model/configuration';
import type { AmlenFile } from './read';
import { BRIDGE_FLAG, ENDPOINT_TYPE } from './rest-json';
import { checkSize, fileOf, parseFlowFile, unreadable, type UserFile } from './user-file';

const STANDARD_INPUT = '-';

const EXPLANATIONS: Readonly<Record<string, string>> = {
  ENOENT: 'There is no such file. Check the path.',
  EISDIR: 'It is a folder. Name a file in it.',
  EACCES: 'This user may not read it. Check its permissions.',
};

/** Reads the file at `path`, or standard input for "-". Rejects with a Fault that names it. */
export async function readUserFile(path: string): Promise<UserFile> {
  const name = path === STANDARD_INPUT ? 'standard input' : path;
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    // A pipe has no size to ask for, so the limit is applied while reading.
    const stream = path === STANDARD_INPUT ? process.stdin : createReadStream(path);
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      checkSize(name, (bytes += chunk.length));
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof Fault) throw error;
    const why = EXPLANATIONS[(error as NodeJS.ErrnoException).code ?? ''] ?? `${textOf(error)}.`;
    throw unreadable('FILE_UNREADABLE', name, why);
  }
  return fileOf(name, Buffer.concat(chunks));
}

export async function readFlowFile(path: string): Promise<SavedNode[]> {
  return parseFlowFile(await readUserFile(path)).nodes;
}

const CHECK_RIGHTS =
  'Check that this is the admin endpoint of Amlen, and that the admin user has the View action there.';

const forOneTry = ({ kind, code, reason, cure }: Fault): Fault =>
  new Fault(kind, code, reason, cureForOneTry(cure));

/** Reads a running Amlen, and changes nothing there. Rejects with a Fault. */
export async function fetchConfiguration(
  target: Omit<AdminTarget, 'endpoint'>,
  signal: AbortSignal,
): Promise<AmlenFile> {
  const client = new RestClient({ ...target, endpoint: '' }, signal);
  const configuration: Record<string, unknown> = {};
  // Amlen refuses a GET of its whole configuration.
  for (const type of [CONNECTION_TYPE, RULE_TYPE, BRIDGE_FLAG, ENDPOINT_TYPE]) {
    try {
      const body = await client.call({
        method: 'GET',
        path: `configuration/${type}`,
        purpose: `show ${type}`,
      });
      configuration[type] = body[type] ?? null;
    } catch (error) {
      if (!(error instanceof ResponseFault)) throw error instanceof Fault ? forOneTry(error) : error;
      // The other two only add detail to the report.
      if (type !== CONNECTION_TYPE && type !== RULE_TYPE) continue;
      // The client's cures for Amlen's own codes are about writing policies.
      const isAboutRights =
        error.kind === 'config' && error.status !== 401 && (error.messageId || error.status === 403);
      throw isAboutRights
        ? new Fault('config', 'ADMIN_FORBIDDEN', error.reason, CHECK_RIGHTS)
        : forOneTry(error);
    }
  }
  const adminUrl = client.root.href.replace(/\/ima\/v1\/$/, '');
  return { name: adminUrl, adminUrl, text: JSON.stringify(configuration) };
}
