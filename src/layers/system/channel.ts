// Calls between a Pi and its child process, over Node's IPC channel. Values travel as JSON, except that bytes
// stay bytes, and functions and abort signals among the arguments keep working until the call returns.
import * as Predicate from "effect/Predicate";
import { messageOf } from "../../services/schemas/errors.ts";

export interface Endpoint {
  send(packet: Packet): void;
  onPacket(listener: (packet: Packet) => void): void;
  onClose(listener: () => void): void;
}

type Packet =
  | { readonly call: number; readonly target: string | number; readonly args: string }
  | { readonly reply: number; readonly value?: string; readonly error?: string }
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
const [FUNCTION, SIGNAL, BYTES] = ["\0function", "\0signal", "\0bytes"];

type Live = Handler | AbortSignal;

/** `refer` gives what travels in place of a function or a signal. */
const encode = (values: unknown[], refer: (live: Live) => unknown): string =>
  JSON.stringify(values, function (this: Record<string, unknown>, key, value) {
    // A Buffer has already been through its `toJSON` in `value`.
    const original = this[key];
    if (original instanceof Uint8Array) return { [BYTES]: Buffer.from(original).toString("base64") };
    return Predicate.isFunction(value) || value instanceof AbortSignal ? refer(value as Live) : value;
  });

const decode = (json: string, resolve: (reference: Record<string, unknown>) => unknown): unknown[] =>
  JSON.parse(json, (_key, value) => {
    if (!Predicate.isObject(value)) return value;
    if (typeof value[BYTES] === "string") return new Uint8Array(Buffer.from(value[BYTES], "base64"));
    return FUNCTION in value || SIGNAL in value ? resolve(value) : value;
  });

export function openChannel(endpoint: Endpoint, methods: Readonly<Record<string, Handler>>): Call {
  /** What the other side may use of ours, and the stand-ins for its signals, each by its handle. */
  const lent = new Map<unknown, Live>();
  const signals = new Map<unknown, AbortController>();
  const pending = new Map<number, PromiseWithResolvers<string | undefined>>();
  let count = 0;
  let closed = false;

  const call: Call = async <A>(target: string | number, ...args: unknown[]) => {
    if (closed) throw new Error("The other Pi is gone.");
    const id = ++count;
    const returned = new AbortController();
    const json = encode(args, (live) => {
      const handle = ++count;
      lent.set(handle, live);
      returned.signal.addEventListener("abort", () => lent.delete(handle));
      if (!(live instanceof AbortSignal)) return { [FUNCTION]: handle };
      live.addEventListener("abort", () => endpoint.send({ abort: handle }), { signal: returned.signal });
      return { [SIGNAL]: handle, aborted: live.aborted };
    });
    const reply = Promise.withResolvers<string | undefined>();
    pending.set(id, reply);
    endpoint.send({ call: id, target, args: json });
    try {
      const value = await reply.promise;
      // A reply may hand back what it was lent, as a hook does that returns the request with its signal.
      return (value && decode(value, (reference) => lent.get(reference[FUNCTION] ?? reference[SIGNAL]))[0]) as A;
    } finally {
      pending.delete(id);
      returned.abort();
    }
  };

  async function answer(id: number, target: string | number, json: string): Promise<void> {
    const references = new Map<Live, Record<string, unknown>>();
    const standIn = (reference: Record<string, unknown>): Live => {
      const remote = reference[FUNCTION];
      if (typeof remote === "number") return (...given: unknown[]) => call(remote, ...given).catch(() => undefined);
      const controller = new AbortController();
      if (reference.aborted) controller.abort();
      signals.set(reference[SIGNAL], controller);
      return controller.signal;
    };
    try {
      const args = decode(json, (reference) => {
        const live = standIn(reference);
        references.set(live, reference);
        return live;
      });
      const handler = typeof target === "number" ? lent.get(target) : methods[target];
      const value = Predicate.isFunction(handler) ? await (handler as Handler)(...args) : undefined;
      endpoint.send({
        reply: id,
        ...(value !== undefined && { value: encode([value], (live) => references.get(live)) }),
      });
    } catch (error) {
      endpoint.send({ reply: id, error: messageOf(error) });
    } finally {
      for (const reference of references.values()) signals.delete(reference[SIGNAL]);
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
