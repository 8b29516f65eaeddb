// One bad item must cost no other, but Pi refuses a whole call that does not match the declared schema. So a bad item
// gets past Pi's check inside an empty one, and is taken out again to be refused by itself.
import * as Effect from "effect/Effect";
import { field } from "../../services/rules/field.ts";
import { decodeCall, SpawnRequest } from "../../services/schemas/request.ts";

export const wrapIfInvalid = (item: unknown): Effect.Effect<unknown> =>
  Effect.orElseSucceed(decodeCall(SpawnRequest, item), () => ({ prompt: "", invalidItem: item ?? {} }));

export const unwrap = (item: unknown): unknown => field(item, "invalidItem") ?? item;
