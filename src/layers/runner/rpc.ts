import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import type * as ChildProcess from "effect/process/ChildProcess";
import { ChildProcessSpawner } from "effect/process/ChildProcessSpawner";
import * as Queue from "effect/Queue";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { type Answer, Dialog } from "../../services/dialogs.ts";
import { ChildError } from "../../services/schemas/errors.ts";
import type { PiEvent } from "./driver.ts";

const NOISE_CHARS = 1000;
const LONGEST_LINE = 128 * 1024 * 1024;
/** After an exit the pipes are read for this long. A command that the child left behind may hold them open. */
const LAST_OUTPUT = "200 millis";

/**
 * While Pi starts or switches sessions it keeps locking its model store. Killed then, it can leave the lock
 * behind, and no Pi on the machine starts for 30 seconds. So it is given this long to finish first.
 */
const FINISH_STARTING = "900 millis";

const Response = Schema.Struct({
  type: Schema.Literal("response"),
  id: Schema.String,
  success: Schema.Boolean,
  data: Schema.optional(Schema.Unknown),
  error: Schema.optional(Schema.String),
});
const isResponse = Schema.is(Response);
const isDialog = Schema.is(
  Schema.Struct({ type: Schema.Literal("extension_ui_request"), id: Schema.String, ...Dialog.fields }),
);
/** The object that each event we look into must carry. Beyond that its shape is trusted: the child is our own build. */
const PAYLOADS: ReadonlyMap<string, string> = new Map([
  ["message_end", "message"],
  ["message_update", "assistantMessageEvent"],
  ["tool_execution_update", "partialResult"],
  ["entry_appended", "entry"],
]);

function isEvent(record: unknown): record is PiEvent {
  if (!Predicate.isObject(record) || typeof record.type !== "string") return false;
  const payload = PAYLOADS.get(record.type);
  return !payload || Predicate.isObject(record[payload]);
}

const parseJson = Option.liftThrowable((line: string): unknown => JSON.parse(line));

const responseTo = (answer: Answer): object =>
  answer === undefined ? { cancelled: true } : typeof answer === "boolean" ? { confirmed: answer } : { value: answer };

/** A Pi in RPC mode. */
export interface Connection {
  readonly events: Queue.Dequeue<PiEvent, ChildError>;
  request(command: { readonly type: string; readonly [key: string]: unknown }): Effect.Effect<unknown, ChildError>;
  /** Completes when it has started and has answered every request, or has died. */
  readonly started: Effect.Effect<void>;
  /** Answers the dialogs of its extensions. Until it is set, they are declined. */
  ask: (dialog: Dialog) => Effect.Effect<Answer>;
}

export const connect = Effect.fn("Rpc.connect")(function* (
  command: ChildProcess.Command,
): Effect.fn.Return<Connection, ChildError, ChildProcessSpawner | Scope.Scope> {
  const spawner = yield* ChildProcessSpawner;
  const scope = yield* Effect.scope;
  const handle = yield* spawner
    .spawn(command)
    .pipe(Effect.mapError(({ message }) => new ChildError({ message: `Pi could not be started: ${message}` })));
  const outbox = yield* Queue.unbounded<string>();
  const events = yield* Queue.unbounded<PiEvent, ChildError>();
  const death = yield* Deferred.make<never, ChildError>();
  const waiting = new Map<string, Deferred.Deferred<typeof Response.Type>>();
  let requests = 0;
  let partLine = "";
  /** The end of stderr, and of whatever on stdout was no record. It explains a death. */
  let noise = "";

  const send = (record: object): Effect.Effect<unknown> => Queue.offer(outbox, `${JSON.stringify(record)}\n`);
  const hear = (text: string): void => {
    noise = (noise + text.slice(-NOISE_CHARS)).slice(-NOISE_CHARS);
  };
  const die = (how: string): Effect.Effect<unknown> => {
    const error = new ChildError({
      message: `Its Pi process ${how}.${noise.trim() && ` Last output: ${noise.trim()}`}`,
    });
    return Effect.andThen(Deferred.fail(death, error), Queue.fail(events, error));
  };

  const connection: Connection = {
    events,
    started: Effect.suspend(() =>
      requests === 0
        ? connection.request({ type: "get_state" })
        : Effect.raceFirst(Effect.forEach([...waiting.values()], Deferred.await), Deferred.await(death)),
    ).pipe(Effect.ignore),
    ask: () => Effect.undefined,
    request: Effect.fnUntraced(function* (request) {
      const id = String(++requests);
      const reply = yield* Deferred.make<typeof Response.Type>();
      waiting.set(id, reply);
      yield* send({ ...request, id });
      const { success, data, error } = yield* Effect.raceFirst(Deferred.await(reply), Deferred.await(death));
      waiting.delete(id);
      return success ? data : yield* new ChildError({ message: error ?? `Pi refused "${request.type}".` });
    }),
  };

  function receive(line: string): Effect.Effect<unknown> {
    const record = Option.getOrUndefined(parseJson(line));
    if (isResponse(record)) {
      const reply = waiting.get(record.id);
      return reply ? Deferred.succeed(reply, record) : Effect.void;
    }
    if (isDialog(record)) {
      const answered = Effect.flatMap(connection.ask(record), (answer) =>
        send({ type: "extension_ui_response", id: record.id, ...responseTo(answer) }),
      );
      return Effect.forkIn(answered, scope);
    }
    return isEvent(record) ? Queue.offer(events, record) : Effect.sync(() => hear(`${line}\n`));
  }

  // Records end at LF only: U+2028 occurs inside them.
  function readChunk(chunk: string): Effect.Effect<unknown> {
    const lines = chunk.split("\n");
    lines[0] = partLine + lines[0];
    partLine = lines.pop() ?? "";
    if (partLine.length <= LONGEST_LINE) return Effect.forEach(lines, receive, { discard: true });
    partLine = "";
    return die("wrote a line of over 128 MB");
  }

  yield* Stream.fromQueue(outbox).pipe(Stream.encodeText, Stream.run(handle.stdin), Effect.ignore, Effect.forkScoped);
  const reading = yield* Effect.all(
    [
      Stream.runForEach(Stream.decodeText(handle.stdout), readChunk),
      Stream.runForEach(Stream.decodeText(handle.stderr), (text) => Effect.sync(() => hear(text))),
    ],
    { concurrency: "unbounded" },
  ).pipe(Effect.ignore, Effect.forkScoped);
  yield* Effect.gen(function* () {
    const how = yield* Effect.match(handle.exitStatus, {
      onSuccess: (status) =>
        status._tag === "Exited" ? `exited with code ${status.code}` : `was killed by ${status.signal}`,
      onFailure: ({ message }) => `was lost (${message})`,
    });
    yield* Effect.timeoutOption(Fiber.await(reading), LAST_OUTPUT);
    hear(partLine);
    yield* die(how);
  }).pipe(Effect.forkScoped);

  yield* Effect.addFinalizer(() => Effect.interruptible(Effect.timeoutOption(connection.started, FINISH_STARTING)));
  return connection;
});
