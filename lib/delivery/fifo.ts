/** Taken items are cleared away once there are this many, and they are half of the array. */
const COMPACT_AFTER = 1024;

/** A list that is cheap to take from at the front however long it is, which an array is not. */
export class Fifo<Item> {
  private items: (Item | undefined)[] = [];
  private head = 0;

  get length(): number {
    return this.items.length - this.head;
  }

  at(index: number): Item | undefined {
    return this.items[this.head + index];
  }

  insert(index: number, item: Item): void {
    if (index === 0 && this.head > 0) this.items[--this.head] = item;
    else this.items.splice(this.head + index, 0, item);
  }

  push(item: Item): void {
    this.items.push(item);
  }

  shift(): Item | undefined {
    return this.remove(0);
  }

  remove(index: number): Item | undefined {
    if (index >= this.length) return undefined;
    if (index > 0) return this.items.splice(this.head + index, 1)[0];
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head >= COMPACT_AFTER && this.head >= this.length) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }

  toArray(): Item[] {
    return this.items.slice(this.head) as Item[];
  }
}
