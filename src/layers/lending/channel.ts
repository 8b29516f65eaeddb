// Calls between a Pi and its child process, over Node's IPC channel. Arguments travel as JSON, except that functions
// and abort signals in them keep working until the call returns.
import * as Predicate from "effect/Predicate";
import { messageOf } from "../../services/schemas/errors.ts";

export interface Endpoint {
  send(packet: Packet): void;
  onPacket(listener: (packet: Packet) => void): void;
  onClose(listener: () => void): void;
}

export type Packet =
  | { readonly call: number; readonly target: string | number; readonly args: string }
  | { readonly reply: number; readonly value?: unknown; readonly error?: string }
  | { readonly abort: number };

type IpcProcess = Pick<NodeJS.EventEmitter, "on"> & { send?(packet: Packet, done: () => void): unknown };

/** Takes a child process, or `process` in one. A packet that cannot be sent is dropped, and the close reports that. */
export const endpointOf = (other: IpcProcess): Endpoint => ({
  send: (packet) => void other.send?.(packet, () => {}),
  onPacket: (listener) =>
    void other.on("message", (packet) => Predicate.isObject(packet) && listener(packet as Packet)),
  onClose: (listener) => void other.on("disconnect", listener),
});

// biome-ignore lint/suspicious/noExplicitAny: a handler takes whatever the other side's typed stub sends
type Handler = (...args: any[]) => unknown;
export type Call = <A>(target: string | number, ...args: unknown[]) => Promise<A>;

/** Keys that no JSON from a model or a tool has. */
const FUNCTION = "\0function";
const SIGNAL = "\0signal";

export function openChannel(endpoint: Endpoint, methods: Readonly<Record<string, Handler>>): Call {
  const lent = new Map<number, Handler>();
  const signals = new Map<number, AbortController>();
  const pending = new Map<number, PromiseWithResolvers<unknown>>();
  let count = 0;
  let closed = false;

  const call: Call = async <A>(target: string | number, ...args: unknown[]) => {
    if (closed) throw new Error("The other Pi is gone.");
    const id = ++count;
    const returned = new AbortController();
    const json = JSON.stringify(args, (_key, value) => {
      if (!Predicate.isFunction(value) && !(value instanceof AbortSignal)) return value;
      const handle = ++count;
      if (value instanceof AbortSignal) {
        value.addEventListener("abort", () => endpoint.send({ abort: handle }), { signal: returned.signal });
        return { [SIGNAL]: handle, aborted: value.aborted };
      }
      lent.set(handle, value as Handler);
      returned.signal.addEventListener("abort", () => lent.delete(handle));
      return { [FUNCTION]: handle };
    });
    const reply = Promise.withResolvers();
    pending.set(id, reply);
    endpoint.send({ call: id, target, args: json });
    try {
      return (await reply.promise) as A;
    } finally {
      pending.delete(id);
      returned.abort();
    }
  };

  async function answer(id: number, target: string | number, json: string): Promise<void> {
    const handles: number[] = [];
    try {
      const args: unknown[] = JSON.parse(json, (_key, value) => {
        if (!Predicate.isObject(value)) return value;
        const [remote, handle] = [value[FUNCTION], value[SIGNAL]];
        if (typeof remote === "number") return (...given: unknown[]) => call(remote, ...given).catch(() => undefined);
        if (typeof handle !== "number") return value;
        const controller = new AbortController();
        if (value.aborted) controller.abort();
        handles.push(handle);
        signals.set(handle, controller);
        return controller.signal;
      });
      const handler = typeof target === "number" ? lent.get(target) : methods[target];
      endpoint.send({ reply: id, value: await handler?.(...args) });
    } catch (error) {
      endpoint.send({ reply: id, error: messageOf(error) });
    } finally {
      for (const handle of handles) signals.delete(handle);
    }
  }

  endpoint.onPacket((packet) => {
    if ("call" in packet) void answer(packet.call, packet.target, packet.args);
    else if ("abort" in packet) signals.get(packet.abort)?.abort();
    else if (packet.error === undefined) pending.get(packet.reply)?.resolve(packet.value);
    else pending.get(packet.reply)?.reject(new Error(packet.error));
  });
  endpoint.onClose(() => {
    closed = true;
    for (const controller of signals.values()) controller.abort();
    for (const { reject } of pending.values()) reject(new Error("The other Pi is gone."));
  });
  return call;
}
