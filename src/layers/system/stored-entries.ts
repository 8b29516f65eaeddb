// An extension looks for its state among the entries of its session. So a child's file is given the entries that its
// own instances would expect to find. An entry does not say who stored it, so all but this package's are copied.

import {
  type AgentSession,
  type CustomEntry,
  type ExtensionContext,
  type SessionEntry,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { field } from "../../services/rules/field.ts";

/** Follows the entries that came from the parent. */
const END_ENTRY = "subagent_inherited";

export const isOfExtension = (entry: SessionEntry): entry is CustomEntry =>
  entry.type === "custom" && !entry.customType.startsWith("subagent_");

const endOfInherited = (entries: ReadonlyArray<SessionEntry>): number =>
  entries.findLastIndex((entry) => field(entry, "customType") === END_ENTRY);

function ownEntriesOf(transcript: string): CustomEntry[] {
  const branch = SessionManager.open(transcript).getBranch();
  return branch.slice(endOfInherited(branch) + 1).filter(isOfExtension);
}

/** `earlier` is the file of the run that this one continues. */
export function passOnEntries(
  { sessionManager: parent }: AgentSession,
  transcript: string,
  earlier: string | undefined,
): void {
  const inherited = parent.getEntries().filter(isOfExtension);
  const own = earlier ? ownEntriesOf(earlier) : [];
  if (inherited.length + own.length === 0) return;
  const onBranch = new Set(parent.getBranch());
  const child = SessionManager.open(transcript);
  let tip = child.getLeafId() ?? "";
  // Some extensions read only the current branch and some read all, so an entry that is off the branch stays off it.
  for (const entry of inherited) {
    const id = child.appendCustomEntry(entry.customType, entry.data);
    if (onBranch.has(entry)) tip = id;
    child.branch(tip);
  }
  child.appendCustomEntry(END_ENTRY);
  for (const { customType, data } of own) child.appendCustomEntry(customType, data);
}

/** A child's session with the parent's entries as they are now, in place of those that it started with. */
export const withCurrentEntries = (
  child: ExtensionContext["sessionManager"],
  { sessionManager: parent }: AgentSession,
): ExtensionContext["sessionManager"] =>
  new Proxy(child, {
    get(_child, name) {
      if (name !== "getEntries" && name !== "getBranch") return Reflect.get(child, name)?.bind?.(child);
      return (from?: string) => {
        const own = child[name](from);
        const end = endOfInherited(own);
        const kept = own.filter((entry, at) => at > end || !isOfExtension(entry));
        return [...kept, ...parent[name]().filter(isOfExtension)];
      };
    },
  });
