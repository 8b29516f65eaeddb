import type { ExtensionAPI, ExtensionContext, ExtensionFactory } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import type { Brief } from "../services/schemas/plan.ts";

/** The model that a session uses now, and the registry that reaches it and the others. */
export type Models = Pick<ExtensionContext, "model" | "modelRegistry">;

/** The running Pi, for the layers that are built on its API. */
export class Pi extends Context.Service<
  Pi,
  {
    readonly api: ExtensionAPI;
    readonly ctx: ExtensionContext;
    /** In an in-process child these are its parent's, since its own registry has only a bridge to one model. */
    models(): Models;
    /** This package's entry file, which a child process loads. */
    readonly entry: string;
    /** Set when this session is itself a child. */
    readonly brief: Brief | undefined;
    /** This package as it runs inside a child that may spawn `levels` further levels. */
    childExtension(levels: number, models: Models): ExtensionFactory;
  }
>()("subagent-inbox/Pi") {}
