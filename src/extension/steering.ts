import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";

/** Completes as soon as a steering message is waiting for the agent. */
export type Steered = (ctx: ExtensionContext) => Effect.Effect<void>;

export function watchSteering(pi: ExtensionAPI): Steered {
  const latch = Latch.makeUnsafe(false);
  let waiting = 0;
  const count = (messages: number): void => {
    waiting = Math.max(0, messages);
    if (waiting > 0) latch.openUnsafe();
    else latch.closeUnsafe();
  };
  pi.on("input", ({ source, streamingBehavior }) => {
    if (source !== "extension" && streamingBehavior === "steer") count(waiting + 1);
  });
  pi.on("message_start", ({ message }) => {
    if (message.role === "user") count(waiting - 1);
  });
  return (ctx) =>
    Effect.suspend(() => {
      // No event says that the human took a queued message back.
      if (!ctx.hasPendingMessages()) count(0);
      return latch.await;
    });
}
