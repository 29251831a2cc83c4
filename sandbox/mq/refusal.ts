/** Fails the verb that is running with this reason code. */
export class Refusal extends Error {
  override readonly name = 'Refusal';

  constructor(readonly mqrc: number) {
    super(`reason ${mqrc}`);
  }
}

export function refuseIf(condition: boolean, mqrc: number): void {
  if (condition) throw new Refusal(mqrc);
}

export function orRefuse<Value>(value: Value | undefined, mqrc: number): Value {
  if (value === undefined) throw new Refusal(mqrc);
  return value;
}
