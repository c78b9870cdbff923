// A log's text, kept in blocks of whole lines so that a million of them need no million objects. Lines count from 0.
import { withoutEscapes } from './ansi.js';

const BLOCK_CHARACTERS = 1 << 16;
const SEARCH_SLICE_MS = 10;

/** @param {string} text @param {number} from @param {number} to */
function newlinesIn(text, from, to) {
  let count = 0;
  for (let at = text.indexOf('\n', from); at >= 0 && at < to; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

export class LogText {
  /** @type {{ first: number, text: string }[]} */
  #blocks = [];
  /** The line that has no end yet. */
  #tail = '';
  #decoder = new TextDecoder();
  /** @type {{ block?: object, lines: string[] }} */
  #opened = { lines: [] };
  wholeLines = 0;
  bytes = 0;

  get length() {
    return this.wholeLines + (this.#tail ? 1 : 0);
  }

  /** @param {Uint8Array} bytes */
  append(bytes) {
    this.bytes += bytes.length;
    for (let at = 0; at < bytes.length; at += BLOCK_CHARACTERS) {
      const fresh = this.#decoder.decode(bytes.subarray(at, at + BLOCK_CHARACTERS), { stream: true });
      const end = fresh.lastIndexOf('\n') + 1;
      if (end) {
        this.#blocks.push({ first: this.wholeLines, text: this.#tail + fresh.slice(0, end) });
        this.wholeLines += newlinesIn(fresh, 0, end);
        this.#tail = '';
      }
      this.#tail += fresh.slice(end);
    }
  }

  /** @param {number} line */
  #blockOf(line) {
    let low = 0;
    for (let high = this.#blocks.length; high - low > 1;) {
      const middle = (low + high) >> 1;
      if (this.#blocks[middle].first <= line) low = middle;
      else high = middle;
    }
    return low;
  }

  /** @param {number} line */
  line(line) {
    if (line >= this.wholeLines) return this.#tail;
    const block = this.#blocks[this.#blockOf(line)];
    if (this.#opened.block !== block) this.#opened = { block, lines: block.text.split('\n') };
    return this.#opened.lines[line - block.first];
  }

  /**
   * The lines that match, among those from a given one on. It lets the page breathe as it goes.
   * @param {RegExp} pattern global, and never matching a newline
   * @param {{ from?: number, most?: number, signal?: AbortSignal }} [options]
   */
  async find(pattern, { from = 0, most = Infinity, signal } = {}) {
    const found = [];
    let rested = performance.now();
    for (let index = this.#blockOf(from); index <= this.#blocks.length && !signal?.aborted; index++) {
      const block = this.#blocks[index] ?? { first: this.wholeLines, text: this.#tail };
      const text = withoutEscapes(block.text);
      let line = block.first;
      let counted = 0;
      pattern.lastIndex = 0;
      for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
        line += newlinesIn(text, counted, match.index);
        if (line >= from && found.push(line) >= most) return found;
        counted = match.index;
        pattern.lastIndex = text.indexOf('\n', match.index) + 1 || text.length + 1;
      }
      if (index < this.#blocks.length && performance.now() - rested > SEARCH_SLICE_MS) {
        await new Promise((resolve) => setTimeout(resolve));
        rested = performance.now();
      }
    }
    return found;
  }
}
