/** The latest items, up to a limit. It grows as it is filled. */
export class Ring<Item> {
  #items: Item[] = [];
  /** Once it is full, the place of the oldest. */
  #next = 0;
  #limit = 0;

  /** The oldest first. */
  get items(): Item[] {
    return this.#items.slice(this.#next).concat(this.#items.slice(0, this.#next));
  }

  /** Returns the item that it has no more room for. */
  add(item: Item): Item | undefined {
    const items = this.#items;
    if (items.length < this.#limit) return void items.push(item);
    if (this.#limit === 0) return item;
    const oldest = items[this.#next];
    items[this.#next] = item;
    if (++this.#next === this.#limit) this.#next = 0;
    return oldest;
  }

  /** Returns the newest item that it has no more room for. */
  resize(limit: number): Item | undefined {
    if (limit === this.#limit) return undefined;
    const { items } = this;
    const dropped = items.splice(0, Math.max(0, items.length - limit));
    [this.#items, this.#next, this.#limit] = [items, 0, limit];
    return dropped.at(-1);
  }
}
