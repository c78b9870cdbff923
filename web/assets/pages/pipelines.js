// Stored pipelines: their list, each one's page, and the forms that make and start them.
import { call, create, get, GROUP, list, may, path, urlOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { listen } from '../lib/events.js';
import { sentence, when } from '../lib/format.js';
import { live } from '../lib/live.js';
import { chosenTeam, go, param, to } from '../lib/router.js';
import {
  either,
  field,
  filters,
  formDialog,
  freeParameters,
  freeParameterValues,
  input,
  parameterFields,
  parameterValues,
  textArea,
} from '../ui/forms.js';
import { deleteButton, healthOf } from '../ui/machines.js';
import {
  addButton,
  badge,
  button,
  chips,
  empty,
  facts,
  heading,
  mark,
  notice,
  showMore,
  table,
  twoLines,
} from '../ui/parts.js';
import { loadRuns, pageOf, recordOf, runHistory, stateOf } from '../ui/runs.js';
import { ownerOf, teamField } from '../ui/teams.js';
import { runBrowser, startRun } from './runs.js';

const PAGE = 25;
const HISTORY = 20;

/** @param {Resource} pipeline */
export const pipelineLink = ({ metadata: { namespace = '', name } }) => to(path`/pipelines/${namespace}/${name}`);

/** @param {Resource} pipeline @param {string} tenant */
function runButton({ metadata: { name }, spec, status }, tenant, kind = '') {
  /** @type {Parameter[] | undefined} */
  const parameters = status?.parameters;
  const fields = () => [
    parameters ? parameterFields(parameters) : freeParameters(),
    spec.source && field('Branch, tag or PR-N', input('ref', { placeholder: spec.source.ref || 'the default branch' })),
    parameters?.length === 0 && h('p.quiet', 'It has no parameters.'),
  ];
  const ask = () =>
    formDialog(`Run ${name}`, fields(), 'Start', async (values) => {
      const params = parameters ? parameterValues(parameters, values) : freeParameterValues(values.params);
      return startRun({ tenant, pipeline: name, params, ref: values.ref || undefined });
    });
  return may.build() && button('Run', ask, { class: kind });
}

/** @param {Resource} pipeline @returns {string[]} */
function triggersOf({ spec: { source, triggers = {} } }) {
  const { push, pullRequests = !source?.ref, cron, pollSCM } = triggers;
  return [
    source && push && 'push',
    source && pullRequests && 'pull requests',
    cron && `cron ${cron}`,
    pollSCM && `poll ${pollSCM}`,
  ].filter(Boolean);
}

async function askForPipeline() {
  const team = await teamField('tenant');
  const source = [
    field('Repository', input('spec.source.url', { required: true, placeholder: 'https://git.example/app.git' })),
    h(
      'div.pair',
      field('Branch', input('spec.source.ref', { placeholder: 'the default' })),
      field('File', input('spec.source.path', { placeholder: 'Jenkinsfile' })),
    ),
    field(
      'Credential',
      input('spec.source.credentialRef'),
      'For a private repository: the name of one of the team’s Secrets.',
    ),
  ];
  const fields = [
    team.control,
    field('Name', input('metadata.name', { required: true, placeholder: 'app' })),
    either('Where its Jenkinsfile is', 'way', {
      source: ['In a repository', source],
      script: ['Written here', field('Jenkinsfile', textArea('spec.script', { required: true, rows: 12 }))],
    }),
  ];
  formDialog('New pipeline', fields, 'Create', async (values) => {
    const given = ['url', 'ref', 'path', 'credentialRef'].map((name) => [
      name,
      values[`spec.source.${name}`] || undefined,
    ]);
    const spec = values.way === 'script' ? { script: values['spec.script'] } : { source: Object.fromEntries(given) };
    go(pipelineLink(await create('Pipeline', values['metadata.name'], spec, team.namespace(values.tenant))));
  });
}

/** @param {{ pipeline: Resource, team: string, runs: Run[] }[]} rows */
const pipelineTable = (rows) =>
  table(rows, ({ pipeline }) => pipelineLink(pipeline), {
    Pipeline: ({ pipeline, runs: [last] }) =>
      h(
        'div.marked',
        mark(last ? stateOf(last) : { tone: 'skipped', text: 'Never run' }),
        twoLines(
          h('a.subject', { href: pipelineLink(pipeline) }, pipeline.metadata.name),
          h('span.clipped', pipeline.spec.source?.url),
        ),
      ),
    Team: !chosenTeam() && (({ team }) => team),
    'Latest run': ({ runs: [last] }) =>
      last
        ? twoLines(
            h('a', { href: pageOf(last) }, `#${last.number} ${stateOf(last).text}`),
            when('ago', last.submittedAt),
          )
        : h('span.quiet', 'None yet'),
    History: ({ runs }) => runs.length > 0 && twoLines(runHistory(runs, HISTORY), recordOf(runs)),
    _Actions: ({ pipeline, team }) => runButton(pipeline, team),
  });

/** @param {Visit} visit */
export function pipelinesPage({ signal }) {
  let most = PAGE;
  /** Only the pipeline that has news is read again. @type {Map<string, Promise<{ items: Run[] }>>} */
  const histories = new Map();
  /** @param {News} news */
  const concerns = (news) =>
    news.kind === 'Pipeline' || (news.event === 'run' && histories.delete(`${news.tenant} ${news.pipeline}`));
  /** @param {string} tenant @param {string} pipeline */
  async function historyOf(tenant, pipeline) {
    const key = `${tenant} ${pipeline}`;
    const history = histories.get(key) ?? loadRuns({ tenant, pipeline }, HISTORY);
    histories.set(key, history);
    history.catch(() => histories.delete(key));
    return (await history).items;
  }
  async function load() {
    const [teams, all] = await Promise.all([list('teams'), list('pipelines')]);
    const found = all
      .map((pipeline) => ({ pipeline, team: ownerOf(teams, pipeline) }))
      .filter(
        ({ pipeline, team }) =>
          (!chosenTeam() || team === chosenTeam()) && pipeline.metadata.name.includes(param('search').toLowerCase()),
      );
    const rows = found
      .slice(0, most)
      .map(async (row) => ({ ...row, runs: row.team ? await historyOf(row.team, row.pipeline.metadata.name) : [] }));
    return { rows: await Promise.all(rows), hasMore: found.length > most };
  }
  function more() {
    most += PAGE;
    return region.refresh();
  }
  listen(signal, (news) => news.event === 'ready' && histories.clear());
  const region = live(signal, concerns, load, ({ rows, hasMore }) => {
    const none = param('search')
      ? empty('No pipeline matches', 'Try another name.')
      : empty(
          'No pipelines yet',
          `A pipeline is a Jenkinsfile with a name and a history. ${may.build() ? 'Add one with New pipeline.' : 'A developer of the team can add one.'}`,
        );
    return h('div.card', rows.length ? pipelineTable(rows) : none, hasMore && showMore(more));
  });
  return [
    heading('Pipelines', { actions: may.build() && addButton('New pipeline', askForPipeline) }),
    h('div.filters', filters(region.refresh).text('search', 'Search pipelines')),
    region.element,
  ];
}

/** @param {Visit} visit */
export function pipelinePage({ params: [namespace, name], signal }) {
  async function load() {
    /** @type {[Resource, Resource[]]} */
    const [pipeline, teams] = await Promise.all([
      get(GROUP + path`/namespaces/${namespace}/pipelines/${name}`),
      list('teams'),
    ]);
    return { pipeline, tenant: ownerOf(teams, pipeline) };
  }
  const head = live(
    signal,
    (news) => news.kind === 'Pipeline' && news.name === name,
    load,
    ({ pipeline, tenant }) => {
      const { source, script, paused } = pipeline.spec;
      const { pollError, commitStatusError } = pipeline.status ?? {};
      const pause =
        may.build() &&
        button(paused ? 'Resume' : 'Pause', () => call('PATCH', urlOf(pipeline), { spec: { paused: !paused } }));
      const health = healthOf(pipeline);
      const remove = may.build() && deleteButton(pipeline, 'Its runs stay until they expire.', to('/pipelines'));
      const details = facts({
        Team: tenant,
        Repository: source?.url,
        Branch: source?.ref,
        File: source?.path,
        Triggers: chips(triggersOf(pipeline)),
        'Next scheduled run': when('until', pipeline.status?.nextCronAt),
        Parameters: chips(pipeline.status?.parameters?.map((/** @type {Parameter} */ each) => each.name)),
      });
      return [
        heading(name, {
          above: h('a', { href: to('/pipelines') }, 'Pipelines'),
          beside: paused && badge(health),
          actions: [pause, remove, runButton(pipeline, tenant, 'primary')],
        }),
        health.tone === 'bad' && health.message && notice('bad', health.text, sentence(health.message)),
        pollError && notice('warning', 'The last poll failed', sentence(pollError)),
        commitStatusError && notice('warning', 'The last commit status was not posted', sentence(commitStatusError)),
        h(
          'div.card.padded.stack',
          details,
          script && h('details', h('summary', 'Jenkinsfile'), h('pre.block', script)),
        ),
      ];
    },
  );
  let tenant = '';
  const scope = async () => ({ pipeline: name, tenant: (tenant ||= (await load()).tenant) });
  const none = empty('It has not run yet', 'Start it with Run.');
  return [head.element, runBrowser(signal, scope, (news) => news.pipeline === name, none)];
}
