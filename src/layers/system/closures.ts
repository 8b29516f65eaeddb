// JavaScript cannot look into a closure, but V8's inspector can. A session inside the process opens no port.

import type { Runtime } from "node:inspector";

/** The variables that a function can see, from its innermost scope outwards and without the globals. */
export type ScopesOf = (target: unknown) => ReadonlyArray<Readonly<Record<string, unknown>>>;

const SLOT = "pi-subagent-inbox/closures";

export function withClosures<A>(use: (scopesOf: ScopesOf) => A): A {
  const session = new (process.getBuiltinModule("node:inspector").Session)();
  /** Values pass through here, because the inspector's own messages hold only JSON. */
  const slot: { value?: unknown } = {};
  const expression = `globalThis[Symbol.for("${SLOT}")]`;

  /** The inspector of this thread answers before `post` returns. */
  function post<R>(method: string, parameters: object): R {
    let answer: unknown;
    session.post(method, parameters, (_error, result) => {
      answer = result;
    });
    return answer as R;
  }

  const scopesOf: ScopesOf = (target) => {
    slot.value = target;
    const { result } = post<Runtime.EvaluateReturnType>("Runtime.evaluate", { expression: `${expression}.value` });
    const { objectId } = result;
    const found = post<Runtime.GetPropertiesReturnType>("Runtime.getProperties", { objectId, ownProperties: true });
    const scopes = found.internalProperties?.find(({ name }) => name === "[[Scopes]]")?.value?.objectId;
    const functionDeclaration = `function () { ${expression}.value = this }`;
    post("Runtime.callFunctionOn", { objectId: scopes, functionDeclaration });
    return Array.from(slot.value as ArrayLike<{ description: string; object: Record<string, unknown> }>)
      .filter(({ description }) => description !== "Global")
      .map(({ object }) => object);
  };

  session.connect();
  Reflect.set(globalThis, Symbol.for(SLOT), slot);
  try {
    return use(scopesOf);
  } finally {
    Reflect.deleteProperty(globalThis, Symbol.for(SLOT));
    session.disconnect();
  }
}
