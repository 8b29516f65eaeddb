// Gives a file's bytes other line ends. A binary file keeps its own.

export const isBinary = (bytes: Buffer): boolean => bytes.subarray(0, 8000).includes(0);
const replaced = (bytes: Buffer, pattern: RegExp, by: string): Buffer =>
  isBinary(bytes) ? bytes : Buffer.from(bytes.toString("latin1").replace(pattern, by), "latin1");
export const withLf = (bytes: Buffer): Buffer => replaced(bytes, /\r\n/g, "\n");

/** `bytes` with the line ends of `model`, if all of its lines end alike. */
export function withLineEndsOf(model: Buffer, bytes: Buffer): Buffer {
  if (!model.includes("\n") || isBinary(model)) return bytes;
  if (!model.includes("\r\n")) return withLf(bytes);
  return /(?<!\r)\n/.test(model.toString("latin1")) ? bytes : replaced(bytes, /\r?\n/g, "\r\n");
}

/** The same where the ends of `model` are mixed: a line that it has too gets the end that it has there. */
export function withEndsByLine(model: Buffer, bytes: Buffer): Buffer {
  if (isBinary(bytes)) return bytes;
  const linesOf = (text: Buffer): string[] => text.toString("latin1").split(/(?<=\n)/);
  const withoutCr = (line: string): string => line.replace(/\r\n$/, "\n");
  const known = new Map(linesOf(model).map((line) => [withoutCr(line), line]));
  const lines = linesOf(withLineEndsOf(model, bytes)).map((line) => known.get(withoutCr(line)) ?? line);
  return Buffer.from(lines.join(""), "latin1");
}
