import { Fault } from '../lib/common/errors';
import {
  CLIENT_FOLDER,
  prepareClientFiles,
  type ClientFiles,
} from '../lib/connectors/mq/process/client-files';
import { AMQP_MQSC, OVER_AMQP, thisPlatform } from '../lib/connectors/mq/process/install-help';
import { checkDriver } from '../lib/connectors/mq/process/open-session';
import type { Command } from './command';

function describe({ dataPath, isChosen, ini }: ClientFiles): string {
  const data = isChosen
    ? `The home directory cannot be written, so its logs go to ${CLIENT_FOLDER} in Node-RED's user directory.`
    : `Its logs go to ${dataPath}, unless it is a full installation with a data folder of its own.`;
  return `${data}\n${ini ? `It reads ${ini}.` : 'It finds no mqclient.ini.'}`;
}

export const doctor: Command = {
  summary: "Say whether IBM's MQ client loads here, and the cure if not",
  operands: [],
  options: {},
  async run() {
    const { os, arch, musl } = thisPlatform();
    console.log(`Node.js ${process.versions.node} on ${os}-${arch}${musl ? ' with musl' : ''}`);
    try {
      const files = prepareClientFiles(process.env);
      await checkDriver('ibmmq');
      console.log("The ibmmq driver loads, with IBM's MQ client library. No connection was tried.");
      console.log(describe(files));
      return 0;
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const verdict = error.code === 'MQ_DATA_PATH_UNWRITABLE' ? 'cannot run' : 'does not load';
      // The route over AMQP follows, in lines that can be pasted.
      const cure = error.cure.replace(OVER_AMQP, '').trimEnd();
      console.log(`The ibmmq driver ${verdict}: ${error.reason}.\n${cure}`);
      console.log('The amqp and sandbox drivers and the Amlen nodes work without it.');
      console.log('The amqp driver needs IBM MQ 9.2.1 or later, with its AMQP service. In runmqsc:');
      for (const command of AMQP_MQSC) console.log(`  ${command}`);
      console.log('Then set the mq-connection\'s Driver to "AMQP channel", and give it that port.');
      return 1;
    }
  },
};
