// How MQ marks what is absent in a field of fixed length.

/** All zeros is MQ's way to say "no id". */
export function isBlankId(id: Buffer): boolean {
  return id.every((byte) => byte === 0);
}

/** MQ pads with blanks, and a NUL ends a text early. */
export function withoutPadding(text: string): string {
  const nul = text.indexOf('\0');
  return (nul < 0 ? text : text.slice(0, nul)).trimEnd();
}
