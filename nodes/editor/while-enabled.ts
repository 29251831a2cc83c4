import { RULE_NODE } from '../../lib/settings/node-types';

/** Keeps a part of the editor for as long as the package is enabled in the palette. `add` gives its undoing. */
export function whileEnabled(add: () => () => void): void {
  let remove: (() => void) | undefined = add();
  const onOurs = (event: string, listener: () => void): void =>
    RED.events.on(`registry:node-set-${event}`, (set) => {
      if (set?.types?.includes(RULE_NODE)) listener();
    });
  onOurs('enabled', () => (remove ??= add()));
  for (const event of ['disabled', 'removed']) {
    onOurs(event, () => {
      remove?.();
      remove = undefined;
    });
  }
}
