// Teams, cells, and which team is placed on which cell.
import { call, create, list, may, urlOf, withQuery } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence, when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { field, formDialog, input, select } from '../ui/forms.js';
import { deleteButton, healthOf } from '../ui/machines.js';
import { addButton, advice, badge, button, chips, empty, heading, table, twoLines } from '../ui/parts.js';
import { loadStorage, storageText } from '../ui/teams.js';

/** @param {Resource} object */
const nameOf = (object) => object.metadata.name;

/** @param {Resource} object */
function stateCell(object) {
  const health = healthOf(object);
  return twoLines(badge(health), health.message && [h('div', sentence(health.message)), advice(health.remedy)]);
}

function askForTeam() {
  const fields = field(
    'Name',
    input('metadata.name', { required: true, placeholder: 'payments' }),
    'It gets the namespace team-NAME, and a place on a cell.',
  );
  formDialog('New team', fields, 'Create', ({ 'metadata.name': name }) =>
    create('Team', name, { namespaces: [`team-${name}`], pipelines: { agentNamespace: `team-${name}` } }),
  );
}

/** @param {Resource} team @param {Resource[]} cells */
function askForChanges(team, cells) {
  const { cell = '', maxConcurrentBuilds = 0, retention } = team.spec.pipelines;
  const choices = {
    '': 'Any with room',
    ...Object.fromEntries([...cells.map(nameOf), cell].filter(Boolean).map((name) => [name, name])),
  };
  const fields = [
    field('Cell', select('cell', choices, cell), 'Moving a team interrupts its running builds.'),
    field(
      'Builds at once',
      input('most', { type: 'number', min: 0, required: true, value: maxConcurrentBuilds }),
      '0 is no limit.',
    ),
    field(
      'Storage budget',
      input('spec.pipelines.retention.maxStorage', { value: retention?.maxStorage ?? '', placeholder: '50Gi' }),
      'Past it, the oldest artifacts and logs are removed. Leave it empty for the server’s default.',
    ),
  ];
  formDialog(`Team ${nameOf(team)}`, fields, 'Save', (values) => {
    const maxStorage = values['spec.pipelines.retention.maxStorage'] || null;
    const pipelines = {
      cell: values.cell || null,
      maxConcurrentBuilds: Number(values.most) || null,
      retention: retention || maxStorage ? { maxStorage } : undefined,
    };
    return call('PATCH', urlOf(team), { spec: { pipelines } });
  });
}

/** @param {Visit} visit */
export function teamsPage({ signal }) {
  const consequence =
    'Its runs end, and its runners, pipelines, tokens and Secrets are deleted. This cannot be undone.';
  const load = () => Promise.all([list('teams'), list('cells'), list('runners'), loadStorage()]);
  const region = live(signal, about('Team', 'Cell', 'Runner', 'ping'), load, ([teams, cells, runners, storage]) => {
    const used = new Map(storage.map((each) => [each.tenant, storageText(each)]));
    const owned = Map.groupBy(runners, (runner) => runner.spec.team);
    const rows = table(teams, nameOf, {
      Team: (team) =>
        twoLines(
          h('a.subject', { href: withQuery('/', { team: nameOf(team) }) }, nameOf(team)),
          team.spec.namespaces?.join(', '),
        ),
      State: stateCell,
      Cell: (team) => team.status?.placement?.cell,
      Runners: (team) => {
        const own = owned.get(nameOf(team)) ?? [];
        return own.length
          ? `${own.filter((runner) => runner.status?.connected).length} of ${own.length} connected`
          : 'none';
      },
      'Builds at once': (team) => team.spec.pipelines?.maxConcurrentBuilds || 'no limit',
      Storage: (team) => used.get(nameOf(team)),
      Created: (team) => when('ago', team.metadata.creationTimestamp),
      _Actions: (team) =>
        h(
          'div.actions',
          team.spec.pipelines && button('Edit', () => askForChanges(team, cells)),
          deleteButton(team, consequence, '/admin/teams'),
        ),
    });
    return h(
      'div.card',
      teams.length
        ? rows
        : empty('No teams yet', 'A team owns machines and builds, and sees no other’s. Add one with New team.'),
    );
  });
  return [heading('Teams', { actions: may.runServer() && addButton('New team', askForTeam) }), region.element];
}

/** @param {Visit} visit */
export function cellsPage({ signal }) {
  const load = () => Promise.all([list('cells'), list('teams')]);
  const region = live(signal, about('Team', 'Cell'), load, ([cells, teams]) => {
    /** @param {Resource} cell */
    const placedOn = ({ metadata }) =>
      teams.filter(
        ({ status }) =>
          status?.placement?.cell === metadata.name && status.placement.cellNamespace === metadata.namespace,
      );
    const rows = table(cells, urlOf, {
      Cell: (cell) => twoLines(h('strong', nameOf(cell)), cell.metadata.namespace),
      State: stateCell,
      Engine: (cell) => cell.spec.engine,
      Address: (cell) => cell.spec.url ?? cell.status?.url ?? h('span.quiet', 'the server’s own'),
      Room: ({ spec, status }) =>
        spec.maxTenants ? `${status?.tenants ?? 0} of ${spec.maxTenants} teams` : 'no limit',
      Teams: (cell) => chips(placedOn(cell).map(nameOf)),
    });
    return h(
      'div.card',
      cells.length ? rows : empty('No cells', 'Without one, nothing can run. Add a Cell with varroactl apply.'),
    );
  });
  const note = h(
    'p.quiet',
    'A cell runs the builds of the teams that are placed on it. To move a team, edit it under ',
    h('a', { href: '/admin/teams' }, 'Teams'),
    '.',
  );
  return [heading('Cells'), note, region.element];
}
