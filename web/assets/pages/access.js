// Who may do what, and who did.
import { get, getPages, may } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { chosenTeam, param } from '../lib/router.js';
import { field, filters, formDialog, input, select } from '../ui/forms.js';
import { addButton, chips, empty, heading, showMore, table, twoLines } from '../ui/parts.js';
import { pageOf } from '../ui/runs.js';
import { teamField } from '../ui/teams.js';
import { ROLES, createToken, expiryField, tokenTable } from '../ui/tokens.js';

const PAGE = 100;
const KINDS = [
  'Runner',
  'Cloud',
  'Pipeline',
  'Library',
  'Secret',
  'ConfigMap',
  'Team',
  'Cell',
  'User',
  'Member',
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
    expiryField(),
  ];
  formDialog('New token', fields, 'Create', ({ name, tenant, role, expires }) =>
    createToken({ name, role, tenant: role === 'server-admin' ? undefined : tenant, expires: expires || undefined }),
  );
}

/** @param {Visit} visit */
export function tokensPage({ signal }) {
  /** @returns {Promise<{ items: Token[] }>} */
  const load = () => get('/api/v1/tokens');
  /** @type {ReturnType<typeof live>} */
  const region = live(signal, about('audit'), load, ({ items }) => {
    const tokens = items.filter((token) => !chosenTeam() || token.tenant === chosenTeam());
    return h(
      'div.card',
      tokens.length
        ? tokenTable(tokens, () => region.refresh())
        : empty('This team has no tokens', 'Give each program one of its own, with New token.'),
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
