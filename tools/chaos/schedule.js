const { createHash } = require('node:crypto');

class Random {
  #draws = 0;

  constructor(seed) {
    this.seed = seed;
  }

  /** From `least` up to, but not including, `most`. */
  between(least, most) {
    const share =
      createHash('sha256').update(`${this.seed} ${this.#draws++}`).digest().readUInt32BE() / 2 ** 32;
    return least + share * (most - least);
  }

  pick(choices) {
    return choices[Math.floor(this.between(0, choices.length))];
  }

  shuffled(items) {
    const keyed = items.map((item) => [this.between(0, 1), item]);
    return keyed.sort(([one], [other]) => one - other).map(([, item]) => item);
  }
}

const clash = (one, other) => one.needs.some((need) => other.needs.includes(need));

/** Rounds of faults that strike together. Every kind comes once before any comes again. */
function scheduleOf(random, faultsByKind, kinds, count, mostAtOnce) {
  const deck = [];
  while (deck.length < count) deck.push(...random.shuffled(kinds));
  const rounds = [];
  for (const kind of deck.slice(0, count)) {
    const open = rounds
      .slice(-2)
      .find(
        ({ size, faults }) =>
          faults.length < size && !faults.some((other) => clash(faultsByKind[kind], faultsByKind[other])),
      );
    if (open) open.faults.push(kind);
    else
      rounds.push({
        size: Math.floor(random.between(mostAtOnce.least, mostAtOnce.most + 1)),
        faults: [kind],
      });
  }
  return rounds.map(({ faults }) => faults);
}

module.exports = { Random, scheduleOf };
