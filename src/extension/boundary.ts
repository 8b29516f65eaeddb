import type { BoundaryResult, BoundaryState } from "@earendil-works/pi-coding-agent";

/** Appends a hidden message between two turns. A handler's entries replace those of the handlers before it. */
export const withMessage = ({ entries }: BoundaryState, customType: string, content: string): BoundaryResult => ({
  entries: [...entries, { type: "custom_message", customType, content, display: false }],
});
