import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import path from 'node:path';

const root = path.resolve(import.meta.dirname, '..');
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

try {
  execFileSync(process.execPath, [tsc], { cwd: root, stdio: 'inherit' });
} catch {
  // The compiler has printed its errors; a stack trace would only bury them.
  process.exit(1);
}
