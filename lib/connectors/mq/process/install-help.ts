import { Fault } from '../../../common/errors';

/** The npm package `ibmmq`, its native addon, or IBM's C client library under both. */
export type MissingPart = 'package' | 'addon' | 'client';

export interface Platform {
  os: NodeJS.Platform;
  arch: string;
  musl: boolean;
}

const CAUSES: Record<MissingPart, [code: string, reason: string]> = {
  package: ['IBMMQ_PACKAGE_MISSING', 'the ibmmq package is not installed'],
  addon: ['IBMMQ_ADDON_BROKEN', "the ibmmq package's native addon does not load"],
  client: ['MQ_CLIENT_MISSING', "IBM's MQ client library is not installed"],
};
const PREBUILT = ['linux-x64', 'win32-x64', 'darwin-arm64', 'aix-ppc64'];
/** Where the package's install script downloads the client. */
const REDISTRIBUTED = ['linux-x64', 'win32-x64'];

const WHERE = "in Node-RED's user directory";
const APPROVE =
  'If npm skips install scripts, as npm 12 does, first run "npm install-scripts approve ibmmq".';
const COMPILER = 'It compiles on this platform, so it needs Python, make and a C++ compiler.';

/** Has a queue manager accept the amqp driver. */
export const AMQP_MQSC = [
  'DEFINE CHANNEL(AMLEN.AMQP) CHLTYPE(AMQP) PORT(5672)',
  'START SERVICE(SYSTEM.AMQP.SERVICE)',
  'START CHANNEL(AMLEN.AMQP)',
];
export const OVER_AMQP = `Or choose the connection's amqp driver, which needs no client and delivers at least once. Its channel is started with: ${AMQP_MQSC.join('; ')}.`;

export function thisPlatform(): Platform {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const os = process.platform;
  return { os, arch: process.arch, musl: os === 'linux' && header.glibcVersionRuntime === undefined };
}

export function missingPartFault(part: MissingPart, platform: Platform, detail?: string): Fault {
  const [code, reason] = CAUSES[part];
  return new Fault(
    'config',
    code,
    detail ? `${reason} (${detail})` : reason,
    [...cureFor(part, platform), OVER_AMQP].join(' '),
  );
}

function cureFor(part: MissingPart, platform: Platform): string[] {
  if (platform.musl) {
    return [
      "IBM's client needs glibc, and this system has musl, as Alpine does.",
      'Use a system with glibc, such as the image nodered/node-red:latest-debian, and install again there.',
    ];
  }
  const name = `${platform.os}-${platform.arch}`;
  const compiler = PREBUILT.includes(name) ? [] : [COMPILER];
  if (part === 'addon') return [`Run "npm rebuild ibmmq" ${WHERE}.`, ...compiler, APPROVE];
  if (REDISTRIBUTED.includes(name)) {
    const command = part === 'package' ? 'npm install ibmmq' : 'npm rebuild ibmmq';
    const byHand =
      part === 'package'
        ? 'set MQIJS_NOREDIST=1, as npm drops the package when its download fails, and '
        : '';
    return [
      `Run "${command}" ${WHERE}, with MQIJS_NOREDIST unset: it downloads IBM's client.`,
      APPROVE,
      `With no access to IBM's site, ${byHand}${installClient(platform)}`,
    ];
  }
  if (part === 'client') return [`The package cannot download it for ${name}: ${installClient(platform)}`];
  return [`Run "npm install ibmmq" ${WHERE}.`, ...compiler, APPROVE, `Then ${installClient(platform)}`];
}

function installClient({ os, arch }: Platform): string {
  if (os === 'win32') return "install IBM's MQ client and add its bin64 folder to PATH.";
  if (os === 'darwin')
    return "install IBM's MQ toolkit for macOS and set DYLD_LIBRARY_PATH to /opt/mqm/lib64.";
  if (os === 'aix') return "install IBM's MQ client in /usr/mqm.";
  if (arch === 'arm') return 'move to a 64-bit system, as IBM has no client for 32-bit ARM.';
  if (arch === 'arm64') {
    return "copy the client's files from IBM's MQ developer package for Linux on ARM64 to /opt/mqm, as there is no separate client.";
  }
  return "install IBM's MQ client in /opt/mqm, or add its lib64 folder to LD_LIBRARY_PATH.";
}
