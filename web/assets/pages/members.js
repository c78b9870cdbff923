// Who is in which team, and the server's users.
import { GROUP, call, get, list, may, me, path, withQuery } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { chosenTeam } from '../lib/router.js';
import { confirmFirst, dialog, field, formDialog, input, select, words } from '../ui/forms.js';
import { addButton, badge, button, card, chips, empty, heading, table, twoLines } from '../ui/parts.js';
import { ROLES, showOnce } from '../ui/tokens.js';

/** A list of members, which is a team's or else the server's admins. @typedef {{ title: string, url: string, team?: string, members: Member[] }} Roster */

const ADMINS = '/api/v1/admins';

/** @param {Member} member */
const nameOf = ({ user, group }) => user ?? group ?? '';

/** @param {Roster} roster */
function askForMember({ title, url, team }) {
  const fields = [
    field('Kind', select('kind', { user: 'A user', group: 'A group' })),
    field('Name', input('name', { required: true }), 'A user need not have signed in yet. A group’s case matters.'),
    team && field('Role', select('role', ROLES)),
  ];
  formDialog(`Add to ${title}`, fields, 'Add', ({ kind, name, role }) =>
    call('PUT', url, { [kind]: name.trim(), role }),
  );
}

/** @param {Roster} roster @param {Member} member */
function memberActions({ title, url, team }, { user, group, role }) {
  const name = nameOf({ user, group, role });
  const change = () =>
    formDialog(`The role of ${name}`, field('Role', select('role', ROLES, role)), 'Change', (values) =>
      call('PUT', url, { user, group, role: values.role }),
    );
  const remove = () =>
    confirmFirst(
      `Remove ${name} from ${title}?`,
      'The role ends at once, for open pages and tokens too.',
      'Remove',
      () => call('DELETE', withQuery(url, { user, group })),
    );
  return h('div.actions', team && button('Change role', change), button('Remove', remove, { class: 'wary' }));
}

/** @param {Roster} roster */
function rosterCard(roster) {
  const { title, team, members } = roster;
  const mayEdit = may.administer(team);
  const rows = table(members, (member) => `${Boolean(member.user)} ${nameOf(member)}`, {
    Name: (member) => h('strong', nameOf(member)),
    Kind: (member) => (member.user ? 'user' : 'group'),
    Role: (member) => member.role,
    _Actions: mayEdit && ((member) => memberActions(roster, member)),
  });
  return card(
    title,
    members.length ? rows : empty('Nobody yet', 'Only service tokens have access here.'),
    mayEdit && button(team ? 'Add a member' : 'Add an admin', () => askForMember(roster)),
  );
}

/** @returns {Promise<Roster[]>} */
async function loadRosters() {
  const teams = (await list('teams')).filter((team) => !chosenTeam() || team.metadata.name === chosenTeam());
  const rosters = teams.map(({ metadata: { name }, spec }) => ({
    title: name,
    url: GROUP + path`/teams/${name}/members`,
    team: name,
    members: spec.members ?? [],
  }));
  return chosenTeam()
    ? rosters
    : [{ title: 'Server admins', url: ADMINS, members: (await get(ADMINS)).items }, ...rosters];
}

/** @param {Visit} visit */
export const membersPage = ({ signal }) => [
  heading('Members'),
  live(signal, about('Team', 'audit'), loadRosters, (rosters) => rosters.map(rosterCard)).element,
];

/** @param {User} user */
const showInvitation = ({ name, invitation }) =>
  showOnce(
    `Invitation for ${name}`,
    'They choose a password with this link. It works once, within a week.',
    location.origin + invitation?.path,
    'the link',
  );

function askForUser() {
  const fields = [
    field('Name', input('name', { required: true, placeholder: 'pat' }), 'They sign in with it. It cannot be changed.'),
    field('Full name', input('fullName'), 'Optional.'),
    field('Email', input('email'), 'Optional.'),
    field('Groups', input('groups'), 'Optional, with spaces between.'),
  ];
  formDialog('Invite a user', fields, 'Invite', async (values) =>
    showInvitation(await call('POST', '/api/v1/users', { ...values, groups: words(values.groups) })),
  );
}

/** @param {User} user */
function showServiceTokens({ name, serviceTokens = [] }) {
  if (!serviceTokens.length) return;
  const rows = table(serviceTokens, (token) => token.id, {
    Token: (token) => twoLines(token.name ?? token.id, `${token.role} of ${token.tenant ?? 'the server'}`),
    State: (token) => (token.revoked ? 'revoked' : h('strong', 'still works')),
  });
  dialog(`Service tokens that ${name} made`, (close) => [rows, h('div.actions', button('Done', close))]);
}

/** @param {string} name */
function askToDisable(name) {
  const keep = input('keepTokens', { type: 'checkbox', value: 'true' });
  const fields = [
    h('p', `${name === me.user ? 'Your own' : 'Their'} sessions and tokens end at once.`),
    h('label.field.check', keep, h('span', 'Keep the teams’ service tokens that they made')),
  ];
  /** @param {Record<string, string>} values */
  const disable = async ({ keepTokens }) =>
    showServiceTokens(await call('POST', path`/api/v1/users/${name}/disable`, { keepTokens: Boolean(keepTokens) }));
  formDialog(`Disable ${name}?`, fields, 'Disable', disable, 'danger');
}

/** @param {User} user */
function userActions({ name, state, provider }) {
  const post = (/** @type {string} */ action) => call('POST', path`/api/v1/users/${name}/${action}`, {});
  if (state === 'disabled') return button('Enable', () => post('enable'));
  return h(
    'div.actions',
    !provider && button('New invitation', () => post('invite').then(showInvitation)),
    button('Disable', () => askToDisable(name), { class: 'wary' }),
  );
}

const TONES = { active: 'good', invited: 'waiting', disabled: 'stopped' };

/** @param {User[]} users */
const userTable = (users) =>
  table(users, (user) => user.name, {
    User: (user) => twoLines(h('strong', user.name), user.fullName),
    State: ({ state }) => badge({ tone: TONES[state], text: state }),
    From: (user) => user.provider ?? 'local',
    Roles: ({ serverAdmin, teams }) =>
      chips([...(serverAdmin ? ['server-admin'] : []), ...teams.map(({ name, role }) => `${role} of ${name}`)]),
    'Signed in': (user) => when('ago', user.signedInAt) ?? 'never',
    _Actions: userActions,
  });

/** @param {Visit} visit */
export function usersPage({ signal }) {
  /** @returns {Promise<{ items: User[] }>} */
  const load = () => get('/api/v1/users');
  const region = live(signal, about('audit'), load, ({ items }) => {
    const users = items.filter(({ teams }) => !chosenTeam() || teams.some(({ name }) => name === chosenTeam()));
    return h(
      'div.card',
      users.length ? userTable(users) : empty('No users', 'A provider’s appear once they have signed in.'),
    );
  });
  return [heading('Users', { actions: may.runServer() && addButton('Invite a user', askForUser) }), region.element];
}
