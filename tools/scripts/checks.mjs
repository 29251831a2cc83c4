// The formatter, the linter and the type checker. They run beside the tests, on the CPU time that those leave.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { root } from './setup.mjs';

const CHECKS = [
  ['prettier', '--check', '.'],
  ['eslint', '.'],
  ['tsc', '--noEmit', '-p', 'tsconfig.editor.json'],
];

/** The output goes to a file, since nothing reads a pipe while the tests run. */
async function runInBackground([command, ...args], file) {
  const output = fs.openSync(file, 'w');
  const child = spawn(path.join(root, 'node_modules', '.bin', command), args, {
    cwd: root,
    stdio: ['ignore', output, output],
  });
  fs.closeSync(output);
  if (child.pid) os.setPriority(child.pid, os.constants.priority.PRIORITY_BELOW_NORMAL);
  const [code] = await once(child, 'exit').catch((error) => {
    fs.appendFileSync(file, `Could not run it: ${error.message}\n`);
    return [1];
  });
  return code === 0;
}

/** Starts them. The function that it returns waits, shows their output, and resolves with those that failed. */
export function startChecks() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'checks-'));
  const started = CHECKS.map((check) => {
    const file = path.join(folder, check[0]);
    return { command: check.join(' '), file, passed: runInBackground(check, file) };
  });
  return async () => {
    const failed = [];
    for (const { command, file, passed } of started) {
      if (!(await passed)) failed.push(command);
      console.log(`\n> ${command}\n${fs.readFileSync(file, 'utf8')}`.trimEnd());
    }
    fs.rmSync(folder, { recursive: true });
    return failed;
  };
}
