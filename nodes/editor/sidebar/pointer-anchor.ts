/**
 * Keeps the rule under the pointer where it is when something above it grows or shrinks. A browser's own scroll
 * anchoring keeps the topmost element instead, and does nothing where there is no room to scroll.
 */
export class PointerAnchor {
  #pointedAt: Element | undefined;
  readonly #scroller: HTMLElement;
  readonly #content: HTMLElement;

  /** `content` is the one child of `scroller`. */
  constructor(scroller: JQuery, content: JQuery) {
    this.#scroller = scroller[0] as HTMLElement;
    this.#content = content[0] as HTMLElement;
    scroller
      .on(
        'pointerover',
        ({ target }) => void (this.#pointedAt = target.closest('.amlen-mq-rule') ?? undefined),
      )
      .on('pointerleave', () => {
        this.#pointedAt = undefined;
        content.css({ paddingTop: '', minHeight: '' });
      });
  }

  during(change: () => void): void {
    const row = this.#pointedAt;
    const topOf = (): number | undefined => row?.getClientRects()[0]?.top;
    const before = topOf();
    change();
    const after = topOf();
    if (before === undefined || after === undefined || Math.abs(after - before) < 0.5) return;

    // Blank space makes the room to scroll, until the pointer leaves.
    const { style } = this.#content;
    const wanted = this.#scroller.scrollTop + after - before - (parseFloat(style.paddingTop) || 0);
    style.paddingTop = `${Math.max(0, -wanted)}px`;
    style.minHeight = wanted > 0 ? `calc(100% + ${Math.ceil(wanted)}px)` : '';
    this.#scroller.scrollTop = Math.max(0, wanted);
  }
}
