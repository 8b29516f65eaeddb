// JavaScript cannot look into a closure or a private field, but V8's inspector can. A session inside the process opens
// no port.

import type { Runtime } from "node:inspector";

export interface Inspector {
  /** The variables that a function can see, from its innermost scope outwards and without the globals. */
  scopesOf(target: unknown): ReadonlyArray<Readonly<Record<string, unknown>>>;
  privateFieldsOf(target: object): ReadonlyArray<unknown>;
}

type Property = Pick<Runtime.PropertyDescriptor, "name" | "value">;
type Properties = Partial<Record<"internalProperties" | "privateProperties", Property[]>>;

const SLOT = "pi-subagent-inbox/closures";

export function withInspector<A>(use: (inspector: Inspector) => A): A {
  const session = new (process.getBuiltinModule("node:inspector").Session)();
  /** Values pass through here, because the inspector's own messages hold only JSON. */
  const slot: { value?: unknown } = {};
  const expression = `globalThis[Symbol.for("${SLOT}")].value`;

  /** The inspector of this thread answers before `post` returns. */
  function post<R>(method: string, parameters: object): R {
    let answer: unknown;
    session.post(method, parameters, (_error, result) => {
      answer = result;
    });
    return answer as R;
  }

  function propertiesOf(target: unknown): Properties {
    slot.value = target;
    const { objectId } = post<Runtime.EvaluateReturnType>("Runtime.evaluate", { expression }).result;
    return post("Runtime.getProperties", { objectId, ownProperties: true });
  }

  function contentOf({ value }: Property): unknown {
    if (!value?.objectId) return value?.value;
    post("Runtime.callFunctionOn", {
      objectId: value.objectId,
      functionDeclaration: `function () { ${expression} = this }`,
    });
    return slot.value;
  }

  const inspector: Inspector = {
    scopesOf(target) {
      const scopes = propertiesOf(target).internalProperties?.find(({ name }) => name === "[[Scopes]]");
      if (!scopes) return [];
      return Array.from(contentOf(scopes) as ArrayLike<{ description: string; object: Record<string, unknown> }>)
        .filter(({ description }) => description !== "Global")
        .map(({ object }) => object);
    },
    privateFieldsOf: (target) => propertiesOf(target).privateProperties?.map(contentOf) ?? [],
  };

  session.connect();
  Reflect.set(globalThis, Symbol.for(SLOT), slot);
  try {
    return use(inspector);
  } finally {
    Reflect.deleteProperty(globalThis, Symbol.for(SLOT));
    session.disconnect();
  }
}
