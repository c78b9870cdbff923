// A terminal's colours. Every other escape sequence is dropped.

/** @typedef {{ color?: string, background?: string, bold?: boolean, dim?: boolean, italic?: boolean, underline?: boolean }} Style */

// No sequence runs past the end of its line.
// eslint-disable-next-line no-control-regex
const ESCAPES = /\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?/g;

/** @param {string} text */
export const withoutEscapes = (text) => (text.includes('\x1b') ? text.replace(ESCAPES, '') : text);

/** One of the 256. The first 16 are the theme's. @param {number} index */
function paletteColor(index) {
  if (index < 16) return `var(--ansi-${index})`;
  const level = (/** @type {number} */ step) => (step % 6 ? 55 + 40 * (step % 6) : 0);
  const grey = 8 + 10 * (index - 232);
  const cube = index - 16;
  return `rgb(${index < 232 ? [Math.floor(cube / 36), Math.floor(cube / 6), cube].map(level) : [grey, grey, grey]})`;
}

/** Takes what follows a 38 or a 48. @param {number[]} codes */
const takeColor = (codes) => (codes.shift() === 5 ? paletteColor(codes.shift() ?? 0) : `rgb(${codes.splice(0, 3)})`);

/** @type {Record<number, Style>} */
const SWITCHES = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  39: { color: undefined },
  49: { background: undefined },
};

/** @param {Style} before @param {string} parameters */
function restyle(before, parameters) {
  let style = { ...before };
  const codes = parameters.replace(':2::', ':2:').split(/[;:]/).map(Number);
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const isBasic = code % 10 < 8;
    const tens = Math.floor(code / 10);
    if (code === 0) style = {};
    else if (code === 38 || code === 48) style[code === 38 ? 'color' : 'background'] = takeColor(codes);
    else if (isBasic && (tens === 3 || tens === 9)) style.color = paletteColor((code % 10) + (tens === 9 ? 8 : 0));
    else if (isBasic && (tens === 4 || tens === 10))
      style.background = paletteColor((code % 10) + (tens === 10 ? 8 : 0));
    else Object.assign(style, SWITCHES[code]);
  }
  return style;
}

/**
 * The line's pieces, and the style in which it ends. A carriage return starts the line again, as a progress bar means it to.
 * @param {string} line
 * @param {Style} style
 */
export function parseLine(line, style) {
  /** @type {{ text: string, style: Style }[]} */
  let pieces = [];
  let returned = false;
  let at = 0;
  /** @param {string} stretch */
  function add(stretch) {
    for (const [index, text] of stretch.split('\r').entries()) {
      returned ||= index > 0;
      if (!text) continue;
      if (returned) pieces = [];
      returned = false;
      pieces.push({ text, style });
    }
  }
  for (const match of line.matchAll(ESCAPES)) {
    add(line.slice(at, match.index));
    at = match.index + match[0].length;
    if (match[2] === 'm') style = restyle(style, match[1]);
  }
  add(line.slice(at));
  return { pieces, style };
}

/** @param {Style} style */
export const cssOf = ({ color, background, bold, dim, italic, underline }) => ({
  color: color ?? (background ? 'var(--log)' : ''),
  background: background ?? '',
  'font-weight': bold ? '700' : '',
  opacity: dim ? '0.7' : '',
  'font-style': italic ? 'italic' : '',
  'text-decoration': underline ? 'underline' : '',
});
