import type { ExtensionAPI, ExtensionContext, ExtensionFactory } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import type { Brief } from "../services/planner.ts";

/** The running Pi, for the layers that are built on its API. */
export class Pi extends Context.Service<
  Pi,
  {
    readonly api: ExtensionAPI;
    readonly ctx: ExtensionContext;
    /** This package's entry file, which a child process loads. */
    readonly entry: string;
    /** Set when this session is itself a child. */
    readonly brief: Brief | undefined;
    /** This package as it runs inside a child that may spawn `levels` further levels. */
    childExtension(levels: number): ExtensionFactory;
  }
>()("subagent-inbox/Pi") {}
