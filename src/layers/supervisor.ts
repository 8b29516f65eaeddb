import * as Cause from "effect/Cause";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberMap from "effect/FiberMap";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Dialogs } from "../services/dialogs.ts";
import { Ledger } from "../services/ledger.ts";
import { failure } from "../services/rules/outcome.ts";
import { type Child, type Observer, Runner } from "../services/runner.ts";
import { messageOf, refuse } from "../services/schemas/errors.ts";
import type { Plan } from "../services/schemas/plan.ts";
import { type Failure, isActive, type Outcome, type Subagent } from "../services/schemas/record.ts";
import { LIMITS } from "../services/schemas/request.ts";
import { Supervisor } from "../services/supervisor.ts";
import { Transcripts } from "../services/transcripts.ts";
import { Worktrees } from "../services/worktrees.ts";

const SHUTDOWN_GRACE = "2500 millis";
const CANCELLED = failure("cancelled", "cancelled", "It was cancelled.");
const SHUT_DOWN = failure("cancelled", "shutdown", "Its parent session ended or was reloaded.");
const ORPHANED = failure("orphaned", "crashed", "Pi stopped before its outcome was stored.");

interface Job {
  readonly record: Subagent;
  readonly plan: Plan;
  /** Set once, by the run's own end or by whoever stops it first. Setting it interrupts the run. */
  readonly verdict: Deferred.Deferred<Outcome>;
  /** Messages that were sent before the child was open. */
  readonly early: string[];
  child?: Child;
}

export const SupervisorLive = Layer.effect(
  Supervisor,
  Effect.gen(function* () {
    const ledger = yield* Ledger;
    const runner = yield* Runner;
    const transcripts = yield* Transcripts;
    const worktrees = yield* Worktrees;
    const dialogs = yield* Dialogs;
    const slots = yield* Semaphore.make(1);
    const fibers = yield* FiberMap.make<string, void, never>();
    const jobs = new Map<string, Job>();
    let closed = false;

    const start = Effect.fn("Supervisor.start")(function* (job: Job, observer: Observer) {
      const { record, plan } = job;
      if (plan.brief.checkout) yield* worktrees.open(record, plan.brief.checkout, observer.progress);
      yield* transcripts.create(plan);
      const child = yield* runner.open(plan, observer);
      job.child = child;
      if (job.early.length > 0) yield* child.steer(job.early.join("\n\n"));
      yield* child.prompt(plan.task);
      return child;
    });

    const run = Effect.fn("Supervisor.run")(
      function* (job: Job, observer: Observer, slotScope: Scope.Scope) {
        const { startupTimeoutMs, runTimeoutMs } = job.plan;
        yield* Scope.provide(slots.takeScoped(1), slotScope);
        yield* ledger.advance(job.record.id, "starting");
        const child = yield* Effect.timeoutOption(start(job, observer), startupTimeoutMs);
        if (Option.isNone(child)) {
          return failure("timed_out", "start_timeout", `It did not accept its task within ${startupTimeoutMs} ms.`);
        }
        yield* ledger.advance(job.record.id, "running");
        const outcome = yield* Effect.timeoutOption(child.value.outcome, runTimeoutMs || Number.POSITIVE_INFINITY);
        return Option.getOrElse(outcome, () =>
          failure("timed_out", "run_timeout", `It did not finish within ${runTimeoutMs} ms.`),
        );
      },
      Effect.catchCause((cause) => Effect.succeed(failure("failed", "crashed", messageOf(Cause.squash(cause))))),
    );

    /** Settles a child that is gone. Its file also has what it said and spent while it was being stopped. */
    const settleStopped = Effect.fnUntraced(function* (record: Subagent, outcome: Failure, lastSeen: string) {
      const stored = yield* Effect.option(transcripts.read(record));
      if (Option.isSome(stored)) yield* ledger.update(record.id, { usage: stored.value.usage });
      const partial = lastSeen || Option.getOrUndefined(stored)?.transcript.lastSaid;
      const kept = record.worktree !== null && (yield* worktrees.exists(record.worktree));
      if (!kept) yield* ledger.update(record.id, { worktree: null });
      yield* ledger.settle(record.id, partial ? { ...outcome, partial } : outcome);
    });

    const supervise = Effect.fn("Supervisor.supervise")(function* (job: Job) {
      const { id } = job.record;
      const transcript = yield* transcripts.follow(job.plan);
      const observer: Observer = {
        show: (event) => transcript.apply(event),
        progress: (progress) => ledger.update(id, progress),
        ask: (dialog) => dialogs.raise(id, dialog),
      };
      // The slot outlives the child's resources, so the next child starts only when this one is gone.
      const slotScope = yield* Effect.scope;
      yield* Effect.gen(function* () {
        yield* Effect.raceFirst(
          Deferred.await(job.verdict),
          Effect.flatMap(run(job, observer, slotScope), (outcome) => Deferred.succeed(job.verdict, outcome)),
        );
        const outcome = yield* Deferred.await(job.verdict);
        yield* ledger.advance(id, "settling");
        // An answer need not wait for teardown, unless that has a branch to add to the record.
        if (outcome.state === "completed" && !job.plan.brief.checkout) yield* ledger.settle(id, outcome);
      }).pipe(Effect.scoped, Effect.ignoreCause);
      const outcome = yield* Deferred.await(job.verdict);
      yield* outcome.state === "completed"
        ? ledger.settle(id, outcome)
        : settleStopped(job.record, outcome, transcript.lastSaid);
    }, Effect.scoped);

    const shutDown = Effect.gen(function* () {
      closed = true;
      // The queue goes first, or a slot that comes free would start a child.
      for (const job of [...jobs.values()].reverse()) yield* Deferred.succeed(job.verdict, SHUT_DOWN);
      yield* Effect.timeoutOption(FiberMap.awaitEmpty(fibers), SHUTDOWN_GRACE);
      for (const [id, job] of [...jobs]) yield* ledger.settle(id, yield* Deferred.await(job.verdict));
    });

    for (const record of (yield* ledger.all).filter(isActive)) yield* settleStopped(record, ORPHANED, "");
    yield* Effect.addFinalizer(() => Effect.interruptible(shutDown));

    return Supervisor.of({
      spawn: Effect.fn("Supervisor.spawn")(function* (plan) {
        if (closed) return yield* refuse("The session is ending.");
        if (jobs.size - plan.maxConcurrent >= LIMITS.queued) {
          return yield* refuse(
            `The queue is full: at most ${LIMITS.queued} subagents can wait. Wait for some, or cancel some.`,
          );
        }
        yield* slots.resize(plan.maxConcurrent);
        const record = yield* ledger.accept(plan.facts, plan.brief.checkout?.path ?? null);
        const job: Job = { record, plan, verdict: Deferred.makeUnsafe(), early: [] };
        jobs.set(record.id, job);
        yield* FiberMap.run(
          fibers,
          record.id,
          Effect.ensuring(
            supervise(job),
            Effect.sync(() => jobs.delete(record.id)),
          ),
        );
        return yield* ledger.get(record.id);
      }, Effect.uninterruptible),

      cancel: Effect.fn("Supervisor.cancel")(function* (id) {
        const job = jobs.get(id);
        const fiber = yield* FiberMap.get(fibers, id);
        const ending = yield* Effect.forkChild(ledger.awaitFinished(id), { startImmediately: true });
        const caused = job !== undefined && (yield* Deferred.succeed(job.verdict, CANCELLED));
        if (Option.isSome(fiber)) yield* Fiber.await(fiber.value);
        return { record: yield* Fiber.join(ending), caused };
      }),

      steer: (id, message) =>
        Effect.suspend(() => {
          const job = jobs.get(id);
          if (!job || Deferred.isDoneUnsafe(job.verdict)) return Effect.succeed(false);
          if (!job.child) job.early.push(message);
          return job.child?.steer(message) ?? Effect.succeed(true);
        }),

      awaitIdle: FiberMap.awaitEmpty(fibers),
    });
  }),
);
