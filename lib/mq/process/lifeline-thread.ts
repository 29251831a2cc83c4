/** Kills this process when its parent's pipe closes. A thread can, while the main one is blocked. */
import { Socket } from 'node:net';

const STANDARD_INPUT = 0;

new Socket({ fd: STANDARD_INPUT, readable: true, writable: false })
  // Every error is followed by "close".
  .on('error', () => undefined)
  .on('close', () => process.kill(process.pid, 'SIGKILL'))
  .resume();
