// The public HTTP API, as the signed-in user.

export const GROUP = '/apis/varroa.dev/v1alpha1';
const TIMEOUT_MS = 100_000; // a runner's check may take 85 s

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message @param {string} [field] */
  constructor(status, message, field) {
    super(message);
    this.status = status;
    this.field = field;
  }

  get isPassing() {
    return this.status === 0 || this.status >= 500;
  }
}

/** Filled in by signing in. @type {Session} */
export const me = { name: '', tokenId: '', role: '' };

/** The team in view, or "" for all. A user who is no server admin always has one of their own in view. */
export function chosenTeam() {
  const named = new URLSearchParams(location.search).get('team') ?? '';
  if (!me.teams || may.runServer()) return me.tenant ?? named;
  const own = me.teams.map((team) => team.name);
  const [, inPath] = /^\/pipelines\/([^/]+)\//.exec(location.pathname) ?? [];
  return [inPath, named, localStorage.getItem('team') ?? '', ...own].find((name) => own.includes(name)) ?? '';
}

/** The role in a team. @param {string} [team] */
export const roleIn = (team = chosenTeam()) =>
  me.teams && !may.runServer() ? (me.teams.find(({ name }) => name === team)?.role ?? '') : me.role;

/** @type {{ build(team?: string): boolean, administer(team?: string): boolean, runServer(): boolean }} */
export const may = {
  build: (team) => roleIn(team) === 'developer' || may.administer(team),
  administer: (team) => roleIn(team) === 'admin' || may.runServer(),
  runServer: () => me.role === 'server-admin',
};

/** Replaces who is signed in. @param {Session} session */
export function become(session) {
  for (const key of Object.keys(me)) Reflect.deleteProperty(me, key);
  Object.assign(me, session);
}

/** A template tag that escapes each value as one segment. @param {TemplateStringsArray} parts @param {string[]} values */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Leaves out empty parameters. @param {string} base @param {Record<string, string | number | undefined>} query */
export function withQuery(base, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `${base}?${new URLSearchParams(given)}` : base;
}

/** @param {string} url @param {RequestInit} options */
export async function send(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new ApiError(0, 'The server does not answer. Check that Varroa is running, and your connection to it.');
  });
  if (response.ok) return response;
  if (response.status === 401 && me.role) dispatchEvent(new Event('signed-out'));
  const status = await response.json().catch(() => ({}));
  const message = status.message ?? `The server, or a proxy before it, answered ${response.status}.`;
  throw new ApiError(response.status, message, status.details?.causes?.[0]?.field);
}

/** @param {string} method @param {string} url @param {unknown} [body] @returns {Promise<any>} */
export async function call(method, url, body) {
  const response = await send(url, {
    method,
    headers: { 'Content-Type': 'application/json', 'X-CSRF-Token': me.csrfToken ?? '' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  return response.json();
}

/** @param {string} url */
export const get = (url) => call('GET', url);

/** @param {string} plural @returns {Promise<Resource[]>} */
export const list = async (plural) => (await get(`${GROUP}/${plural}`)).items;

/**
 * Up to `most` items of a paged list, and whether it may go on. A filtered page can be short, or empty.
 * @param {string} base
 * @param {Record<string, string | undefined>} query
 * @param {number} most
 * @returns {Promise<{ items: any[], more: boolean }>}
 */
export async function getPages(base, query, most) {
  const items = [];
  let next = '';
  for (let pages = 0; pages < most / 10 && items.length < most && (next || !pages); pages++) {
    const page = await get(withQuery(base, { ...query, limit: Math.min(most - items.length, 1000), continue: next }));
    items.push(...page.items);
    next = page.continue;
  }
  return { items, more: Boolean(next) };
}

/** @param {Resource} object */
export function urlOf({ kind, metadata: { namespace, name } }) {
  return GROUP + (namespace ? path`/namespaces/${namespace}` : '') + path`/${kind.toLowerCase()}s/${name}`;
}

/** @param {string} kind @param {string} name @param {object} spec @param {string} [namespace] */
export function create(kind, name, spec, namespace) {
  const url = `${GROUP}${namespace ? path`/namespaces/${namespace}` : ''}/${kind.toLowerCase()}s`;
  return call('POST', url, { apiVersion: 'varroa.dev/v1alpha1', kind, metadata: { name }, spec });
}
