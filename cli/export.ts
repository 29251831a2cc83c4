import { readUserFile } from '../lib/admin/files/disk';
import { parseFlowFile } from '../lib/admin/files/flow-file';
import { exportFlow } from '../lib/admin/import/export';
import { remarkLine } from '../lib/admin/import/report';
import { placeFindings } from '../lib/admin/import/validate';
import { isError } from '../lib/rules/problem';
import type { Command } from './command';

export const exportCommand: Command = {
  summary: "Print a flow's rules and connections as Amlen's REST JSON, without passwords",
  operands: ['FLOWS'],
  options: {},
  async run(_options, [path = '']) {
    const file = parseFlowFile(await readUserFile(path));
    const { json, findings } = exportFlow(file.nodes);
    console.log(JSON.stringify(json, null, 2));
    for (const remark of placeFindings(file, findings)) console.error(remarkLine(remark));
    return findings.some(isError) ? 1 : 0;
  },
};
