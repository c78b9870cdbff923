// Runs, filtered by the address, and the form that starts one.
import { call, may } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { live } from '../lib/live.js';
import { go, param, to } from '../lib/router.js';
import {
  either,
  field,
  filters,
  formDialog,
  freeParameters,
  freeParameterValues,
  input,
  textArea,
} from '../ui/forms.js';
import { addButton, card, empty, heading, showMore } from '../ui/parts.js';
import { loadRuns, pageOf, recordOf, runHistory, runTable, STATES } from '../ui/runs.js';
import { teamField } from '../ui/teams.js';

const PAGE = 50;
const LINKED_FILTERS = ['pipeline', 'job', 'node'];

/** Submits a run, and goes to its page. @param {object} request */
export const startRun = async (request) => go(pageOf(await call('POST', '/api/v1/runs', request)));

async function askForRun() {
  const fields = [
    (await teamField('tenant')).control,
    either('What to run', 'way', {
      command: [
        'A command',
        [
          field(
            'Command',
            textArea('command', { required: true, rows: 3, placeholder: 'make test' }),
            'Run by sh, in a fresh directory.',
          ),
          h(
            'div.pair',
            field('Label', input('label', { placeholder: 'any runner' })),
            field('Image', input('image', { placeholder: 'none' })),
          ),
        ],
      ],
      script: [
        'A Jenkinsfile',
        [field('Jenkinsfile', textArea('script', { required: true, rows: 10 })), freeParameters()],
      ],
    }),
    field(
      'Repository',
      input('repositories[0].url', { placeholder: 'https://git.example/app.git' }),
      'Optional, and public.',
    ),
  ];
  formDialog(
    'New run',
    fields,
    'Start',
    async ({ tenant, way, command, label, image, script, params, 'repositories[0].url': url }) =>
      startRun({
        tenant,
        repositories: url ? [{ url }] : undefined,
        ...(way === 'command'
          ? { command: ['sh', '-c', command], label, image: image || undefined }
          : { script, params: freeParameterValues(params) }),
      }),
  );
}

/**
 * The filters, the history and the table.
 * @param {AbortSignal} signal
 * @param {() => Promise<Record<string, string>>} scope the filters that the user cannot change
 * @param {(news: News) => boolean} concerns
 * @param {Child} whenNone
 */
export function runBrowser(signal, scope, concerns, whenNone) {
  let most = PAGE;
  async function load() {
    const status = param('status');
    const byStatus = { [status === 'QUEUED' || status === 'RUNNING' ? 'state' : 'result']: status };
    return loadRuns({ ...byStatus, search: param('search'), job: param('job'), ...(await scope()) }, most);
  }
  function more() {
    most += 2 * PAGE;
    return region.refresh();
  }
  const region = live(signal, concerns, load, ({ items, more: hasMore }) => {
    const isFiltered = ['status', 'search', ...LINKED_FILTERS].some(param);
    const reset = h('a.button', { href: to(location.pathname) }, 'Clear the filters');
    const none = isFiltered
      ? empty('No run matches', hasMore ? 'Older runs have not been searched yet.' : 'Try fewer filters.', reset)
      : whenNone;
    return [
      items.length > 1 &&
        card(
          'History',
          h('div.padded', runHistory(items, Math.min(Math.max(items.length, PAGE / 2), PAGE), true)),
          h('span.quiet', recordOf(items.slice(0, PAGE))),
        ),
      h(
        'div.card',
        { key: 'runs' },
        items.length ? runTable(items) : none,
        hasMore && showMore(more, 'Show older runs'),
      ),
    ];
  });
  const { text, choice } = filters(region.refresh);
  const statuses = Object.fromEntries(Object.entries(STATES).map(([value, state]) => [value, state.text]));
  const linked = LINKED_FILTERS.filter(param).map((name) =>
    h('a.button', { href: to(location.pathname), title: 'Remove this filter' }, `${name}: ${param(name)} ×`),
  );
  return [
    h(
      'div.filters',
      text('search', 'Search runs'),
      choice('status', 'Status', { '': 'Any status', ...statuses }),
      linked,
    ),
    region.element,
  ];
}

/** @param {Visit} visit */
export function runsPage({ signal }) {
  const scope = async () => Object.fromEntries(LINKED_FILTERS.map((name) => [name, param(name)]));
  const none = empty('No runs yet', [
    'Start one with New run, or from a terminal: ',
    h('code', 'varroactl run --follow -- make'),
  ]);
  return [
    heading('Runs', { actions: may.build() && addButton('New run', askForRun) }),
    runBrowser(signal, scope, (news) => news.event === 'run' || news.kind === 'Runner', none),
  ];
}
