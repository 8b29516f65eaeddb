import { setTimeout as sleep } from "node:timers/promises";

/** How long a reload waits for borrowed tools, whose connections it is about to close. */
const FINISH_CALLS_MS = 3000;

/** The right to run the code of the user's extensions. It is suspended from before a reload until after it. */
export class Lease {
  private term = new AbortController();
  private suspension: PromiseWithResolvers<void> | undefined;
  private ended = false;
  private readonly calls = new Set<Promise<unknown>>();

  get isSuspended(): boolean {
    return this.suspension !== undefined;
  }

  /** Waits until the extensions are ready. The signal aborts when they are about to be replaced. */
  async acquire(): Promise<AbortSignal> {
    while (this.suspension) await this.suspension.promise;
    if (this.ended) throw new Error("The session of the user's Pi has ended.");
    return this.term.signal;
  }

  /** Has a reload wait a little for this call. */
  protect<A>(call: Promise<A>): Promise<A> {
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  async suspend(): Promise<void> {
    this.suspension ??= Promise.withResolvers();
    this.term.abort();
    if (this.calls.size > 0)
      await Promise.race([Promise.allSettled(this.calls), sleep(FINISH_CALLS_MS, undefined, { ref: false })]);
  }

  /** For a session that ends in the middle of a reload: those who are waiting get an error. */
  endIfSuspended(): void {
    this.ended = this.isSuspended;
    if (this.ended) this.resume();
  }

  resume(): void {
    this.term = new AbortController();
    this.suspension?.resolve();
    this.suspension = undefined;
  }
}
