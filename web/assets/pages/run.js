// One run: what it is doing or waiting for, its stages, and its log and results.
import { call, get, list, may, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, duration, elapsed, sentence, when } from '../lib/format.js';
import { live } from '../lib/live.js';
import { go, param, setParams, to } from '../lib/router.js';
import { logPanel } from '../log/panel.js';
import { confirmFirst, form, parameterFields, parameterValues, submitButton } from '../ui/forms.js';
import { advice, badge, button, chips, facts, heading, notice } from '../ui/parts.js';
import {
  cancelButton,
  commandOf,
  failedStageOf,
  loadQueue,
  pageOf,
  stateOf,
  STATES,
  titleOf,
  wayOut,
} from '../ui/runs.js';
import { stageGraph } from '../ui/stages.js';
import { namespaceOf } from '../ui/teams.js';
import { artifactsTab, changesTab, findingsTab, testsTab } from './run-results.js';

/** @type {Record<string, (id: string, signal: AbortSignal) => Child>} */
const TABS = { tests: testsTab, findings: findingsTab, artifacts: artifactsTab, changes: changesTab };
/** @type {Record<string, string>} */
const CAUSES = { PullRequest: 'Pull request', Cron: 'Schedule' };
/** In the order in which they happen. @type {Record<string, string>} */
const PHASES = {
  queueMs: 'queue',
  createMs: 'create',
  scheduleMs: 'schedule',
  pullMs: 'pull',
  startMs: 'start',
  checkoutMs: 'checkout',
  connectMs: 'connect',
};

/** @param {Run} run @param {Question} question */
function questionNotice(run, { name, message, ok, parameters, excludes }) {
  const answer = (/** @type {object} */ body) => call('POST', path`/api/v1/runs/${run.id}/input`, { name, ...body });
  const buttons = [submitButton(ok || 'Proceed'), button('Abort', () => answer({ approve: false }))];
  const body = may.build(run.tenant)
    ? form(parameterFields(parameters), buttons, (values) =>
        answer({ approve: true, params: parameterValues(parameters, values) }),
      )
    : 'A developer of the team can answer.';
  const title = excludes ? `${message} (not for ${excludes} to approve)` : message;
  return h('div', { key: `input ${name} ${message}` }, notice('question', title, body));
}

/** @param {Run} run */
function approvalNotice(run) {
  const commit = run.repositories?.[0]?.commit?.slice(0, 10);
  const risk = `The commit ${commit} of ${run.pullRequest?.fork} will get your team’s machines and credentials. Read it first.`;
  const approve = () =>
    confirmFirst(`Approve ${titleOf(run)}?`, risk, 'Approve and run', () =>
      call('POST', path`/api/v1/runs/${run.id}/approve`),
    );
  return notice(
    'question',
    'This pull request is from a fork, and needs approval',
    may.build(run.tenant) ? risk : 'A developer of the team can approve it.',
    may.build(run.tenant) && button('Approve', approve, { class: 'primary' }),
  );
}

/** @param {Run} run @param {Why | undefined} why @param {Run | undefined} place its item in the queue */
function statusNotice(run, why, place) {
  if (run.awaitsApproval && !run.result) return approvalNotice(run);
  const failed = run.result === 'FAILURE' && failedStageOf(run);
  if (failed) return notice('bad', `Failed in ${failed.name}`, sentence(run.reason));
  if (run.result) return run.reason && run.result !== 'SUCCESS' && notice(stateOf(run).tone, sentence(run.reason));
  if (!why || ['Running', 'Input', 'Finished'].includes(why.code)) return null;
  const position =
    place &&
    h(
      'div.quiet',
      `Position ${place.position} in the team’s queue`,
      place.estimatedStartAt && [', and should start ', when('until', place.estimatedStartAt)],
      '.',
    );
  const step = !why.nextStep?.startsWith('wait; for its progress') && h('div', advice(why.nextStep));
  return notice('waiting', sentence(why.message), [step, position], wayOut(why, run.tenant));
}

/** @param {Run} run */
function startDelay({ startDelay: delays = {} }) {
  const spent = Object.entries(PHASES).flatMap(([field, name], index) =>
    delays[field] ? [{ name, index, ms: delays[field] }] : [],
  );
  const shade = (/** @type {number} */ index) => `var(--phase-${index})`;
  return (
    spent.length > 0 &&
    h(
      'div.delay',
      h(
        'div.strip',
        spent.map(({ index, ms }) => h('i', { style: { 'flex-grow': String(ms), background: shade(index) } })),
      ),
      spent.map(({ name, index, ms }) =>
        h('span', h('i', { style: { background: shade(index) } }), `${name} ${duration(ms)}`),
      ),
    )
  );
}

/** The address is the forge's word, so only a web one becomes a link. @param {Run} run */
function pullRequest({ pullRequest: request }) {
  const href = /^https?:\/\//.test(request?.url ?? '') && request?.url;
  return (
    request && [href ? h('a', { href, rel: 'noreferrer' }, request.title) : request.title, ` by ${request.author}`]
  );
}

/** @param {Run} run */
function details(run) {
  const sources = run.repositories?.map(({ url, ref, commit }) =>
    h(
      'div',
      url,
      ref && ` at ${ref.replace(/^refs\/heads\//, '')}`,
      commit && [' ', h('code', { title: commit }, commit.slice(0, 10))],
    ),
  );
  const command = commandOf(run);
  return h(
    'div.card.padded.stack',
    { key: 'details' },
    run.description && h('p', run.description),
    facts({
      Team: run.tenant,
      Submitted: [when('ago', run.submittedAt), run.submittedBy && ` by ${run.submittedBy}`],
      Cause: run.upstream
        ? h('a', { href: pageOf({ id: run.upstream }) }, run.cause)
        : (CAUSES[run.cause ?? ''] ?? run.cause),
      'Pull request': pullRequest(run),
      'Approved by': run.approvedBy,
      Protected: run.protected ? 'yes' : null,
      [run.result ? 'Took' : stateOf(run) === STATES.QUEUED ? 'Waiting for' : 'Running for']: elapsed(run),
      On: run.nodes?.join(', ') ?? run.node,
      Kept: run.kept ? 'for ever' : null,
      Label: run.label,
      Image: run.image,
      'Exit code': run.exitCode,
      'Retry of': run.retryOf && h('a', { href: pageOf({ id: run.retryOf }) }, run.retryOf),
      Source: sources?.length ? sources : null,
      Parameters: chips(Object.entries(run.parameters ?? {}).map((pair) => pair.join('='))),
      'Start delay': startDelay(run),
    }),
    command && h('pre.block.command', { tabindex: 0, 'aria-label': 'Command' }, command),
  );
}

/** @param {Run} run @param {string} current @param {(tab: string) => void} choose */
function tabBar({ tests, findings, artifacts, changes, brokenReports }, current, choose) {
  const total = tests.passed + tests.failed + tests.skipped;
  const trouble = tests.failed ? `${tests.failed} failed` : brokenReports && `${count(brokenReports, 'report')} broken`;
  const counts = { log: 0, tests: trouble || total, findings, artifacts: artifacts?.files, changes: changes?.length };
  const tabs = Object.entries(counts).map(([tab, number]) =>
    h(
      'button',
      { type: 'button', 'aria-pressed': String(tab === current), onclick: () => choose(tab) },
      tab[0].toUpperCase() + tab.slice(1),
      Boolean(number) && h('span.chip', { class: tab === 'tests' && trouble ? 'tone-bad' : null }, number),
    ),
  );
  return h('div.tabs', { key: 'tabs', role: 'group', 'aria-label': 'Results' }, tabs);
}

/** @param {Run} run */
function finishedActions(run) {
  const url = path`/api/v1/runs/${run.id}`;
  const retry = async () => go(pageOf(await call('POST', `${url}/retry`)));
  async function remove() {
    await call('DELETE', url);
    go(to('/runs'));
  }
  const askToRemove = () =>
    confirmFirst(
      `Delete ${titleOf(run)}?`,
      'Its log and artifacts go with it. This cannot be undone.',
      'Delete',
      remove,
    );
  return [
    button('Retry', retry),
    button(run.kept ? 'Stop keeping' : 'Keep', () => call('POST', `${url}/${run.kept ? 'unkeep' : 'keep'}`)),
    may.administer(run.tenant) && !run.kept && button('Delete', askToRemove, { class: 'wary' }),
  ];
}

/** @param {Run} run */
function lossNotice({ logRemoved, artifactsRemoved, logCut }) {
  if (logRemoved) return notice('warning', 'Its log, report and artifacts were removed to make room');
  if (logCut) return notice('warning', `The end of its log was not kept, because ${logCut}`);
  return artifactsRemoved && notice('warning', 'Its artifacts have been removed');
}

/** @param {Run} run */
async function pipelinePageOf({ tenant, pipeline }) {
  const team = pipeline ? (await list('teams')).find((each) => each.metadata.name === tenant) : undefined;
  return team && pipeline ? to(path`/pipelines/${namespaceOf(team)}/${pipeline}`) : '';
}

/** @param {Visit} visit */
export function runPage({ params: [id], signal }) {
  const url = path`/api/v1/runs/${id}`;
  const body = h('div.results');
  const results = h('div');
  const currentTab = () => (Object.hasOwn(TABS, param('tab')) ? param('tab') : 'log');
  /** @type {ReturnType<typeof logPanel> | undefined} */
  let log;
  let tabVisit = new AbortController();
  let isWaiting = true;
  /** @type {string | undefined} */
  let parentPage;

  function showTab() {
    tabVisit.abort();
    tabVisit = new AbortController();
    log ??= logPanel(id, signal);
    if (!body.firstChild) body.append(log.element, results);
    log.element.hidden = currentTab() !== 'log';
    results.replaceChildren(h('div', TABS[currentTab()]?.(id, AbortSignal.any([signal, tabVisit.signal]))));
  }

  /** @param {string} tab */
  function chooseTab(tab) {
    setParams({ tab: tab === 'log' ? '' : tab, search: '' });
    showTab();
    head.redraw();
  }

  /** @param {Run} run @param {Stage} stage */
  function showStage(run, stage) {
    chooseTab('log');
    log?.showStage(stage.name, run.stages.filter((other) => other.name === stage.name && other.id < stage.id).length);
  }

  async function load() {
    /** @type {Run} */
    const run = await get(url);
    if (!log) showTab();
    parentPage ??= await pipelinePageOf(run);
    /** @type {Why | undefined} */
    const why = run.result ? undefined : await get(`${url}/why`);
    isWaiting = Boolean(why && why.code !== 'Running');
    const queue = isWaiting ? (await loadQueue(run.tenant)).items : [];
    return { run, why, place: queue.find((item) => item.id === id && item.position) };
  }

  /** @param {News} news */
  const concerns = ({ event, id: subject }) =>
    (event === 'run' && subject === id) || event === 'object' || (isWaiting && (event === 'queue' || event === 'ping'));
  const head = live(signal, concerns, load, ({ run, why, place }) => [
    heading(run.displayName ? `${titleOf(run)}: ${run.displayName}` : titleOf(run), {
      above: [
        h('a', { href: to('/runs') }, 'Runs'),
        parentPage && h('a', { href: parentPage }, run.pipeline),
        h('code', id),
      ],
      beside: badge(stateOf(run)),
      actions: run.result ? may.build(run.tenant) && finishedActions(run) : cancelButton(run),
    }),
    h(
      'div.stack',
      { key: 'status', role: 'status' },
      statusNotice(run, why, place),
      run.inputs?.map((question) => questionNotice(run, question)),
    ),
    details(run),
    run.stages.length > 0 && stageGraph(run.stages, (stage) => showStage(run, stage)),
    run.logTruncated && notice('warning', 'The log passed its limit, so its middle was dropped'),
    lossNotice(run),
    tabBar(run, currentTab(), chooseTab),
  ]);
  return [head.element, body];
}
