/** A message in a flow holds something that cannot be sent. */
export class ContentError extends Error {
  constructor(
    readonly reason: string,
    readonly cure: string,
  ) {
    super(`${reason}. ${cure}`);
  }
}
