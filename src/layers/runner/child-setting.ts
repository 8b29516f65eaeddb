import type { ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { ChildConfig } from "../../services/schemas/plan.ts";
import type { ParentLink } from "../lending/link.ts";
import type { ProcessTracker } from "../processes/tracker.ts";

/** What this package needs inside a child. An in-process child is given it before its session exists. */
export interface ChildSetting extends Pick<ExtensionContext, "cwd" | "sessionManager"> {
  readonly config: ChildConfig;
  readonly link: ParentLink;
  readonly processes: ProcessTracker;
  readonly shell: { readonly shellPath: string | undefined; readonly commandPrefix: string | undefined };
}

export const shellOf = (settings: SettingsManager): ChildSetting["shell"] => ({
  shellPath: settings.getShellPath(),
  commandPrefix: settings.getShellCommandPrefix(),
});

export type BindingSettings = Parameters<SettingsManager["applyOverrides"]>[0];

/** Those of Pi's settings that can be restrictions. They hold for a child in a folder that has other settings too. */
export function bindingSettings(parent: SettingsManager): BindingSettings {
  const { shellPath, commandPrefix } = shellOf(parent);
  return {
    ...(shellPath && { shellPath }),
    ...(commandPrefix && { shellCommandPrefix: commandPrefix }),
    ...(parent.getBlockImages() && { images: { blockImages: true } }),
  };
}
