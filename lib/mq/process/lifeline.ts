/** A terminal or a service manager sends these to every process of the group at once. */
const GROUP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK'] as const;

/** So that the parent can finish its work when it is told to stop. */
export function ignoreGroupSignals(): void {
  for (const signal of GROUP_SIGNALS) process.on(signal, () => undefined);
}

/** Makes a forked process last as long as its parent. One that can be stuck in native code needs the reaper too. */
export function liveAsLongAsParent(): void {
  const end = (): void => void process.kill(process.pid, 'SIGKILL');
  ignoreGroupSignals();
  if (process.connected) process.on('disconnect', end);
  else end();
}
