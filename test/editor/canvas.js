/* global RED -- the functions given to page.evaluate run in the editor */

const middleOf = ({ x, y, width, height }) => [x + width / 2, y + height / 2];

/** The palette and the canvas of an `EditorPage`, worked with the mouse. */
class Canvas {
  constructor(page) {
    this.page = page;
  }

  node(id) {
    return this.page.locator(`.red-ui-flow-node-group[id="${id}"]`);
  }

  /** The mark of an invalid node. */
  triangle(id) {
    return this.node(id).locator('.red-ui-flow-node-error');
  }

  /** Drags a node from the palette to a place on the canvas, and gives its id. */
  async drop(type, x, y) {
    const item = this.page.locator(`.red-ui-palette-node[data-palette-type="${type}"]`);
    await item.scrollIntoViewIfNeeded();
    const chart = await this.page.locator('#red-ui-workspace-chart').boundingBox();
    await this.#drag(item, [chart.x + x, chart.y + y]);
    const id = await this.page.evaluate((type) => RED.nodes.filterNodes({ type }).at(-1).id, type);
    await this.node(id).waitFor();
    return id;
  }

  async wire(from, to) {
    const portOf = (id, side) => this.node(id).locator(`.red-ui-flow-port-${side} .red-ui-flow-port`).first();
    await this.#drag(portOf(from, 'output'), middleOf(await portOf(to, 'input').boundingBox()));
  }

  async #drag(from, to) {
    const { mouse } = this.page;
    await from.hover();
    await mouse.down();
    await mouse.move(...to, { steps: 4 });
    await mouse.up();
  }
}

module.exports = { Canvas };
