// The address bar holds the page, its filters, and the team that has been chosen.
import { me, withQuery } from './api.js';

export { chosenTeam } from './api.js';

/** @param {string} name */
export const param = (name) => new URLSearchParams(location.search).get(name) ?? '';

/** Changes the address without leaving the page. @param {Record<string, string>} changes */
export function setParams(changes) {
  const query = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  history.replaceState(null, '', withQuery(location.pathname, query) + location.hash);
}

/** An address that keeps the chosen team. @param {string} page @param {Record<string, string>} [query] */
export const to = (page, query) => withQuery(page, { team: me.tenant ? '' : param('team'), ...query });

/** @param {string} url */
export function go(url) {
  if (url !== location.pathname + location.search) history.pushState(null, '', url);
  dispatchEvent(new Event('navigated'));
}

/** Follows a plain click on a link to a page, or on a row that has one, without loading anew. @param {MouseEvent} event */
export function followLink(event) {
  if (event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)
    return;
  const target = /** @type {Element} */ (event.target);
  const isPlain = !target.closest('a, button, input, select, summary') && !getSelection()?.toString();
  const link = isPlain ? target.closest('tr')?.querySelector('a.subject') : target.closest('a');
  const href = link?.getAttribute('href');
  if (!href?.startsWith('/') || href.startsWith('/api/')) return;
  event.preventDefault();
  go(href);
}
