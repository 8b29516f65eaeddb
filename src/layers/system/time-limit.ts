import { runInNewContext } from "node:vm";
import { field } from "../../services/rules/field.ts";

const LIMIT_MS = 500;

/** A pattern such as `^(\w+\s?)+$` can take years, on the thread that is also the user's Pi. Only `vm` can stop it. */
export function matchInTime<A>(match: () => A, onTimeout: () => A): A {
  try {
    return runInNewContext("match()", { match }, { timeout: LIMIT_MS });
  } catch (error) {
    if (field(error, "code") === "ERR_SCRIPT_EXECUTION_TIMEOUT") return onTimeout();
    throw error;
  }
}
