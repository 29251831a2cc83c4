import { rateText } from './numbers';

/** One for each second of the last minute. */
const POINTS = 60;
const HEIGHT = 20;
/** A single second is too noisy to read, and mostly zero for a slow rule. */
const AVERAGED = 5;
/** After a longer gap, as when the sidebar was hidden, the line starts again. */
const LONGEST_GAP_MS = 5000;

interface Reading {
  clock: number;
  count: number;
  /** When counting began. */
  since: number;
}

const rateBetween = (from: Reading, to: Reading): number =>
  ((to.count - from.count) * 1000) / (to.clock - from.clock);

/** Works out a rate from readings of a count, and draws it. So the runtime keeps no history. */
export class Sparkline {
  readonly element = $(
    `<svg class="amlen-mq-sparkline" viewBox="0 0 ${POINTS - 1} ${HEIGHT}" preserveAspectRatio="none" role="img">` +
      '<title></title><polygon></polygon><polyline></polyline></svg>',
  );
  #readings: Reading[] = [];

  /** The recent rate, in messages a second. Undefined until there are two readings. */
  get rate(): number | undefined {
    const [from, ...later] = this.#readings.slice(-AVERAGED - 1);
    const to = later.at(-1);
    return from && to && rateBetween(from, to);
  }

  add(reading: Reading): void {
    const last = this.#readings.at(-1);
    const gap = reading.clock - (last?.clock ?? 0);
    if (last?.since !== reading.since || gap > LONGEST_GAP_MS) this.#readings = [];
    // The reading that follows an action comes early, and would make a spike.
    else if (gap < 500) return;
    this.#readings = [...this.#readings.slice(-POINTS), reading];
    this.#draw();
  }

  #draw(): void {
    const rates = this.#readings.slice(1).map((to, index) => rateBetween(this.#readings[index] ?? to, to));
    const peak = Math.max(0, ...rates);
    const left = POINTS - rates.length;
    const heightOf = (rate: number): number => 1 + (rate / (peak || 1)) * (HEIGHT - 2);
    const line = rates
      .map((rate, index) => `${left + index},${(HEIGHT - heightOf(rate)).toFixed(1)}`)
      .join(' ');
    this.element.find('polyline').attr('points', line);
    this.element.find('polygon').attr('points', `${left},${HEIGHT} ${line} ${POINTS - 1},${HEIGHT}`);
    this.element.find('title').text(`Messages committed in the last minute. Peak: ${rateText(peak)}`);
  }
}
