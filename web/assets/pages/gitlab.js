// GitLab runners of both kinds, and those that may have been left in GitLab.
import { call, get, list, may, path, withQuery } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence, when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { chosenTeam, to } from '../lib/router.js';
import { confirmFirst, field, formDialog, input, select, words } from '../ui/forms.js';
import { healthOf } from '../ui/machines.js';
import { addButton, advice, badge, button, chips, empty, heading, notice, table, twoLines } from '../ui/parts.js';
import { ownerOf, teamField } from '../ui/teams.js';

const API_VERSION = 'gitlab.k8s.alekc.dev/v1beta2';
const ORPHANS = 'gitlab-orphans';
/** @type {Record<string, string>} */
const TONES = { Registering: 'waiting', Starting: 'waiting', CloudPaused: 'paused' };

/** @typedef {Resource & { data?: Record<string, string> }} ConfigMap */

/** @param {Resource} object */
const addressOf = ({ kind, metadata: { namespace = '', name } }) =>
  `/apis/${API_VERSION}` + path`/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;

/** A Runner is its own one entry. @param {Resource} object @returns {Record<string, any>[]} */
function entriesOf({ spec, status = {} }) {
  if (!spec.entries) return [{ ...spec, id: status.runner_id, expiry: status.token_expires_at }];
  return spec.entries.map((/** @type {{ name: string }} */ entry) => ({
    ...entry,
    id: new Map(Object.entries(status.runner_ids ?? {})).get(entry.name),
    expiry: new Map(Object.entries(status.token_expires_at ?? {})).get(entry.name),
  }));
}

/** @param {Record<string, any>} entry */
function describeEntry({ name, authentication, id, expiry }) {
  const identity = authentication.token ? 'own token' : id ? `#${id}` : 'not created yet';
  return twoLines(
    [name && `${name}: `, identity, ' ', chips(authentication.create_options?.tag_list)],
    expiry && ['Its token expires ', when('until', expiry)],
  );
}

/** @param {Resource} object @param {string[]} shownAbove */
function stateCell(object, shownAbove) {
  const health = healthOf(object);
  /** @type {string[]} */
  const warnings = object.status?.warnings ?? [];
  const tone = TONES[object.status?.conditions?.[0]?.reason] ?? health.tone;
  return twoLines(badge({ tone, text: health.text }), [
    h('div', advice(health.message)),
    warnings.map((text) => !shownAbove.includes(text) && h('div', `Warning: ${text}`)),
  ]);
}

/** @param {Resource} object */
function managerCell({ metadata, status }) {
  return status?.cloud
    ? h('a', { href: to(path`/machines/clouds/${status.cloud}`) }, status.cloud)
    : twoLines('Yours to run', h('code', `varroactl gitlab config ${metadata.name} -n ${metadata.namespace}`));
}

/** @param {Resource} object */
function deleteButton(object) {
  const consequence = entriesOf(object).some(({ id }) => id)
    ? 'Its manager stops, and what Varroa created is deleted in GitLab. Running jobs are lost.'
    : 'Its manager stops. A runner that you created stays in GitLab.';
  const remove = () => call('DELETE', addressOf(object));
  const ask = () => confirmFirst(`Delete the GitLab runner ${object.metadata.name}?`, consequence, 'Delete', remove);
  return button('Delete', ask, { class: 'wary' });
}

/** @param {ConfigMap} orphans */
function orphansNotice({ metadata: { namespace = '' }, data = {} }) {
  const clear = () => call('DELETE', path`/api/v1/namespaces/${namespace}/configmaps/${ORPHANS}`);
  const lines = Object.values(data).map((text) => h('p', `${sentence(text)}.`));
  return notice('warning', 'Runners may be left in GitLab', lines, may.administer() && button('Dismiss', clear));
}

/** @param {Record<string, string>} values */
function authenticationFor({ mode, token, owner, tags }) {
  if (mode === 'own') return { token: { value: token } };
  const scope = mode === 'instance' ? {} : { [`${mode}_id`]: Number(owner) || null };
  return {
    access_token: { value: token },
    create_options: { runner_type: `${mode}_type`, ...scope, tag_list: words(tags) },
  };
}

async function askForRunner() {
  const team = await teamField('team');
  const modes = {
    project: 'Create it for a project',
    group: 'Create it for a group',
    instance: 'Create it for the whole GitLab',
    own: 'I have created it',
  };
  const fields = [
    team.control,
    field('Name', input('metadata.name', { required: true, placeholder: 'ci' })),
    field('GitLab', input('spec.gitlab_instance_url', { required: true, placeholder: 'https://gitlab.com/' })),
    field('Runner', select('mode', modes, 'project')),
    field(
      'Token',
      input('token', { type: 'password', required: true }),
      'An access token with the scope create_runner, or the token of the runner that you created.',
    ),
    field('Project or group id', input('owner', { type: 'number', min: 1 })),
    field('Tags', input('tags', { placeholder: 'linux, docker' }), 'For a runner that Varroa creates.'),
  ];
  formDialog('New GitLab runner', fields, 'Create', (values) =>
    call('POST', `/apis/${API_VERSION}` + path`/namespaces/${team.namespace(values.team)}/runners`, {
      metadata: { name: values['metadata.name'] },
      spec: { gitlab_instance_url: values['spec.gitlab_instance_url'], authentication: authenticationFor(values) },
    }),
  );
}

/** @returns {Promise<[Resource[], Resource[], ConfigMap[]]>} */
async function load() {
  const [teams, runners, multiRunners, orphans] = await Promise.all([
    list('teams'),
    get(`/apis/${API_VERSION}/runners`),
    get(`/apis/${API_VERSION}/multirunners`),
    get(withQuery('/api/v1/configmaps', { fieldSelector: `metadata.name=${ORPHANS}` })),
  ]);
  return [teams, [...runners.items, ...multiRunners.items], orphans.items];
}

/** @param {Visit} visit */
export function gitlabPage({ signal }) {
  const region = live(signal, about('GitLabRunner', 'MultiRunner', 'ConfigMap'), load, ([teams, all, allOrphans]) => {
    const isInView = (/** @type {Resource} */ object) => !chosenTeam() || ownerOf(teams, object) === chosenTeam();
    const objects = all.filter(isInView);
    const orphans = allOrphans.filter(isInView);
    const shownAbove = orphans.flatMap(({ data = {} }) => Object.values(data));
    const rows = table(objects, addressOf, {
      Runner: ({ metadata, spec }) => twoLines(h('strong', metadata.name), spec.gitlab_instance_url),
      Team: !chosenTeam() && ((object) => ownerOf(teams, object) || object.metadata.namespace),
      State: (object) => stateCell(object, shownAbove),
      'In GitLab': (object) => entriesOf(object).map(describeEntry),
      Manager: managerCell,
      _Actions: may.administer() && ((object) => h('div.actions', deleteButton(object))),
    });
    const help = 'Varroa creates a runner in GitLab, keeps its token valid, and runs its manager on the team’s cloud.';
    return [orphans.map(orphansNotice), h('div.card', objects.length ? rows : empty('No GitLab runners', help))];
  });
  const actions = may.administer() && addButton('New runner', askForRunner);
  return [heading('GitLab runners', { actions }), region.element];
}
