import { Fault } from '../../delivery/fault';
import { MAX_MESSAGE_BYTES } from '../../message/limits';
import { isError } from '../../rules/problem';
import { parseConnectionName, readConnection, type ConnectionSettings } from '../../settings/connection';
import { canonicalHost } from '../../settings/hosts';
import { MQC } from '../constants';
import type { MqTarget } from '../session';
import { fitsField, type ConnectOptions } from './drivers/verbs';
import { locateKeyRepository } from './key-repository';

/** What an MQ administrator sees as APPLTAG. */
const APPLICATION_NAME = 'amlen-mq';

/** Throws a `config` Fault for settings that MQ would refuse, cut short or use without TLS. */
export async function connectOptions({ settings, secrets }: MqTarget): Promise<ConnectOptions> {
  const problem = readConnection(settings, secrets).problems.find(isError);
  if (problem) throw new Fault('config', "the MQ connection's settings are not valid", problem.message);

  const { user = '', password = '', token = '', keyRepositoryPassword = '' } = secrets;
  const keyRepository =
    settings.keyRepository &&
    (await locateKeyRepository(settings.keyRepository, keyRepositoryPassword !== ''));
  return {
    queueManager: settings.queueManager,
    // The client's own reconnection would block calls for minutes and lose open work unseen.
    options: MQC.MQCNO_CLIENT_BINDING | MQC.MQCNO_RECONNECT_DISABLED,
    applName: APPLICATION_NAME,
    ccdtUrl: settings.ccdtUrl,
    channel: settings.channel,
    connectionName: settings.ccdtUrl
      ? ''
      : within(MQC.MQ_CONN_NAME_LENGTH, 'connection name list', hostList(settings)),
    maxMsgLength: MAX_MESSAGE_BYTES,
    cipherSpec: settings.cipherSpec,
    peerName: settings.peerName,
    keyRepository: within(MQC.MQ_SSL_KEY_REPOSITORY_LENGTH, "key repository's path", keyRepository),
    keyRepositoryPassword,
    certificateLabel: settings.certificateLabel,
    user,
    password,
    token,
  };
}

/** Always `host(port)`, as the binding misreads a list that has colons. */
function hostList({ connectionName, driver }: ConnectionSettings): string {
  let hosts = parseConnectionName(connectionName) ?? [];
  if (driver === 'sandbox') {
    // This driver has no TLS, so it must not send a password off the machine.
    const remote = hosts.find(({ host }) => canonicalHost(host) !== 'localhost');
    if (remote) {
      const cure = 'Use localhost, or choose the ibmmq driver for a real queue manager.';
      throw new Fault('config', `the sandbox driver cannot reach ${remote.host}`, cure);
    }
    hosts = hosts.map(({ port }) => ({ host: '127.0.0.1', port }));
  }
  return hosts.map(({ host, port }) => `${host}(${port})`).join(',');
}

function within(bytes: number, what: string, text: string): string {
  if (fitsField(text, bytes)) return text;
  throw new Fault('config', `the ${what} is too long when written in full`, `Shorten it to ${bytes} bytes.`);
}
