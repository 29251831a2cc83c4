/** An attempt's copies at one node. */
class Visit {
  /** On a wire towards the node. */
  expected = 0;
  /** Inside it. There is nearly always just one, which needs no list. */
  first: object | undefined;
  others: object[] | undefined;

  constructor(
    readonly node: string,
    readonly earlier: Visit | undefined,
  ) {}

  get count(): number {
    return this.expected + (this.first ? 1 : 0) + (this.others?.length ?? 0);
  }
}

/** Where the copies of one attempt are, and have been. */
export class Whereabouts {
  /** How many copies are on a wire or inside a node. */
  live = 0;
  #latest: Visit | undefined;

  get visited(): string[] {
    return this.#visits().map(({ node }) => node);
  }

  /** The nodes that have a copy, or are about to. */
  get holders(): string[] {
    return this.#visits().flatMap(({ node, count }) => (count > 0 ? node : []));
  }

  /** Notes a node as part of the path, though no copy stays there. */
  pass(node: string): void {
    this.#visit(node);
  }

  expect(node: string): void {
    this.#visit(node).expected++;
    this.live++;
  }

  enter(node: string, copy: object): void {
    const visit = this.#visit(node);
    // Catch nodes, link calls and our own in-nodes deliver without a wire.
    if (visit.expected > 0) visit.expected--;
    else this.live++;
    if (visit.first) (visit.others ??= []).push(copy);
    else visit.first = copy;
  }

  /** False if the node did not have that copy, as when it finishes one twice. */
  leave(node: string, copy: object | undefined): boolean {
    const visit = this.#find(node);
    if (!visit || !copy) return false;
    if (visit.first === copy) {
      visit.first = visit.others?.shift();
    } else {
      const index = visit.others?.indexOf(copy) ?? -1;
      if (index < 0) return false;
      visit.others?.splice(index, 1);
    }
    this.live--;
    return true;
  }

  /** For a node that speaks of a clone of the copy that it holds. */
  leaveOldest(node: string): void {
    this.leave(node, this.#find(node)?.first);
  }

  clear(node: string): void {
    const visit = this.#visit(node);
    this.live -= visit.count;
    visit.expected = 0;
    visit.first = visit.others = undefined;
  }

  #find(node: string): Visit | undefined {
    let visit = this.#latest;
    while (visit && visit.node !== node) visit = visit.earlier;
    return visit;
  }

  #visit(node: string): Visit {
    return this.#find(node) ?? (this.#latest = new Visit(node, this.#latest));
  }

  #visits(): Visit[] {
    const visits: Visit[] = [];
    for (let visit = this.#latest; visit; visit = visit.earlier) visits.unshift(visit);
    return visits;
  }
}
