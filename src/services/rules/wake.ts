export interface Floor {
  readonly idle: boolean;
  readonly draft: string;
  readonly dialogOpen: boolean;
  readonly aborted: boolean;
  readonly lastReply: string;
}

export type Hold = "busy" | "dialog" | "draft" | "aborted" | "question";

const FENCED_CODE = /^[ \t]*(`{3,}|~{3,})[\s\S]*?(?:^[ \t]*\1|(?![\s\S]))/gm;
const INLINE_CODE = /(`{1,3})[^`\n]+\1/g;
/** A link's query is no question, but a question mark at the link's end is. */
const LINK = /\bhttps?:\/\/[!-~]*[\w/=]/g;
/** Greek asks with a semicolon. */
const QUESTION_MARK = /[?¿？﹖︖؟⸮՞፧᥅⳺⳻꘏꛷⁇⁈⁉‽❓❔\u037e\u{11143}\u{1e95f}]|\p{Script=Greek}{2};/u;

const asksQuestion = (reply: string): boolean =>
  QUESTION_MARK.test(reply.replace(FENCED_CODE, "").replace(INLINE_CODE, "").replace(LINK, ""));

/** Why a wake must wait, or `undefined` when the floor is free. */
export function holdOf(floor: Floor): Hold | undefined {
  if (!floor.idle) return "busy";
  if (floor.dialogOpen) return "dialog";
  if (floor.draft !== "") return "draft";
  if (floor.aborted) return "aborted";
  return asksQuestion(floor.lastReply) ? "question" : undefined;
}
