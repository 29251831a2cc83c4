import type { Command } from './command';

export function overview(commands: ReadonlyMap<string, Command>): string {
  const rows = [...commands].map(([name, { summary }]): Row => [name, summary]);
  return `Usage: amlen-mq COMMAND [OPTIONS]\n\n${table(rows)}\n\n"amlen-mq COMMAND --help" gives a command's options.`;
}

export function helpFor(name: string, { summary, operands, options }: Command): string {
  const rows = Object.entries(options).map(([option, { value, help }]): Row => [
    value ? `--${option} ${value}` : `--${option}`,
    help,
  ]);
  const usage = ['Usage: amlen-mq', name, ...rows.map(([form]) => `[${form}]`), ...operands].join(' ');
  return [usage, `${summary}.`, table(rows)].join('\n\n').trimEnd();
}

type Row = [term: string, meaning: string];

function table(rows: Row[]): string {
  const width = Math.max(...rows.map(([term]) => term.length));
  return rows.map(([term, meaning]) => `  ${term.padEnd(width)}  ${meaning}`).join('\n');
}
