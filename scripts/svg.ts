// Draws the cells of a terminal emulator as an SVG picture.
const CELL = { width: 8.4, height: 18 };
const MARGIN = 14;

const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const hex = (rgb) => `#${rgb.toString(16).padStart(6, "0")}`;
const round = (value) => Number(value.toFixed(1));

/** Neighbouring cells of one style. */
function runsOf(line, columns, { foreground, background }) {
  const runs = [];
  for (let column = 0; column < columns; column++) {
    const cell = line.getCell(column);
    const colours = [
      cell.isFgRGB() ? hex(cell.getFgColor()) : foreground,
      cell.isBgRGB() ? hex(cell.getBgColor()) : background,
    ];
    const [ink, paper] = cell.isInverse() ? colours.reverse() : colours;
    const style = `fill="${ink}"${cell.isBold() ? ' font-weight="bold"' : ""}`;
    if (runs.at(-1)?.style !== style || runs.at(-1).paper !== paper) runs.push({ column, style, paper, cells: [] });
    runs.at(-1).cells.push(cell.getChars() || " ");
  }
  return runs;
}

export function svgOf(screen, palette = { foreground: "#d4d4d4", background: "#1b1d23" }) {
  const buffer = screen.buffer.active;
  const shapes = [];
  for (let row = 0; row < screen.rows; row++) {
    const y = MARGIN + row * CELL.height;
    for (const { column, style, paper, cells } of runsOf(buffer.getLine(buffer.baseY + row), screen.cols, palette)) {
      const xOf = (index) => round(MARGIN + (column + index) * CELL.width);
      if (paper !== palette.background)
        shapes.push(
          `<rect x="${xOf(0)}" y="${y}" width="${round(cells.length * CELL.width)}" height="${CELL.height}" fill="${paper}"/>`,
        );
      // Each word is placed by itself, so the columns hold whatever font the reader has.
      const words = [...cells.join("").matchAll(/\S+/g)].map(
        (word) => `<tspan x="${xOf(word.index)}">${escaped(word[0])}</tspan>`,
      );
      if (words.length > 0) shapes.push(`<text y="${y + 13}" ${style}>${words.join("")}</text>`);
    }
  }
  const size = `width="${round(screen.cols * CELL.width + 2 * MARGIN)}" height="${screen.rows * CELL.height + 2 * MARGIN}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="'DejaVu Sans Mono', Menlo, monospace" font-size="13.95" shape-rendering="crispEdges">`,
    `<rect ${size} rx="8" fill="${palette.background}"/>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
