// Who may do what, and who did.
import { call, get, getPages, may, me, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { now, when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { chosenTeam, param } from '../lib/router.js';
import { confirmFirst, dialog, field, filters, formDialog, input, select } from '../ui/forms.js';
import { addButton, button, chips, copyable, empty, heading, showMore, table, twoLines } from '../ui/parts.js';
import { pageOf } from '../ui/runs.js';
import { teamField } from '../ui/teams.js';

const PAGE = 100;
const ROLES = {
  developer: 'developer: also starts and cancels runs',
  viewer: 'viewer: reads runs, logs and machines',
  admin: 'admin: also manages runners, Secrets and tokens',
};
const KINDS = [
  'Runner',
  'Cloud',
  'Pipeline',
  'Library',
  'Secret',
  'ConfigMap',
  'Team',
  'Cell',
  'Token',
  'Run',
  'Queue',
  'Session',
];

async function askForToken() {
  const roles = may.runServer() ? { ...ROLES, 'server-admin': 'server-admin: everything, for every team' } : ROLES;
  const fields = [
    field(
      'Whose it is',
      input('name', { required: true, placeholder: 'pat' }),
      'Shown on their runs, and in the audit log.',
    ),
    (await teamField('tenant')).control,
    field('Role', select('role', roles)),
    field('Expires', select('expires', { '90d': 'In 90 days', '7d': 'In a week', '365d': 'In a year', '': 'Never' })),
  ];
  formDialog('New token', fields, 'Create', async ({ name, tenant, role, expires }) => {
    const request = { name, role, tenant: role === 'server-admin' ? undefined : tenant, expires: expires || undefined };
    const { token } = await call('POST', '/api/v1/tokens', request);
    dialog(`Token for ${name}`, (close) => [
      h('p', 'Copy it now. Only its hash is kept, so it cannot be shown again.'),
      copyable(token, 'the token'),
      h('div.actions', button('Done', close)),
    ]);
  });
}

/** @param {Token} token */
function revokeButton({ id, name = id }) {
  const consequence =
    id === me.tokenId
      ? 'You are signed in with it, and will be signed out.'
      : 'Whatever uses it is cut off at once, browsers included.';
  const revoke = () => call('DELETE', path`/api/v1/tokens/${id}`);
  return button('Revoke', () => confirmFirst(`Revoke the token ${name}?`, consequence, 'Revoke', revoke), {
    class: 'wary',
  });
}

/** @param {Token} token */
function expiryOf({ expiresAt }) {
  return expiresAt && Date.parse(expiresAt) < now()
    ? h('span.toned.tone-bad', 'expired')
    : (when('until', expiresAt) ?? 'never');
}

/** @param {Visit} visit */
export function tokensPage({ signal }) {
  /** @returns {Promise<{ items: Token[] }>} */
  const load = () => get('/api/v1/tokens');
  const region = live(signal, about('audit'), load, ({ items }) => {
    const tokens = items.filter((token) => !chosenTeam() || token.tenant === chosenTeam());
    tokens.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
    const rows = table(tokens, (token) => token.id, {
      Token: ({ id, name }) =>
        twoLines([h('strong', name ?? id), id === me.tokenId && [' ', chips(['yours'])]], name && id),
      Role: (token) => token.role,
      For: (token) => token.tenant ?? token.cell ?? h('span.quiet', 'the whole server'),
      Created: (token) => twoLines(when('ago', token.createdAt), token.createdBy && `by ${token.createdBy}`),
      Expires: expiryOf,
      _Actions: revokeButton,
    });
    return h(
      'div.card',
      tokens.length ? rows : empty('This team has no tokens', 'Give each person one of their own, with New token.'),
    );
  });
  return [heading('Tokens', { actions: may.administer() && addButton('New token', askForToken) }), region.element];
}

/** @param {AuditEntry[]} entries */
const auditTable = (entries) =>
  table(entries, (entry) => entry.id, {
    What: ({ action, kind, name }) =>
      kind === 'Session'
        ? h('strong', action)
        : [
            h('strong', action),
            ` ${kind} `,
            kind === 'Run' ? h('a', { href: pageOf({ id: name }) }, name) : h('code', name),
          ],
    Detail: (entry) => entry.detail ?? chips(entry.fields),
    Team: !chosenTeam() && ((entry) => entry.tenant),
    Who: (entry) => twoLines(entry.actor, `${entry.role} · ${entry.tokenId}`),
    When: (entry) => twoLines(when('ago', entry.time), new Date(entry.time).toLocaleString()),
  });

/** @param {Visit} visit */
export function auditPage({ signal }) {
  let most = PAGE;
  const load = () =>
    getPages(
      '/api/v1/audit',
      { tenant: chosenTeam(), actor: param('actor'), kind: param('kind'), name: param('name') },
      most,
    );
  function more() {
    most += PAGE;
    return region.refresh();
  }
  const region = live(signal, about('audit'), load, ({ items, more: hasMore }) =>
    h(
      'div.card',
      items.length ? auditTable(items) : empty('No entry matches', 'Names must match in full.'),
      hasMore && showMore(more),
    ),
  );
  const { text, choice } = filters(region.refresh);
  const kinds = { '': 'Any kind', ...Object.fromEntries(KINDS.map((kind) => [kind, kind])) };
  return [
    heading('Audit log'),
    h('div.filters', text('actor', 'Who'), choice('kind', 'Kind', kinds), text('name', 'Name or id')),
    region.element,
  ];
}
