import { access, constants, stat } from 'node:fs/promises';
import path from 'node:path';
import { Fault } from '../../delivery/fault';

/**
 * The path in the form that MQ wants: absolute, and for a .kdb file without the suffix.
 * MQ reports every missing file as one reason code, so they are looked for here.
 */
export async function locateKeyRepository(given: string, hasPassword: boolean): Promise<string> {
  const file = path.resolve(given);
  const cure = 'Give the path of a .kdb or .p12 file that the user running Node-RED can read.';
  if (/\.p12$/i.test(file)) {
    await expectReadable(file, 'key repository', cure);
    return file;
  }
  const stem = file.replace(/\.kdb$/i, '');
  await expectReadable(`${stem}.kdb`, 'key repository', cure);
  if (!hasPassword) {
    await expectReadable(
      `${stem}.sth`,
      'stash file',
      "Put it beside the .kdb file, or give the key repository's password.",
    );
  }
  return stem;
}

async function expectReadable(file: string, role: string, cure: string): Promise<void> {
  let problem: string;
  try {
    await access(file, constants.R_OK);
    if ((await stat(file)).isFile()) return;
    problem = 'is not a file';
  } catch (error) {
    problem = (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'does not exist' : 'cannot be read';
  }
  throw new Fault('config', `the ${role} ${file} ${problem}`, cure);
}
