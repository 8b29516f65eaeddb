import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Answer, Question } from "./schemas/question.ts";

/** The questions that guards and other extensions ask on behalf of children. */
export class Dialogs extends Context.Service<
  Dialogs,
  {
    /** Holds a child's question until the human turns to it. */
    raise(id: string, question: Question): Effect.Effect<Answer>;
    /** Puts the child's oldest open question to the human. */
    present(id: string): Effect.Effect<void>;
  }
>()("subagent-inbox/Dialogs") {}
