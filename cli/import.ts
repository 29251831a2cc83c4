import { importAmlen } from '../lib/admin/import/import';
import { reportText } from '../lib/admin/import/report';
import { isError } from '../lib/rules/problem';
import { ADMIN_OPTIONS, readOperands } from './amlen-files';
import type { Command } from './command';

export const importCommand: Command = {
  summary: "Make a flow of Amlen's REST JSON, imaserver scripts or .cfg files, or of its admin URL",
  operands: ['FILE...'],
  options: {
    standby: { help: 'Put every rule on standby, so that it reads nothing until its cut-over' },
    broker: {
      value: 'HOST[:PORT]',
      help: "Amlen's messaging endpoint. Default: what the configuration suggests",
    },
    ...ADMIN_OPTIONS,
  },
  async run(options, operands) {
    const files = await readOperands(operands, options);
    const { nodes, report } = importAmlen(files, { standby: 'standby' in options, broker: options.broker });
    console.log(JSON.stringify(nodes, null, 4));
    console.error(reportText(report));
    return report.problems.some(isError) ? 1 : 0;
  },
};
