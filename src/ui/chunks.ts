import { safeCut } from "../services/rules/text.ts";

const CHUNK_LENGTH = 4000;
const FENCE = /^ {0,3}(`{3,}|~{3,})(.*)$/gm;

/** Cuts Markdown into pieces that can be drawn alone, so that drawing a screenful never lays out a whole text. */
export class Chunker {
  /** The pieces that will not change as the text grows. */
  readonly settled: string[] = [];
  private offset = 0;
  /** The code block that is open at `offset`. It is closed at the end of a piece, and opened again in the next. */
  private fence: { readonly mark: string; readonly line: string } | undefined;

  /** Takes the whole text so far, and gives what follows the settled pieces. */
  feed(text: string): string {
    const reopened = (piece: string): string => (this.fence ? `${this.fence.line}\n${piece}` : piece);
    while (text.length - this.offset > CHUNK_LENGTH) {
      const window = text.slice(this.offset, safeCut(text, this.offset + CHUNK_LENGTH));
      const cut = ["\n\n", "\n", " "].map((gap) => window.lastIndexOf(gap) + 1).find((at) => at > CHUNK_LENGTH / 4);
      const body = window.slice(0, cut);
      const piece = reopened(body);
      for (const [line, mark = "", info = ""] of body.matchAll(FENCE)) {
        if (!this.fence) this.fence = { mark, line: line.slice(0, 80) };
        else if (mark.startsWith(this.fence.mark) && !info.trim()) this.fence = undefined;
      }
      this.settled.push(this.fence ? `${piece.trimEnd()}\n${this.fence.mark}` : piece);
      this.offset += body.length;
    }
    return reopened(text.slice(this.offset));
  }
}

export function chunksOf(text: string): string[] {
  const chunker = new Chunker();
  const rest = chunker.feed(text);
  return [...chunker.settled, rest];
}
