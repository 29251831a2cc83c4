import type { MessageView } from './message-view';

const MAX_SHOWN_CHARACTERS = 1024;
const MAX_SHOWN_PROPERTIES = 100;

const BITS = { body: 1, date: 2, size: 4, allProperties: 64, timestamp: 2048 };

const HEADER_BITS: readonly (readonly [bit: number, header: string])[] = [
  [BITS.date, 'JMSDate'],
  [8, 'JMSDestination'],
  [16, 'JMSMessageID'],
  [32, 'JMSCorrelationID'],
  [128, 'JMSExpiration'],
  [256, 'JMSPriority'],
  [512, 'JMSDeliveryMode'],
  [1024, 'JMSXDeliveryCount'],
  [BITS.timestamp, 'JMSTimestamp'],
  [4096, 'JMSType'],
  [8192, 'JMSReplyTo'],
  [16384, 'JMSFamily'],
  [32768, 'JMSAge'],
];

/** Quoted and cut short, so that a message can neither forge lines of the log nor flood it. */
const shown = (text: string): string =>
  JSON.stringify(text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}…` : text);

export type Display = (view: MessageView) => string;

/** The line that a DisplayMask asks for. `properties` are shown by any mask above 1. */
export function compileDisplay(
  ruleset: string,
  mask: number,
  properties: readonly string[],
): Display | undefined {
  if (mask === 0) return undefined;
  const has = (bit: number): boolean => (mask & bit) !== 0;
  const headers = HEADER_BITS.filter(([bit]) => has(bit) && !(bit === BITS.timestamp && has(BITS.date)));
  const always = [...headers.map(([, header]) => header), ...(mask > BITS.body ? properties : [])];

  return (view) => {
    const all = has(BITS.allProperties) ? view.userPropertyNames.slice(0, MAX_SHOWN_PROPERTIES) : [];
    const fields = [...new Set([...always, ...all])].flatMap((name) => {
      const text = view.text(name);
      return text === undefined
        ? []
        : [`${/^[\w.-]{1,256}$/.test(name) ? name : shown(name)}=${shown(text)}`];
    });
    if (has(BITS.size)) fields.push(`size=${view.body().length}`);
    if (has(BITS.body)) fields.push(`body=${shown(view.body())}`);
    return [`Ruleset ${shown(ruleset)} took a message`, fields.join(' ')].filter(Boolean).join(': ');
  };
}
