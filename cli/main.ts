#!/usr/bin/env node
import { readFile } from 'node:fs/promises';
import { quote } from '../lib/common/diagnostics';
import { Fault } from '../lib/common/errors';
import { browse } from './browse';
import { check } from './check';
import { helpFor, overview, readArguments, UsageError, type Command } from './command';
import { doctor } from './doctor';
import { exportCommand } from './export';
import { importCommand } from './import';
import { mqsc } from './mqsc';
import { put } from './put';
import { replay } from './replay';
import { sandbox } from './sandbox';
import { selftest } from './selftest';
import { validate } from './validate';
import path from 'node:path';

const COMMANDS = new Map<string, Command>([
  ['import', importCommand],
  ['export', exportCommand],
  ['validate', validate],
  ['check', check],
  ['selftest', selftest],
  ['browse', browse],
  ['put', put],
  ['replay', replay],
  ['sandbox', sandbox],
  ['mqsc', mqsc],
  ['doctor', doctor],
]);

const EXIT = { ok: 0, failed: 1, usage: 2 };

const isHelp = (word: string): boolean => word === '--help' || word === '-h';

async function main([name = '', ...args]: string[]): Promise<number> {
  const command = COMMANDS.get(name);
  const help = command ? helpFor(name, command) : overview(COMMANDS);
  if (name === 'help' || isHelp(name) || (command && args.some(isHelp))) {
    console.log(help);
    return EXIT.ok;
  }
  if (name === '--version') {
    const manifest = await readFile(path.join(__dirname, '../../package.json'), 'utf8');
    console.log((JSON.parse(manifest) as { version: string }).version);
    return EXIT.ok;
  }
  try {
    if (!command)
      throw new UsageError('COMMAND_UNKNOWN', name ? `There is no command ${quote(name)}` : 'Give a command');
    const { options, operands, lists } = readArguments(command, args);
    return await command.run(options, operands, lists);
  } catch (error) {
    if (error instanceof UsageError) {
      console.error(`amlen-mq: ${error.message}\n\n${help}`);
      return EXIT.usage;
    }
    // Anything but a Fault is a bug, and its stack is wanted.
    console.error('amlen-mq:', error instanceof Fault ? error.message : error);
    return EXIT.failed;
  }
}

void main(process.argv.slice(2)).then((code) => {
  process.exitCode = code;
});
