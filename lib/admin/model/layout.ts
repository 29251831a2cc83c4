import type { SavedNode } from '../../flow/saved-flow';

/** Node-RED places a node by its centre. */
export interface Point {
  x: number;
  y: number;
}

const GRID = 20;
const MARGIN = 60;
/** Leaves room for a status under each node. */
const LINE_HEIGHT = 60;
const ROW_GAP = 20;
/** From the left edge of a rule to that of its in-nodes, and to that of its out-nodes. Statuses are long. */
const COLUMN_WIDTH = 300;
const WIRE_LENGTH = 60;
/** As the editor draws a group: from its nodes' sides, and from their centres. */
const FRAME = { side: 26, above: 41, below: 54 };

const onGrid = (length: number): number => Math.ceil(length / GRID) * GRID;

/** About what the editor draws, which depends on the browser's font. */
const widthOf = (label: string): number => Math.max(100, onGrid(label.length * 7 + 50));

/** The box of a group around these nodes, with its label above them and their statuses inside. */
export function frameAround(nodes: readonly SavedNode[]): Point & { w: number; h: number } {
  const edges = (sign: number): number[] =>
    nodes.map(({ x, name }) => Number(x) + (sign * widthOf(String(name))) / 2);
  const lines = nodes.map(({ y }) => Number(y));
  const [x, y] = [Math.min(...edges(-1)) - FRAME.side, Math.min(...lines) - FRAME.above];
  return { x, y, w: Math.max(...edges(1)) + FRAME.side - x, h: Math.max(...lines) + FRAME.below - y };
}

/** A rule's line on a tab: in-nodes on the left, the rule, out-nodes on the right. */
export class Row {
  private constructor(
    readonly rule: Point,
    private readonly name: string,
  ) {}

  /** Under everything on the tab, with room for `ends` in-nodes or out-nodes. */
  static below(tab: readonly SavedNode[], name: string, ends: number): Row {
    const bottomOf = ({ type, y, h }: SavedNode): number =>
      Number(y) + (type === 'group' ? Number(h) : 0) || 0;
    const bottom = tab.reduce((lowest, node) => Math.max(lowest, bottomOf(node)), -ROW_GAP);
    const y = onGrid(bottom) + LINE_HEIGHT + ROW_GAP + ((Math.max(ends, 1) - 1) * LINE_HEIGHT) / 2;
    return new Row({ x: MARGIN + COLUMN_WIDTH + widthOf(name) / 2, y }, name);
  }

  static around({ x, y, name }: SavedNode): Row {
    return new Row({ x: Number(x) || 0, y: Number(y) || 0 }, String(name));
  }

  source(label: string, index: number, count: number): Point {
    const x = Math.max(0, this.#left - COLUMN_WIDTH) + widthOf(label) / 2;
    return { x, y: this.#line(index, count) };
  }

  sink(label: string, index: number, count: number): Point {
    const left = this.#left + Math.max(COLUMN_WIDTH, widthOf(this.name) + WIRE_LENGTH);
    return { x: left + widthOf(label) / 2, y: this.#line(index, count) };
  }

  get #left(): number {
    return this.rule.x - widthOf(this.name) / 2;
  }

  #line(index: number, count: number): number {
    return Math.max(GRID, this.rule.y + (index - (count - 1) / 2) * LINE_HEIGHT);
  }
}
