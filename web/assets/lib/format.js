// Numbers, times and commands as people read them.
import { h } from './dom.js';

let skewMs = 0;

/** @param {string} time */
export function setServerTime(time) {
  skewMs = Date.parse(time) - Date.now();
}

/** By the server's clock. */
export const now = () => Date.now() + skewMs;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  const seconds = Math.floor(ms / 1000);
  if (seconds < 10) return `${Math.floor(ms / 100) / 10}s`;
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @param {number} ms */
const wholeSeconds = (ms) => (ms < 1000 ? '0s' : duration(ms - (ms % 1000)));

/** @param {number} ms */
const roughly = (ms) => wholeSeconds(ms).split(' ')[0];

/** @type {Record<string, (elapsedMs: number) => string>} */
const clocks = {
  ago: (ms) => (ms < 10_000 ? 'just now' : `${roughly(ms)} ago`),
  since: wholeSeconds,
  until: (ms) => (ms > -1000 ? 'any moment' : `in ${roughly(-ms)}`),
};

/** A time that keeps itself current. @param {'ago' | 'since' | 'until'} clock @param {string | null} [time] */
export function when(clock, time) {
  if (!time) return null;
  const title = new Date(time).toLocaleString();
  return h('time', { datetime: time, title, 'data-clock': clock }, clocks[clock](now() - Date.parse(time)));
}

export function tickClocks() {
  for (const element of document.querySelectorAll('time')) {
    const text = clocks[element.dataset.clock ?? '']?.(now() - Date.parse(element.dateTime));
    if (text && text !== element.textContent) element.textContent = text;
  }
}

/** How long it ran, or has been running. @param {{ startedAt?: string, finishedAt?: string }} timed */
export const elapsedMs = ({ startedAt, finishedAt }) =>
  startedAt ? (finishedAt ? Date.parse(finishedAt) : now()) - Date.parse(startedAt) : 0;

/** @param {{ startedAt?: string, finishedAt?: string }} timed */
export const elapsed = (timed) =>
  timed.startedAt && timed.finishedAt ? duration(elapsedMs(timed)) : when('since', timed.startedAt);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB` : `${bytes} B`;
}

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/** The server's messages start in lower case, and have no full stop. @param {string} text */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*[,;]? )/, (letter) => letter.toUpperCase());

/** For a POSIX shell. @param {string[]} words */
export const commandLine = (words) =>
  words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
