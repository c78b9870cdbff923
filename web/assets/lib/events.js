// The one stream of changes that a tab has. "ready" means that anything may have changed.
import { get, me } from './api.js';
import { setServerTime } from './format.js';

const SILENCE_MS = 25_000; // the server pings every 10 s
const LONGEST_RETRY_MS = 5000;

/** @type {Set<(news: News) => void>} */
const listeners = new Set();
/** @type {EventSource | undefined} */
let source;
let timer = 0;
let failures = 0;

/** @param {AbortSignal} signal @param {(news: News) => void} listener */
export function listen(signal, listener) {
  listeners.add(listener);
  signal.addEventListener('abort', () => listeners.delete(listener));
}

/** @param {News} news */
function tell(news) {
  for (const listener of [...listeners]) listener(news);
}

function close() {
  clearTimeout(timer);
  source?.close();
}

function retry() {
  close();
  timer = setTimeout(open, Math.min(250 * 2 ** failures++, LONGEST_RETRY_MS) * (1 + Math.random() / 4));
  if (failures > 1) tell({ event: 'lost' });
  // An EventSource does not say why it failed. If the session has ended, this is what notices.
  checkRoles();
}

/** A user's roles can change under a session. */
export async function checkRoles() {
  /** @type {Session | undefined} */
  const session = await get('/api/v1/session').catch(() => {});
  const roles = (/** @type {Session} */ { role, teams }) => JSON.stringify([role, teams]);
  if (session && roles(session) !== roles(me)) dispatchEvent(new CustomEvent('roles-changed', { detail: session }));
}

function open() {
  close();
  // A browser has six connections to a server for all of its tabs, so a hidden one gives its own back.
  if (document.hidden) return;
  source = new EventSource('/api/v1/events');
  source.onerror = retry;
  timer = setTimeout(retry, SILENCE_MS);
  for (const event of ['ready', 'ping', 'run', 'log', 'queue', 'object', 'delivery', 'audit']) {
    source.addEventListener(event, (message) => {
      const data = JSON.parse(message.data);
      failures = 0;
      clearTimeout(timer);
      timer = setTimeout(retry, SILENCE_MS);
      if (data.time) setServerTime(data.time);
      if (me.user && (event === 'ping' || data.kind === 'Team')) checkRoles();
      tell({ ...data, event });
    });
  }
}

/** @param {AbortSignal} signal */
export function connect(signal) {
  open();
  document.addEventListener('visibilitychange', open, { signal });
  signal.addEventListener('abort', close);
}
