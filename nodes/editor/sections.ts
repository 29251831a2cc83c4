/** Turns the form's `data-tab="Label"` elements into tabs, in the list marked `amlen-mq-tabs`. */
export function createTabs(root: JQuery): void {
  const panes = root.find('[data-tab]').toArray();
  if (panes.length === 0) return;
  const idOf = (index: number): string => `amlen-mq-tab-${index}`;
  const tabs = RED.tabs.create({
    element: root.find('.amlen-mq-tabs'),
    onchange: ({ id }) => panes.forEach((pane, index) => $(pane).toggle(idOf(index) === id)),
  });
  panes.forEach((pane, index) => tabs.addTab({ id: idOf(index), label: pane.dataset.tab ?? '' }));
  // The tabs have no width until Node-RED has laid the dialog out.
  setTimeout(() => tabs.resize());
}

/** No problem stays out of sight: its tab is marked, and its folded section opens. */
export function revealProblems(root: JQuery): void {
  root.find('details').has('.amlen-mq-problem').prop('open', true);
  const tabs = root.find('.amlen-mq-tabs > li');
  root.find('[data-tab]').each((index, pane) => {
    const has = (severity: string): boolean => $(pane).find(`.amlen-mq-${severity}`).length > 0;
    tabs.eq(index).attr('data-problem', ['error', 'warning'].find(has) ?? null);
  });
}
