// The pieces that pages are made of.
import { ApiError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { icon } from './icons.js';

/** A tone is a colour and an icon, so that neither has to say it alone. @typedef {{ tone: string, text: string }} State */

/** @param {State} state */
export const badge = ({ tone, text }) => h('span.badge', { class: `tone-${tone}` }, icon(tone), text);

/** The icon alone. @param {State} state */
export const mark = ({ tone, text }) =>
  h('span.mark', { class: `tone-${tone}`, role: 'img', title: text, 'aria-label': text }, icon(tone));

/** Also names the tab. @param {string} title @param {{ above?: Child, beside?: Child, actions?: Child }} [more] */
export function heading(title, { above, beside, actions } = {}) {
  document.title = `${title} · Varroa`;
  return h(
    'header.heading',
    { key: 'heading' },
    h('div', above && h('nav.crumbs', { 'aria-label': 'Breadcrumbs' }, above), h('div.title', h('h1', title), beside)),
    h('div.actions', actions),
  );
}

/** @param {string} title @param {Child} body @param {Child} [aside] */
export const card = (title, body, aside) => h('section.card', { key: title }, h('header', h('h2', title), aside), body);

/** @param {string} title @param {Child} help @param {Child} [action] */
export const empty = (title, help, action) => h('div.empty', h('strong', title), h('p', help), action);

/** @param {string} tone @param {Child} title @param {Child} [body] @param {Child} [actions] */
export const notice = (tone, title, body, actions) =>
  h(
    'div.notice',
    { class: `tone-${tone}` },
    icon(tone),
    h('div.words', h('strong', title), body && h('div', body)),
    actions && h('div.actions', actions),
  );

/** @param {unknown} error */
export const messageOf = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {unknown} error @param {() => void} retry */
export function failure(error, retry) {
  const status = error instanceof ApiError ? error.status : 0;
  const title = { 403: 'Your token may not see this', 404: 'Not found' }[status] ?? 'This could not be loaded';
  const way =
    status === 403 || status === 404 ? h('a.button', { href: '/' }, 'Go to the overview') : button('Try again', retry);
  return h('div.card', { role: 'alert' }, empty(title, messageOf(error), way));
}

/** A server's advice, with its command set apart. @param {string} [text] */
export function advice(text = '') {
  const [, words, command] = /^(.*?)((?<=: )varroa(?:ctl)? .*)?$/s.exec(text) ?? [];
  return text && [sentence(words), command && h('code', command)];
}

/** @param {string} text @param {string} [tone] */
export function toast(text, tone = 'good') {
  const element = notice(tone, text);
  document.querySelector('.toasts')?.append(element);
  setTimeout(() => element.remove(), tone === 'good' ? 3000 : 10_000);
}

const working = new WeakSet();

/** A second click waits for the first, and a refusal is shown. @param {Child} label @param {() => unknown} action */
export function button(label, action, /** @type {import('../lib/dom.js').Attributes} */ attributes = {}) {
  /** @param {MouseEvent} event */
  async function onclick(event) {
    const element = /** @type {HTMLElement} */ (event.currentTarget);
    if (working.has(element)) return;
    working.add(element);
    element.ariaBusy = 'true';
    try {
      await action();
    } catch (error) {
      toast(messageOf(error), 'bad');
    }
    working.delete(element);
    element.ariaBusy = null;
  }
  return h('button.button', { type: 'button', key: typeof label === 'string' && label, onclick, ...attributes }, label);
}

/** @param {string} label @param {() => unknown} action */
export const addButton = (label, action) => button([icon('plus'), label], action, { class: 'primary' });

/** Text with a button that copies it. @param {string} text @param {string} what */
export function copyable(text, what) {
  /** @param {MouseEvent} event */
  async function onclick(event) {
    const element = /** @type {HTMLElement} */ (event.currentTarget);
    // The clipboard's API is missing on plain HTTP.
    getSelection()?.selectAllChildren(/** @type {Element} */ (element.previousElementSibling));
    const copied = document.execCommand('copy');
    if (copied) getSelection()?.removeAllRanges();
    /** @type {Node} */ (element.lastChild).textContent = copied ? 'Copied' : 'Press Ctrl-C';
  }
  const copy = h('button.button', { type: 'button', 'aria-label': `Copy ${what}`, onclick }, icon('copy'), 'Copy');
  return h('div.copyable', h('pre', text), copy);
}

/** @param {string[]} [names] */
export const chips = (names = []) =>
  names.length > 0 &&
  h(
    'span.chips',
    names.map((name) => h('span.chip', name)),
  );

/** Leaves out those without a value. @param {Record<string, Child>} values */
export const facts = (values) =>
  h(
    'dl.facts',
    Object.entries(values).map(
      ([name, value]) => (value || value === 0) && h('div', { key: name }, h('dt', name), h('dd', value)),
    ),
  );

/** A first line, and a quieter one under it. @param {Child} first @param {Child} [second] */
export const twoLines = (first, second) => h('div.lines', h('div', first), second && h('div.quiet', second));

/**
 * At a phone's width each row becomes a card. A column whose name starts with "_" has no visible heading.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {Record<string, false | ((item: T) => Child)>} columns
 */
export function table(items, keyOf, columns) {
  const shown = Object.entries(columns).flatMap(([name, cell]) =>
    cell ? [{ name, cell, bare: name[0] === '_' }] : [],
  );
  const head = shown.map(({ name, bare }) => h('th', { scope: 'col' }, bare ? h('span.unseen', name.slice(1)) : name));
  /** @param {T} item */
  const cells = (item) =>
    shown.map(({ name, cell, bare }) => h('td', bare ? { class: 'bare' } : { 'data-label': name }, cell(item)));
  return h(
    'table',
    h('thead', h('tr', head)),
    h(
      'tbody',
      items.map((item) => h('tr', { key: keyOf(item) }, cells(item))),
    ),
  );
}

/** @param {() => unknown} action @param {string} [label] */
export const showMore = (action, label = 'Show more') => h('div.more', button(label, action));

/** One of a few. @param {string} label @param {Record<string, string>} options @param {string} chosen @param {(value: string) => void} choose */
export const segments = (label, options, chosen, choose) =>
  h(
    'div.segments',
    { role: 'group', 'aria-label': label },
    Object.entries(options).map(([value, text]) =>
      h('button', { type: 'button', 'aria-pressed': String(value === chosen), onclick: () => choose(value) }, text),
    ),
  );
