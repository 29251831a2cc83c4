const TICKS_PER_KEEP_ALIVE = 8;
const TICKS_PER_PING = 2;

/**
 * Pings, and notices a broker that is silent for a whole keep-alive. It counts ticks and reads no
 * clock, so time for which this process was blocked or suspended is not held against the broker.
 */
export class Watchdog {
  /** While we do not read, silence means nothing. Pings go on. */
  deaf = false;

  private readonly timer: NodeJS.Timeout;
  private ticks = 0;
  private silentTicks = 0;

  constructor(keepAliveSeconds: number, actions: { ping(): void; giveUp(): void }) {
    this.timer = setInterval(
      () => {
        this.silentTicks = this.deaf ? 0 : this.silentTicks + 1;
        if (this.silentTicks >= TICKS_PER_KEEP_ALIVE) actions.giveUp();
        else if (++this.ticks % TICKS_PER_PING === 0) actions.ping();
      },
      (keepAliveSeconds * 1000) / TICKS_PER_KEEP_ALIVE,
    );
  }

  heard(): void {
    this.silentTicks = 0;
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
