/** Any text as one word of a POSIX shell. */
export const shellQuoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** PowerShell takes typographic quotes for plain ones. */
export const powershellQuoted = (text: string): string => `'${text.replace(/['‘’‚‛]/g, "$&$&")}'`;

const QUOTED_OR_NOT = /'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|[^'"\\])+/gs;

/** A command with one folder in place of another, escaped as the quotes around it require. */
export function withFolderReplaced(command: string, from: string, to: string): string {
  const escaped = (folder: string, part: string): string =>
    part.startsWith("'")
      ? folder.replaceAll("'", `'\\''`)
      : folder.replace(part.startsWith('"') ? /[$`"\\]/g : /[\s$`"'\\&|;<>()*?[\]{}]/g, "\\$&");
  return command.replace(QUOTED_OR_NOT, (part) => {
    const literal = RegExp.escape(escaped(from, part));
    return part.replace(new RegExp(`(?<![\\w.-])${literal}(?![\\w.-])`, "g"), () => escaped(to, part));
  });
}
