// Code that is borrowed from the user's extensions still holds the parent's `pi`, and perhaps its `ctx`. With those it
// could start a turn, change the parent's tools or open a dialog. So a child's calls are marked, timers included, and
// what they do to the parent is redirected. Relies on `pi.*` going through the members of the extension runtime, and
// `ctx.ui.*` through those of the runner's UI context.
import { AsyncLocalStorage } from "node:async_hooks";
import type { AgentSession, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";

/** The child on whose behalf borrowed code is running. */
export interface Borrower {
  /** The child's user interface, for as long as the call lasts. */
  ui: ExtensionUIContext | undefined;
  message(customType: string, content: unknown): void;
  entry(customType: string, data: unknown): void;
  hasEnded(): boolean;
}

const borrower = new AsyncLocalStorage<Borrower>();

export const onBehalfOf = <A>(child: Borrower, call: () => A): A => borrower.run(child, call);

/** For this package's own calls to Pi. A fiber that a child's call has woken would otherwise count as that child. */
export const asParent = <A>(call: () => A): A => borrower.exit(call);

type Replacement = (child: Borrower, args: never, original: (...args: unknown[]) => unknown) => unknown;

const ignore: Replacement = () => undefined;

/** A timer that a child's call started may outlive the child, and then serves the parent again. */
const untilItEnds =
  (
    during: Replacement,
    after: Replacement = (_child, args, original) => original(...(args as unknown[])),
  ): Replacement =>
  (child, args, original) =>
    (child.hasEnded() ? after : during)(child, args, original);

const redirected = new WeakSet<object>();

function redirect(target: object, replacements: Readonly<Record<string, Replacement>>): void {
  if (redirected.has(target)) return;
  const missing = Object.keys(replacements).find((name) => !Predicate.isFunction(Reflect.get(target, name)));
  if (missing) throw new Error(`Pi has no ${missing} to redirect.`);
  redirected.add(target);
  for (const [name, replacement] of Object.entries(replacements)) {
    const original = Reflect.get(target, name).bind(target);
    Reflect.set(target, name, (...args: unknown[]) => {
      const child = borrower.getStore();
      return child ? replacement(child, args as never, original) : original(...args);
    });
  }
}

export const DIALOGS = ["select", "confirm", "input", "editor", "custom"] as const;
const UI_MEMBERS = [...DIALOGS, "setEditorText", "pasteToEditor"] as const;

/** The `ctx.ui` of borrowed code. An extension may keep it, so each use goes to whoever is calling at that moment. */
export function callersUi(session: AgentSession): ExtensionUIContext {
  const current = (): ExtensionUIContext => borrower.getStore()?.ui ?? session.extensionRunner.getUIContext();
  const members = Object.entries(Object.getOwnPropertyDescriptors(current())).map(([name, { value }]) => {
    const member = (): never => Reflect.get(current(), name) as never;
    const call = (...args: unknown[]): unknown => Reflect.apply(member(), current(), args);
    return [name, { enumerable: true, get: Predicate.isFunction(value) ? () => call : member }];
  });
  return Object.defineProperties({} as ExtensionUIContext, Object.fromEntries(members));
}

/** Call it again after a reload. It throws on a Pi that lacks one of these members. */
export function redirectBorrowedCalls(session: AgentSession): void {
  const { runtime } = session.resourceLoader.getExtensions();
  const withoutTurn: Replacement = (_child, [message, options]: Parameters<typeof runtime.sendMessage>) =>
    asParent(() => runtime.sendMessage(message, { ...options, triggerTurn: false }));
  redirect(runtime, {
    sendMessage: untilItEnds(
      (child, [{ customType, content }]: [{ customType: string; content: unknown }]) =>
        child.message(customType, content),
      withoutTurn,
    ),
    sendUserMessage: (_child, [content]: [string]) =>
      runtime.sendMessage({ customType: "extension_message", content, display: true }),
    appendEntry: untilItEnds((child, args: [string, unknown]) => child.entry(...args)),
    setActiveTools: untilItEnds(ignore),
    setThinkingLevel: untilItEnds(ignore),
    setSessionName: untilItEnds(ignore),
    setLabel: untilItEnds(ignore),
    setModel: untilItEnds(async () => false),
    // Registering a tool would also activate it.
    refreshTools: untilItEnds((_child, _args, original) => {
      const active = session.getActiveToolNames();
      original();
      session.setActiveToolsByName(active);
    }),
    // A call that is under way when Pi reloads goes on with the old `pi`, which would throw.
    assertActive: ignore,
  });
  const toChild =
    (name: (typeof UI_MEMBERS)[number]): Replacement =>
    ({ ui }, args, original) =>
      ui ? Reflect.apply(ui[name], ui, args) : original(...(args as unknown[]));
  // Without a UI, the context is one that Pi shares among all sessions, and it shows nothing anyway.
  if (session.extensionRunner.hasUI())
    redirect(
      session.extensionRunner.getUIContext(),
      Object.fromEntries(UI_MEMBERS.map((name) => [name, toChild(name)])),
    );
}
