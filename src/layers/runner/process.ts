import * as Effect from "effect/Effect";
import * as ChildProcess from "effect/process/ChildProcess";
import { ChildProcessSpawner } from "effect/process/ChildProcessSpawner";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { fullName } from "../../services/rules/models.ts";
import { Runner } from "../../services/runner.ts";
import { ChildError } from "../../services/schemas/errors.ts";
import { workingFolder } from "../../services/schemas/plan.ts";
import { Pi } from "../pi.ts";
import { trackProcesses } from "../processes/tracker.ts";
import { childArguments, NO_PARENT_VARIABLES } from "./command-line.ts";
import { drive, type Link, requireReady } from "./driver.ts";
import { type Connection, connect } from "./rpc.ts";
import { makeSparePool } from "./spare.ts";

const FORCE_KILL_AFTER = "1500 millis";

const State = Schema.Struct({ model: Schema.Struct({ provider: Schema.String, id: Schema.String }) });
const Commands = Schema.Struct({ commands: Schema.Array(Schema.Struct({ name: Schema.String })) });
const Accepted = Schema.Struct({ disposition: Schema.String });
const Queued = Schema.Struct({ steering: Schema.Array(Schema.String) });

const query = <A>(
  pi: Connection,
  schema: Schema.Decoder<A>,
  command: Parameters<Connection["request"]>[0],
): Effect.Effect<A, ChildError> =>
  pi.request(command).pipe(
    Effect.flatMap(Schema.decodeUnknownEffect(schema)),
    Effect.catchTag(
      "SchemaError",
      () => new ChildError({ message: `Its Pi gave an unexpected answer to "${command.type}".` }),
    ),
  );

/** Pi only warns of a wrong model, and goes on without an extension that failed. Neither may run a task. */
const verify = Effect.fnUntraced(function* (pi: Connection, model: string) {
  const running = fullName((yield* query(pi, State, { type: "get_state" })).model);
  if (running !== model) return yield* new ChildError({ message: `Its Pi chose ${running} instead of ${model}.` });
  const { commands } = yield* query(pi, Commands, { type: "get_commands" });
  yield* requireReady(commands);
});

const linkTo = (pi: Connection): Link => ({
  events: pi.events,
  prompt: (message) => Effect.map(query(pi, Accepted, { type: "prompt", message }), ({ disposition }) => disposition),
  steer: (message) => pi.request({ type: "steer", message }),
  takeQueued: Effect.map(query(pi, Queued, { type: "clear_queue" }), ({ steering }) => steering),
});

export const makeProcessRunner: Effect.Effect<Runner["Service"], never, Pi | ChildProcessSpawner | Scope.Scope> =
  Effect.gen(function* () {
    const { entry } = yield* Pi;
    const spawner = yield* ChildProcessSpawner;
    const spares = yield* makeSparePool<Connection, ChildError>();

    // The child's stdin stays open for as long as it should live: at EOF it ends, even if we were killed.
    const boot = Effect.fnUntraced(
      function* (cwd: string, args: ReadonlyArray<string>) {
        const tracker = yield* trackProcesses;
        const env = { ...process.env, ...NO_PARENT_VARIABLES, ...tracker.env() };
        const options = { cwd, env, forceKillAfter: FORCE_KILL_AFTER, windowsHide: true } as const;
        return yield* connect(ChildProcess.make(process.execPath, args, options));
      },
      Effect.provideService(ChildProcessSpawner, spawner),
    );

    return Runner.of({
      open: Effect.fn("ProcessRunner.open")(function* (plan, observer) {
        const cwd = workingFolder(plan);
        const args = childArguments(plan, entry);
        const sessionPath = plan.facts.childSession;
        const key = JSON.stringify([cwd, args, process.env]);
        // Switching sessions makes Pi read its settings, credentials and context files again, so a spare is never stale.
        const spare = yield* spares.take(key);
        const switched = spare && (yield* Effect.isSuccess(spare.request({ type: "switch_session", sessionPath })));
        const pi = switched ? spare : yield* boot(cwd, [...args, "--session", sessionPath]);
        pi.ask = observer.ask;
        yield* verify(pi, plan.facts.model);
        // Other extensions start servers when they load, and a worktree's folder is never used again.
        if (plan.brief.extensions.length === 0 && !plan.brief.checkout)
          yield* spares.prepare(key, boot(cwd, [...args, "--no-session"]));
        return drive(linkTo(pi), plan, observer);
      }),
    });
  });
