import * as Cause from "effect/Cause";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as FiberHandle from "effect/FiberHandle";
import * as FiberMap from "effect/FiberMap";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Ledger } from "../../services/ledger.ts";
import { sharesWork, workKey } from "../../services/rules/delivery/sharing.ts";
import { failure } from "../../services/rules/run/outcome.ts";
import { type Child, type Observer, Runner } from "../../services/runner.ts";
import { type ChildError, messageOf, type Refusal, refuse, type Stage } from "../../services/schemas/errors.ts";
import type { Plan } from "../../services/schemas/plan.ts";
import { isActive, type Outcome, type Subagent } from "../../services/schemas/record.ts";
import { LIMITS } from "../../services/schemas/request.ts";
import type { Transcript } from "../../services/schemas/transcript.ts";
import { Supervisor } from "../../services/supervisor.ts";
import { Dialogs } from "../../services/support/dialogs.ts";
import { Transcripts } from "../../services/support/transcripts.ts";
import type { Ready } from "../../services/support/worktrees.ts";
import { Worktrees } from "../../services/support/worktrees.ts";
import { logged } from "../system/fault-log.ts";
import { makeEndings } from "./endings.ts";
import { clashes, mustWaitFor, prepareFolder } from "./folders.ts";
import { restoreSession } from "./restore.ts";

const SHUTDOWN_GRACE = "2500 millis";
const SHUT_DOWN = failure("cancelled", "shutdown", "Its parent session ended.");

const ourFault = (message: string): Outcome => ({
  ...failure("failed", "crashed", `A fault in pi-subagent-inbox, whose log /subagent-diagnostics names: ${message}`),
  stage: "internal",
});

interface Job {
  readonly record: Subagent;
  readonly plan: Plan;
  /** The children that must be gone before it starts. */
  readonly after: ReadonlyArray<string>;
  /** Set once, by the run's own end or by whoever stops it first. Setting it interrupts the run. */
  readonly verdict: Deferred.Deferred<Outcome>;
  /** Messages that were sent before the child was open. */
  readonly earlyMessages: string[];
  stage: "queue" | Stage;
  child?: Child;
  transcript?: Transcript;
}

export const SupervisorLive = Layer.effect(
  Supervisor,
  Effect.gen(function* () {
    const ledger = yield* Ledger;
    const runner = yield* Runner;
    const transcripts = yield* Transcripts;
    const worktrees = yield* Worktrees;
    const dialogs = yield* Dialogs;
    const endings = yield* makeEndings;
    const slots = yield* Semaphore.make(1);
    const fibers = yield* FiberMap.make<string, unknown, never>();
    /** A new search replaces the one that is going on, whose findings would be out of date. */
    const conflictSearch = yield* FiberHandle.make<void, never>();
    const jobs = new Map<string, Job>();
    /** Checking a plan and accepting it are one step. */
    const accepting = yield* Semaphore.make(1);
    /** The worktrees that are being applied or discarded. */
    const held = new Set<string>();
    let closed = false;

    const start = Effect.fnUntraced(function* (job: Job, task: string, observer: Observer, ready: Partial<Ready>) {
      const child = yield* runner.open(job.plan, job.record.childSession, observer, ready.redirect);
      job.child = child;
      if (job.earlyMessages.length > 0) yield* child.steer(job.earlyMessages.join("\n\n"));
      yield* child.prompt(task);
      return child;
    });

    const run = Effect.fnUntraced(function* (job: Job, observer: Observer, slotScope: Scope.Scope) {
      const { task, startupTimeoutMs, runTimeoutMs } = job.plan;
      const ended = yield* Effect.forEach(job.after, (other) =>
        Effect.andThen(
          ledger.update(job.record.id, { lastEvent: `waiting for ${other}` }),
          Effect.orElseSucceed(awaitGone(other), () => undefined),
        ),
      );
      if (ended.length > 0) yield* ledger.update(job.record.id, { lastEvent: job.record.lastEvent });
      yield* Scope.provide(slots.takeScoped(1), slotScope);
      yield* ledger.advance(job.record.id, "starting");
      job.stage = "worktree";
      const target = ended.find((other) => other?.id === job.record.on);
      const ready = yield* prepareFolder(job.record.id, job.plan, target).pipe(
        Effect.provideService(Ledger, ledger),
        Effect.provideService(Worktrees, worktrees),
      );
      job.stage = "start";
      const paragraphs = task.split("\n\n");
      // A fork's task opens with its role, which stays first.
      paragraphs.splice(job.plan.facts.context === "fork" ? 1 : 0, 0, ...(ready.notes ?? []));
      const child = yield* Effect.timeoutOption(start(job, paragraphs.join("\n\n"), observer, ready), startupTimeoutMs);
      if (Option.isNone(child))
        return failure("timed_out", "start_timeout", `It did not accept its task within ${startupTimeoutMs} ms.`);
      job.stage = "run";
      yield* ledger.advance(job.record.id, "running");
      const outcome = yield* Effect.timeoutOption(child.value.outcome, runTimeoutMs || Number.POSITIVE_INFINITY);
      return Option.getOrElse(outcome, () =>
        failure("timed_out", "run_timeout", `It did not finish within ${runTimeoutMs} ms.`),
      );
    });

    const crashed = Effect.fnUntraced(function* (
      { record, stage }: Job,
      cause: Cause.Cause<ChildError | Refusal>,
    ): Effect.fn.Return<Outcome> {
      yield* Effect.logError(`${record.id}: ${stage}`, cause);
      const message = messageOf(Cause.squash(cause));
      return Cause.hasFails(cause) && stage !== "queue"
        ? { ...failure("failed", "crashed", message), stage }
        : ourFault(message);
    });

    const settle = ({ record, verdict, transcript }: Job): Effect.Effect<void> =>
      Effect.flatMap(Deferred.await(verdict), (outcome) => endings.settle(record, outcome, transcript?.lastSaid));

    const supervise = Effect.fnUntraced(function* (job: Job) {
      const { id } = job.record;
      const transcript = yield* transcripts.follow(job.record, job.plan);
      job.transcript = transcript;
      const observer: Observer = {
        show: (event) => transcript.apply(event),
        progress: (progress) => ledger.update(id, progress),
        ask: (question) => dialogs.raise(id, question),
      };
      // The slot outlives the child's resources, so the next child starts only when this one is gone.
      const slotScope = yield* Effect.scope;
      const resources = yield* Scope.make();
      const release = Scope.close(resources, Exit.void);
      const ending = Scope.provide(run(job, observer, slotScope), resources).pipe(
        Effect.catchCause((cause) => crashed(job, cause)),
        Effect.flatMap((outcome) => Deferred.succeed(job.verdict, outcome)),
      );
      yield* Effect.raceFirst(Deferred.await(job.verdict), ending).pipe(Effect.onInterrupt(() => release));
      yield* ledger.advance(id, "settling");
      const outcome = yield* Deferred.await(job.verdict);
      // One that was put on another's work has none to save unless it got to write there.
      const { work, joins, canWrite } = job.plan;
      const hasWork = work !== null && (!joins || (canWrite && job.stage !== "queue"));
      if (hasWork && outcome.state === "completed") yield* ledger.storeOutcome(id, outcome);
      const tearDown = Effect.andThen(
        logged(`${id}: stopping it`, Effect.uninterruptible(release)),
        hasWork ? endings.saveWork(id) : Effect.void,
      );
      // An answer need not wait for the teardown, unless that has a branch to add to the record.
      const settlesFirst = outcome.state === "completed" && !hasWork;
      yield* Effect.all(settlesFirst ? [settle(job), tearDown] : [tearDown, settle(job)]);
    }, Effect.scoped);

    /** Not even a defect in supervising a child may leave its record active for ever. */
    const superviseToTheEnd = Effect.fnUntraced(function* (job: Job) {
      const { id } = job.record;
      if (yield* logged(`${id}: supervising`, supervise(job))) return;
      yield* Deferred.succeed(job.verdict, ourFault("it could not be supervised."));
      yield* ledger.settle(id, yield* Deferred.await(job.verdict));
    });

    const shutDown = Effect.gen(function* () {
      closed = true;
      // The queue goes first, or a slot that comes free would start a child.
      for (const job of [...jobs.values()].reverse()) yield* Deferred.succeed(job.verdict, SHUT_DOWN);
      yield* Effect.timeoutOption(FiberMap.awaitEmpty(fibers), SHUTDOWN_GRACE);
      // A teardown that hangs must not cost a child its outcome.
      yield* Effect.forEach([...jobs.values()], settle);
    });

    /** The job of a record, or nothing if it has ended. */
    const jobOf = Effect.fnUntraced(function* (id: string): Effect.fn.Return<Job | undefined, Refusal> {
      const job = jobs.get(id);
      if (job || !isActive(yield* ledger.get(id))) return job;
      return yield* refuse(`${id} runs in another Pi that has this session open. Use that one.`);
    });

    const awaitGone = Effect.fnUntraced(function* (id: string) {
      const fiber = yield* FiberMap.get(fibers, id);
      const ended = yield* ledger.awaitFinished(id);
      if (Option.isSome(fiber)) yield* Fiber.await(fiber.value);
      // Its work may have moved since it ended, or the record may have been cleared.
      const latest = yield* Effect.orElseSucceed(ledger.get(id), () => ended);
      return isActive(latest) ? ended : latest;
    });

    const requireFree = Effect.fnUntraced(function* (record: Subagent): Effect.fn.Return<void, Refusal> {
      const busy = (yield* ledger.all).find((other) => isActive(other) && sharesWork(other, record));
      if (busy) return yield* refuse(`${busy.id} is working on the same change. Wait for it, or cancel it.`);
      if (held.has(workKey(record)))
        return yield* refuse(`The work of ${record.id} is being applied or discarded already.`);
    });

    yield* logged("restoring the session", restoreSession(endings, fibers));
    yield* Effect.addFinalizer(() => Effect.interruptible(shutDown));

    return Supervisor.of({
      spawn: Effect.fn("Supervisor.spawn")(
        function* (plan) {
          if (closed) return yield* refuse("The session is ending.");
          if (jobs.size - plan.maxConcurrent >= LIMITS.queued)
            return yield* refuse(
              `The queue is full: at most ${LIMITS.queued} subagents can wait. Wait for some, or cancel some.`,
            );
          const rival = [...jobs.values()].find((job) => clashes(job.plan, plan));
          if (rival)
            return yield* refuse(
              rival.plan.facts.continues === plan.facts.continues
                ? `${plan.facts.continues} has already gone on as ${rival.record.id}.`
                : `${rival.record.id} is writing in the same folder. Wait for it, or cancel it.`,
            );
          if (plan.work && held.has(plan.work.path))
            return yield* refuse("Its work is being applied or discarded. Try again.");
          yield* slots.resize(plan.maxConcurrent);
          const { id, path } = yield* transcripts.create(plan, yield* ledger.nextNumber);
          const { facts, canWrite } = plan;
          const shared = plan.joins && (yield* ledger.all).find((other) => sharesWork(other, plan));
          const work = shared ? shared.work : plan.work;
          const inFolder = [...jobs.values()].filter((job) => mustWaitFor(job.plan, plan));
          const after = [...(facts.on ? [facts.on] : []), ...inFolder.map((job) => job.record.id)];
          const record = yield* ledger.accept(id, {
            ...facts,
            childSession: path,
            work,
            changes: canWrite ? [] : null,
          });
          const job: Job = { record, plan, after, verdict: Deferred.makeUnsafe(), earlyMessages: [], stage: "queue" };
          jobs.set(id, job);
          // The record comes first. If Pi were killed with a store that no record names, nothing would remove it.
          if (plan.work && !plan.joins)
            yield* Effect.catchCause(worktrees.keep(plan.work), (cause) =>
              Effect.flatMap(crashed({ ...job, stage: "worktree" }, cause), (outcome) =>
                Deferred.succeed(job.verdict, outcome),
              ),
            );
          const forget = Effect.sync(() => jobs.delete(id));
          yield* FiberMap.run(fibers, id, Effect.ensuring(superviseToTheEnd(job), forget));
          return yield* ledger.get(id);
        },
        accepting.withPermit,
        Effect.uninterruptible,
      ),

      holdWork: Effect.fn("Supervisor.holdWork")(function* (id) {
        const record = yield* awaitGone(id);
        const take = Effect.andThen(
          requireFree(record),
          Effect.sync(() => held.add(workKey(record))),
        );
        yield* Effect.acquireRelease(accepting.withPermit(take), () => Effect.sync(() => held.delete(workKey(record))));
        yield* endings.saveWork(id);
        return yield* ledger.get(id);
      }),

      refreshWork: Effect.fn("Supervisor.refreshWork")(function* (id) {
        const record = yield* awaitGone(id);
        yield* accepting.withPermit(Effect.ignore(Effect.andThen(requireFree(record), endings.saveWork(id))));
        return yield* ledger.get(id);
      }),

      cancel: Effect.fn("Supervisor.cancel")(function* (id, by = "agent") {
        const cancelled = failure("cancelled", "cancelled", `The ${by} cancelled it.`);
        const job = yield* jobOf(id);
        const gone = yield* Effect.forkChild(awaitGone(id), { startImmediately: true });
        const caused = job !== undefined && (yield* Deferred.succeed(job.verdict, cancelled));
        return { record: yield* Fiber.join(gone), caused };
      }),

      steer: Effect.fn("Supervisor.steer")(function* (id, message) {
        const job = yield* jobOf(id);
        if (!job || Deferred.isDoneUnsafe(job.verdict)) return false;
        if (!job.child) job.earlyMessages.push(message);
        else if (!(yield* job.child.steer(message))) return false;
        // If the run is stopped before the child has heard the message, the run that resumes it gets it.
        yield* logged(`${id}: storing a message`, transcripts.keepMessage(job.record, message));
        return true;
      }),

      lookForConflicts: Effect.asVoid(FiberHandle.run(conflictSearch, endings.noteConflicts)),
      awaitGone,
      awaitIdle: FiberMap.awaitEmpty(fibers),
    });
  }),
);
