import type { ConnectionOptions } from 'node:tls';
import { fetchConfiguration } from '../../lib/admin/import/live';
import { Refusal } from './admin-http';
import { addAdminRoute } from './admin-routes';
import type { Red } from './red';
import { runningTlsOptions } from './tls-node';

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

function tlsOf(red: Red, id: string): ConnectionOptions | undefined {
  const options = id ? runningTlsOptions(red, id) : undefined;
  if (options || !id) return options;
  throw new Refusal(
    400,
    'The TLS configuration is not deployed, or cannot read its files',
    'Correct and deploy it.',
  );
}

/** Reads a running Amlen for the import dialog, since a browser may not call another server. */
export function serveAmlenConfiguration(red: Red): void {
  addAdminRoute(red, {
    method: 'POST',
    path: 'amlen-configuration',
    access: 'write',
    // It calls any address that it is given, as a deployed flow can.
    alsoNeeds: 'flows.write',
    answer({ body: { url, user, password, tls }, signal }) {
      const login = { user: textOf(user), password: textOf(password) };
      return fetchConfiguration({ url: textOf(url).trim(), ...login, tls: tlsOf(red, textOf(tls)) }, signal);
    },
  });
}
