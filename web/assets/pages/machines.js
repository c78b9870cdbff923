// Every runner and cloud in view, those in trouble first.
import { list, may } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence, when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { chosenTeam, param, to } from '../lib/router.js';
import { filters } from '../ui/forms.js';
import { icon } from '../ui/icons.js';
import { healthOf, machinePage, pauseButton } from '../ui/machines.js';
import { badge, button, card, chips, empty, heading, showMore, table, twoLines } from '../ui/parts.js';
import { loadQueue } from '../ui/runs.js';
import { isInView } from '../ui/teams.js';
import { askForCloud } from './add-machine.js';

const PAGE = 100;

/** @param {Resource} machine */
function matches(machine) {
  const { metadata, spec, status } = machine;
  const text = [
    metadata.name,
    spec.team,
    spec.labels,
    spec.host,
    status?.kind,
    status?.platform,
    healthOf(machine).text,
  ];
  return isInView(machine) && text.join(' ').toLowerCase().includes(param('search').toLowerCase());
}

/** @param {Resource} machine */
const isWell = (machine) => Number(healthOf(machine).tone === 'good');

/** @param {Resource[]} machines all of one kind @param {Run[]} running */
function machineTable(machines, running) {
  const areRunners = machines[0].kind === 'Runner';
  return table(machines, (machine) => machine.metadata.name, {
    Name: (machine) =>
      twoLines(h('a.subject', { href: machinePage(machine) }, machine.metadata.name), machine.status?.platform),
    State: (machine) => twoLines(badge(healthOf(machine)), sentence(healthOf(machine).message ?? '')),
    [areRunners ? 'Team' : 'Teams']: !chosenTeam() && (({ spec }) => spec.team ?? chips(spec.teams?.slice(0, 8))),
    Labels: ({ spec }) => chips(spec.labels),
    Kind: ({ spec, status = {} }) =>
      twoLines(
        status.kind ?? spec.launcher,
        status.versionDiffers ? h('span.toned.tone-warning', `${status.version}, not the server’s`) : status.version,
      ),
    'In use': ({ metadata, spec, status }) => {
      const here = running.filter((run) => (areRunners ? run.node === status?.nodeName : run.cloud === metadata.name));
      return h('span.unbroken', `${here.length} of ${spec.numExecutors ?? spec.maxConcurrent}`);
    },
    'Last seen':
      areRunners && (({ status }) => (status?.connected ? 'now' : (when('ago', status?.lastSeen) ?? 'never'))),
    _Actions: pauseButton,
  });
}

/** @param {Visit} visit */
export function machinesPage({ signal }) {
  let most = PAGE;
  function more() {
    most += PAGE;
    region.redraw();
  }
  const load = () => Promise.all([list('runners'), list('clouds'), loadQueue()]);
  const region = live(signal, about('Runner', 'Cloud', 'queue'), load, ([runners, clouds, queue]) => {
    const running = queue.items.filter((run) => run.state === 'RUNNING' && (!run.job || run.part));
    /** @param {string} title @param {Resource[]} all @param {string} explanation */
    function section(title, all, explanation) {
      const found = all.filter(matches).sort((a, b) => isWell(a) - isWell(b));
      const none = param('search')
        ? empty('None matches', 'Try a name, a label or a state.')
        : empty(`No ${title.toLowerCase()} yet`, explanation);
      return card(
        title,
        found.length ? [machineTable(found.slice(0, most), running), found.length > most && showMore(more)] : none,
      );
    }
    return [
      section(
        'Runners',
        runners,
        `A runner is one machine that builds for one team. ${may.administer() ? 'Add one above.' : 'Your team’s admin can add one.'}`,
      ),
      section(
        'Clouds',
        clouds,
        `A cloud gives each build a fresh container or pod. ${may.runServer() ? 'Add one above.' : 'A server admin can add one.'}`,
      ),
    ];
  });
  const actions = [
    may.runServer() && button('Add a cloud', askForCloud),
    may.administer() && h('a.button.primary', { href: to('/machines/new') }, icon('plus'), 'Add a runner'),
  ];
  return [
    heading('Machines', { actions }),
    h('div.filters', filters(region.redraw).text('search', 'Search machines')),
    region.element,
  ];
}
