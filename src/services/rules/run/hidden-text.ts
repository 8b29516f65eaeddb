import * as Predicate from "effect/Predicate";
import { field } from "../field.ts";

const textsIn = (value: unknown): string[] =>
  Predicate.isObjectOrArray(value) ? Object.values(value).flatMap(textsIn) : [value].filter(Predicate.isString);

/**
 * Whether a hook that turned `before` into `after` kept any text from the model. To add text is not to hide any, and
 * neither is dropping the messages of a custom type that `isItsOwn`.
 */
export function takesTextOut(
  before: ReadonlyArray<unknown>,
  after: ReadonlyArray<unknown>,
  isItsOwn: (customType: string) => boolean,
): boolean {
  const given = textsIn(before.filter((part) => !textsIn(field(part, "customType")).some(isItsOwn)));
  const left = textsIn(after);
  const [wasThere, isThere] = [new Set(given), new Set(left)];
  const rewritten = left.filter((text) => !wasThere.has(text)).join("\0");
  // Each search goes on from the last, or a hook that tags every message would cost the square of their number.
  let at = 0;
  return given.some((text) => {
    if (!isThere.has(text)) at = rewritten.indexOf(text, at);
    return at < 0;
  });
}
