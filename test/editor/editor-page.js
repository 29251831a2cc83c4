const assert = require('node:assert/strict');
const { chromium } = require('playwright-core');
const { findTool } = require('../support/tools');
const { until } = require('../support/wait');

/* global RED, $ -- the functions given to page.evaluate run in the editor */

const QUIET = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  // Without a GPU, Chromium would imitate one, which costs CPU.
  '--disable-gpu',
  '--disable-software-rasterizer',
];

/** Waits until what a locator finds has just that text, or matches that pattern. */
async function shows(locator, wanted) {
  let text;
  const matches = async () => {
    text = (await locator.allInnerTexts()).join('\n').replaceAll('\u00a0', ' ');
    return typeof wanted === 'string' ? text === wanted : wanted.test(text);
  };
  await until(matches, () => `${wanted}, not ${JSON.stringify(text)}`);
}

/** Node-RED's editor in a real browser, worked as a user would. */
class EditorPage {
  /** What the page has logged as a warning or an error, or thrown. */
  complaints = [];

  static async launch(url) {
    const browser = await chromium.launch({ executablePath: findTool('chromium'), args: QUIET });
    return new EditorPage(browser, await browser.newPage({ viewport: { width: 1400, height: 1000 } }), url);
  }

  constructor(browser, page, url) {
    Object.assign(this, { browser, page, url });
    page.on('pageerror', (error) => this.complaints.push(error.stack));
    page.on('console', (message) => {
      // The editor reports a throwing dialog or label with console.log.
      const isComplaint = /warning|error/.test(message.type()) || /error|^onedit/i.test(message.text());
      if (isComplaint) this.complaints.push(`${message.text()} ${message.location().url}`);
    });
    page.on('dialog', (dialog) => dialog.accept());
  }

  async load() {
    await this.page.goto(this.url);
    await this.page.locator('.red-ui-flow-node-group').first().waitFor();
    await this.page.locator('#red-ui-loading-progress').waitFor({ state: 'hidden' });
    await this.page.addStyleTag({ content: '* { transition: none !important }' });
    await this.page.evaluate(() => void ($.fx.off = true));
  }

  /** Loads the editor, as the user of `token` if there is one, and shows the bridge's tab. */
  async loadSidebar(url, token) {
    this.url = token ? `${url}/?access_token=${token}` : url;
    await this.load();
    await this.act('amlen-mq:show-bridge-tab');
  }

  /** Opens the row of a rule in the sidebar. */
  openRow(id) {
    return this.page.locator(`.amlen-mq-sidebar [data-id="${id}"] > [aria-expanded="false"]`).click();
  }

  async open(id) {
    await this.page.evaluate((id) => {
      const node = RED.nodes.node(id);
      if (node._def.category === 'config') RED.editor.editConfig('', node.type, id);
      else RED.editor.edit(node);
    }, id);
    // Node-RED moves the focus as its last step, which would send earlier keys astray.
    await this.page.waitForFunction(() => $('.red-ui-tray-body :focus').length > 0);
  }

  done() {
    return this.#leave('ok');
  }

  /** Closes a dialog that is still open, and fails if the page has complained. */
  async endTest() {
    if ((await this.page.locator('.amlen-mq-form').count()) > 0) await this.cancel();
    assert.deepEqual(this.complaints.splice(0), []);
  }

  cancel() {
    return this.#leave('cancel');
  }

  async #leave(button) {
    await this.page.evaluate(() => {
      globalThis.editorClosed = new Promise((resolve) => RED.events.on('editor:close', resolve));
    });
    await this.page.locator(`#node-dialog-${button}, #node-config-dialog-${button}`).dispatchEvent('click');
    await this.page.evaluate(() => globalThis.editorClosed);
  }

  field(name) {
    return this.page.locator(`#node-input-${name}, #node-config-input-${name}`);
  }

  part(name) {
    return this.page.locator(`.amlen-mq-form [data-part="${name}"]`);
  }

  /** The texts shown for a field, or for the whole dialog. */
  problems(severity, field) {
    const ofField = field ? `[data-field="${field}"]` : '';
    return this.page.locator(`.amlen-mq-form .amlen-mq-${severity}${ofField}`).allTextContents();
  }

  /** Shows a tab of the dialog, or unfolds its Advanced section. */
  show(section) {
    return this.page.locator('.amlen-mq-tabs a, .amlen-mq-form summary').getByText(section).click();
  }

  /** The labels and tabs of the open dialog, on all its tabs, whose text is cut off or touches the input. */
  crampedLabels() {
    return this.page
      .locator('.amlen-mq-form')
      .last()
      .evaluate((form) => {
        const hidden = [...form.querySelectorAll('[data-tab], .form-row')].filter(
          ({ style }) => style.display === 'none',
        );
        for (const { style } of hidden) style.display = '';
        const labels = form.querySelectorAll(
          '.form-row > label:first-child:not(.amlen-mq-check), .red-ui-tab-label',
        );
        const cramped = [...labels].filter((label) => {
          const text = form.ownerDocument.createRange();
          text.selectNodeContents(label);
          const [inner, outer] = [text, label].map((each) => each.getBoundingClientRect());
          return (
            inner.width > 0 && inner.right > outer.right - 1 && label.nextElementSibling?.tagName !== 'DIV'
          );
        });
        for (const { style } of hidden) style.display = 'none';
        return cramped.map(({ textContent }) => textContent.trim());
      });
  }

  unlock() {
    return this.page.getByRole('button', { name: 'Disable to edit' }).click();
  }

  /** The node as a deploy would save it. */
  saved(id) {
    return this.page.evaluate(
      (id) => JSON.parse(JSON.stringify(RED.nodes.createCompleteNodeSet().find((node) => node.id === id))),
      id,
    );
  }

  /** What marks the node as invalid on the canvas, each on one line. */
  async errors(id) {
    // Timers fire in order, so this one follows that of the review of the whole canvas.
    await this.page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 50)));
    const errors = await this.page.evaluate((id) => RED.nodes.node(id).validationErrors, id);
    return errors.map((error) => error.replaceAll('\n', ' '));
  }

  isDirty() {
    return this.page.evaluate(() => RED.nodes.dirty());
  }

  act(action) {
    return this.page.evaluate((action) => RED.actions.invoke(action), action);
  }

  async delete(id) {
    await this.page.evaluate((id) => RED.view.select({ nodes: [RED.nodes.node(id)] }), id);
    await this.act('core:delete-selection');
  }

  /** Deploys, even with invalid nodes. */
  async deploy() {
    await this.page.evaluate(
      () =>
        new Promise((resolve) => {
          RED.events.on('deploy', resolve);
          RED.actions.invoke('core:deploy-flows', true);
        }),
    );
    // Node-RED shades the canvas for a moment longer.
    await this.page.locator('.red-ui-deploy-button-spinner').waitFor({ state: 'hidden' });
  }

  close() {
    return this.browser.close();
  }
}

module.exports = { EditorPage, shows };
