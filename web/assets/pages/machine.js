// One runner or cloud: its state and remedy, how to connect it, its statistics and its latest runs.
import { GROUP, call, get, path, urlOf, withQuery } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { commandLine, duration, sentence, when } from '../lib/format.js';
import { live } from '../lib/live.js';
import { chosenTeam, to } from '../lib/router.js';
import { confirmFirst, dialog, field, formDialog, input } from '../ui/forms.js';
import { icon } from '../ui/icons.js';
import { deleteButton, healthOf, mayChange, pauseButton } from '../ui/machines.js';
import {
  advice,
  badge,
  button,
  card,
  chips,
  copyable,
  empty,
  facts,
  heading,
  mark,
  notice,
  twoLines,
} from '../ui/parts.js';
import { loadRuns, runTable } from '../ui/runs.js';

/** @typedef {{ url?: string, caFingerprint?: string, keyPin?: string, running?: boolean }} Door */

/** What `varroactl runner register` prints. @param {Resource} runner @param {{ door: Door, doors: Door[] }} info */
function launchHelp({ metadata, spec, status = {} }, { door, doors }) {
  const base = door.url ?? location.origin;
  const url = `${base}/runners/${status.token}/`;
  const fingerprint = base.startsWith('https:') && door.caFingerprint;
  const pin = fingerprint && doors.find((each) => each.caFingerprint === fingerprint)?.keyPin;
  const flags = [
    '-url',
    url,
    '-name',
    status.nodeName,
    '-secret',
    status.token,
    '-webSocket',
    '-workDir',
    spec.remoteFS,
  ];
  if (fingerprint) flags.push('-caFingerprint', fingerprint);
  const download = [
    'curl',
    '-fsSL',
    '-o',
    'agent.jar',
    `${url}jnlpJars/agent.jar`,
    ...(pin ? ['-k', '--pinnedpubkey', pin] : []),
  ];
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(base).hostname);
  return h(
    'div.stack',
    !door.running && notice('bad', 'No door is running', advice('start one with: varroa serve --role door')),
    h('p', 'Run this on the machine, as the user who will run builds. It holds the runner’s token.'),
    copyable(commandLine(['varroa', 'agent', ...flags]), 'the launch command'),
    isLocal &&
      h(
        'p.quiet',
        'That address works only on the server’s own machine. For others, serve with --listen and --public-url.',
      ),
    h(
      'details',
      h('summary', 'With only Java, or as a service'),
      h(
        'div.stack',
        copyable(
          `${commandLine(download)}\n${commandLine(['java', '-jar', 'agent.jar', ...flags])}`,
          'the Java commands',
        ),
        h(
          'p',
          'To install it as a service on Linux, macOS or Windows: ',
          h('code', `varroactl runner command ${metadata.name} --os linux`),
        ),
      ),
    ),
  );
}

/** @param {Resource} runner */
async function check(runner) {
  /** @type {{ steps: { name: string, passed: boolean, message?: string }[] }} */
  const { steps } = await call('POST', `${urlOf(runner)}/check`);
  const rows = steps.map(({ name, passed, message }) =>
    h(
      'div.marked',
      mark(passed ? { tone: 'good', text: 'Passed' } : { tone: 'bad', text: 'Failed' }),
      twoLines(name, message),
    ),
  );
  dialog(`Connection to ${runner.metadata.name}`, (close) => [rows, h('div.actions', button('Close', close))]);
}

/** @param {Resource} runner @param {Parameters<typeof launchHelp>[1]} info */
function runnerButtons(runner, info) {
  const rotate = () => call('POST', `${urlOf(runner)}/rotate-token`);
  const consequence = 'The agent is cut off at once, until you run the new launch command on the machine.';
  const showLaunch = () =>
    dialog('Launch command', (close) => [launchHelp(runner, info), h('div.actions', button('Close', close))]);
  return [
    button('Check the connection', () => check(runner)),
    runner.status?.token && [
      runner.status.connected && button('Launch command', showLaunch),
      button('Replace the token', () => confirmFirst('Replace the runner’s token?', consequence, 'Replace it', rotate)),
    ],
  ];
}

/** @param {Resource} runner */
function trustButton(runner) {
  const hint = 'On the machine: ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub';
  const fields = () =>
    field('The new key’s fingerprint', input('fingerprint', { required: true, placeholder: 'SHA256:…' }), hint);
  const ask = () =>
    formDialog('Trust the new host key', fields(), 'Trust it', (values) =>
      call('POST', `${urlOf(runner)}/trust-host-key`, values),
    );
  return runner.status?.offeredHostKey && mayChange(runner) && button('Trust the new key', ask);
}

/** @param {Resource} machine */
function details({ spec, status = {} }) {
  const lost = status.lastDisconnect;
  return facts({
    Team: spec.team,
    Teams: chips(spec.teams),
    Labels: chips(status.labels ?? spec.labels),
    Protected: spec.protected ? 'takes only protected runs' : null,
    Node: status.nodeName,
    Kind: [status.kind ?? spec.launcher, status.version, status.versionDiffers && '(not the server’s version)']
      .filter(Boolean)
      .join(' '),
    Platform: status.platform,
    Host: spec.host ? `${spec.host}:${spec.port ?? 22}` : (spec.docker?.host ?? spec.docker?.runner),
    Namespace: spec.kubernetes?.namespace,
    'Work directory': spec.remoteFS,
    'Default image': spec.defaultImage,
    'Limits of a build': [spec.limits?.cpu && `${spec.limits.cpu} CPU`, spec.limits?.memory, spec.limits?.timeout]
      .filter(Boolean)
      .join(', '),
    Cell: status.cell,
    'Last seen': spec.launcher && (status.connected ? 'now' : (when('ago', status.lastSeen) ?? 'never')),
    'Last disconnect': lost && [when('ago', lost.time), `: ${lost.cause}`],
  });
}

/** A pipeline that has left a machine may have no result yet. @param {Statistics['results']} results */
const passRate = (results) => {
  const judged = Object.values(results).reduce((sum, count) => sum + count, 0);
  return judged > 0 && `${Math.round((100 * (results.SUCCESS ?? 0)) / judged)}%`;
};

/** @param {Resource} machine @param {Statistics} statistics */
const figures = ({ spec }, { running, builds, results, faults, meanDurationMs, meanWaitMs, lastBuildAt }) =>
  facts({
    'In use': `${running} of ${spec.numExecutors ?? spec.maxConcurrent}`,
    Builds: builds,
    Passed: passRate(results),
    'Mean duration': meanDurationMs !== null && duration(meanDurationMs),
    'Mean wait': meanWaitMs !== null && duration(meanWaitMs),
    Faults: faults,
    'Last build': when('ago', lastBuildAt),
  });

/** @param {string} kind @param {Visit} visit */
function page(kind, { params: [name], signal }) {
  const url = GROUP + path`/${kind.toLowerCase()}s/${name}`;
  async function load() {
    /** @type {[Resource, Statistics, any]} */
    const [machine, statistics, info] = await Promise.all([
      get(url),
      get(withQuery(`${url}/statistics`, { tenant: chosenTeam() })),
      get('/api/v1/info'),
    ]);
    const node = machine.status?.nodeName ?? name;
    return { machine, statistics, info, node, runs: (await loadRuns({ node }, 10)).items };
  }
  const concerns = (/** @type {News} */ news) => news.event === 'queue' || (news.kind === kind && news.name === name);
  return live(signal, concerns, load, ({ machine, statistics, info, node, runs }) => {
    const health = healthOf(machine);
    const needsLaunch = machine.status?.token && !machine.status.connected;
    const actions = mayChange(machine) && [
      kind === 'Runner' && runnerButtons(machine, info),
      pauseButton(machine),
      deleteButton(machine, 'Builds that are running on it are interrupted.', to('/machines')),
    ];
    const waits = h('span.badge.tone-running', icon('running'), 'Waiting for the agent');
    return [
      heading(name, { above: h('a', { href: to('/machines') }, 'Machines'), beside: badge(health), actions }),
      health.message &&
        !(needsLaunch && health.tone === 'waiting') &&
        notice(health.tone, sentence(health.message), advice(health.remedy), trustButton(machine)),
      needsLaunch && card('Connect it', h('div.padded', launchHelp(machine, info)), waits),
      h('div.card.padded.figures', { key: 'figures' }, figures(machine, statistics)),
      card('Details', h('div.padded', details(machine))),
      card(
        'Latest runs',
        runs.length ? runTable(runs) : empty('No runs yet', 'Builds whose label matches will run here.'),
        h('a', { href: to('/runs', { node }) }, 'All runs'),
      ),
    ];
  }).element;
}

/** @param {Visit} visit */
export const runnerPage = (visit) => page('Runner', visit);

/** @param {Visit} visit */
export const cloudPage = (visit) => page('Cloud', visit);
