import { HEADERS } from './headers';
import type { MessageView } from './message-view';

const MAX_SHOWN_CHARACTERS = 1024;
const MAX_SHOWN_PROPERTIES = 100;

/** The bits of DisplayMask, by what each logs. */
export const DISPLAY_BITS = {
  body: 1,
  JMSDate: 2,
  size: 4,
  JMSDestination: 8,
  JMSMessageID: 16,
  JMSCorrelationID: 32,
  properties: 64,
  JMSExpiration: 128,
  JMSPriority: 256,
  JMSDeliveryMode: 512,
  JMSXDeliveryCount: 1024,
  JMSTimestamp: 2048,
  JMSType: 4096,
  JMSReplyTo: 8192,
  JMSFamily: 16384,
  JMSAge: 32768,
} as const;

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
  const headers = Object.entries(DISPLAY_BITS)
    .filter(([name, bit]) => HEADERS.has(name) && has(bit))
    // The date says the same.
    .filter(([name]) => name !== 'JMSTimestamp' || !has(DISPLAY_BITS.JMSDate));
  const always = [...headers.map(([name]) => name), ...(mask > DISPLAY_BITS.body ? properties : [])];

  return (view) => {
    const all = has(DISPLAY_BITS.properties) ? view.userPropertyNames.slice(0, MAX_SHOWN_PROPERTIES) : [];
    const fields = [...new Set([...always, ...all])].flatMap((name) => {
      const text = view.text(name);
      return text === undefined
        ? []
        : [`${/^[\w.-]{1,256}$/.test(name) ? name : shown(name)}=${shown(text)}`];
    });
    if (has(DISPLAY_BITS.size)) fields.push(`size=${view.body().length}`);
    if (has(DISPLAY_BITS.body)) fields.push(`body=${shown(view.body())}`);
    return [`Ruleset ${shown(ruleset)} took a message`, fields.join(' ')].filter(Boolean).join(': ');
  };
}
