import { readFileSync, statSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { MIB } from '../../basics/sizes';
import { Fault } from '../../delivery/fault';
import { quote } from '../../rules/problem';
import type { Configured } from './configured';

const TLS_NODE = 'tls-config';

/** Ample for a bundle of every public CA. */
const MOST_FILE_BYTES = 4 * MIB;
const PARTS = ['cert', 'key', 'ca'] as const;

type Material = Pick<ConnectionOptions, (typeof PARTS)[number] | 'pfx'>;

function unusable(flaw: string): Fault {
  return new Fault('config', `the TLS configuration ${flaw}`, 'Correct it, or pick another.');
}

function read(file: string): Buffer {
  let flaw = 'not a file of up to 4 MiB';
  try {
    const about = statSync(file);
    if (about.isFile() && about.size <= MOST_FILE_BYTES) return readFileSync(file);
  } catch (error) {
    flaw = String((error as NodeJS.ErrnoException).code);
  }
  throw unusable(`cannot read ${quote(file)} (${flaw})`);
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value.trim() : '');

function materialOf({ saved, credentials, variables }: Configured): Material {
  const each = (valueOf: (part: string) => string | Buffer | undefined): Material =>
    Object.fromEntries(PARTS.map((part) => [part, valueOf(part) || undefined]));
  const fileAt = (field: string): Buffer | undefined =>
    textOf(saved[field]) ? read(textOf(saved[field])) : undefined;

  // The first two kinds came with Node-RED 5.
  if (saved.certType === 'pfx') {
    const { p12data } = credentials;
    return { pfx: fileAt('p12') ?? (p12data && Buffer.from(p12data, 'base64')) };
  }
  if (saved.certType === 'env') {
    const nameOf = (part: string): string => textOf(saved[`${part}Env`]);
    return each((part) => nameOf(part) && textOf(variables(nameOf(part))));
  }
  if (PARTS.some((part) => textOf(saved[part]))) return each(fileAt);
  return each((part) => credentials[`${part}data`]);
}

export const serverNameOf = ({ saved }: Configured): string => textOf(saved.servername);

export function verifiesServer({ saved }: Configured): boolean {
  return saved.verifyservercert !== false;
}

/** What Node-RED's `tls-config` would give a connection, for one that is not running. Throws a Fault. */
export function tlsOptionsOf(node: Configured | undefined): ConnectionOptions {
  if (node?.type !== TLS_NODE) throw unusable('is missing or disabled');
  const material = materialOf(node);
  if (!material.cert !== !material.key) throw unusable('has only one of a certificate and its key');
  const protocol = textOf(node.saved.alpnprotocol);
  const options: ConnectionOptions = {
    ...material,
    passphrase: node.credentials.passphrase,
    servername: serverNameOf(node) || undefined,
    ALPNProtocols: protocol ? [protocol] : undefined,
    rejectUnauthorized: verifiesServer(node),
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
