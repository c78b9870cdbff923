// What waits and why, and what is running.
import { call, may } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, elapsed, sentence, when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { chosenTeam } from '../lib/router.js';
import { confirmFirst } from '../ui/forms.js';
import { advice, button, card, empty, heading, showMore, table, twoLines } from '../ui/parts.js';
import { cancelButton, explain, loadQueue, reasonKey, runCell } from '../ui/runs.js';

const PAGE = 100;

/** @param {Run} run */
const keyOf = (run) => `${run.id} ${run.part}`;

/** @param {Run} run */
const itemCell = (run) =>
  runCell(run, [run.part && `its request ${run.part} for a node`, run.label, run.image].filter(Boolean).join(' · '));

/** @param {string | null} [time] */
const estimate = (time) => when('until', time) ?? h('span.quiet', 'unknown');

/** @param {number} waiting */
function cancelAllButton(waiting) {
  const cancel = () => call('POST', '/api/v1/queue/cancel', { tenant: chosenTeam(), state: 'QUEUED' });
  const consequence = `All that team ${chosenTeam()} has waiting ends as aborted, with any pipeline that waits for a node.`;
  const ask = () => confirmFirst(`Cancel ${count(waiting, 'waiting build')}?`, consequence, 'Cancel them', cancel);
  return waiting > 1 && may.build() && chosenTeam() && button('Cancel all', ask);
}

/** @param {Run[]} runs @param {Map<string, Why>} reasons */
const waitingTable = (runs, reasons) =>
  table(runs, keyOf, {
    Run: itemCell,
    Team: !chosenTeam() && ((run) => run.tenant),
    Position: (run) => run.position,
    'Why it waits': (run) => twoLines(sentence(run.reason), advice(reasons.get(reasonKey(run))?.nextStep)),
    Waited: (run) => when('since', run.submittedAt),
    Starts: (run) => estimate(run.estimatedStartAt),
    _Actions: cancelButton,
  });

/** @param {Run[]} runs */
const runningTable = (runs) =>
  table(runs, keyOf, {
    Run: itemCell,
    Team: !chosenTeam() && ((run) => run.tenant),
    On: (run) => twoLines(run.job && !run.part ? run.nodes?.join(', ') : run.node, sentence(run.reason)),
    Running: elapsed,
    Ends: (run) => estimate(run.estimatedFinishAt),
    _Actions: cancelButton,
  });

/** @param {Visit} visit */
export function queuePage({ signal }) {
  let most = PAGE;
  async function load() {
    const queue = await loadQueue();
    return { ...queue, reasons: await explain(queue.items) };
  }
  function more() {
    most += PAGE;
    region.redraw();
  }
  const region = live(
    signal,
    about('queue', 'ping', 'Runner', 'Cloud', 'Team'),
    load,
    ({ items, unlisted, reasons }) => {
      const waiting = items.filter((run) => run.state === 'QUEUED');
      // A pipeline that has no node, and waits for one, is listed only as waiting.
      const lacking = new Set(waiting.map((run) => run.id));
      for (const run of items) if (run.part && run.state === 'RUNNING') lacking.delete(run.id);
      const running = items.filter((run) => run.state === 'RUNNING' && !run.part && !lacking.has(run.id));
      const total = waiting.length + unlisted;
      return [
        card(
          'Waiting',
          total
            ? [
                waitingTable(waiting.slice(0, most), reasons),
                waiting.length > most ? showMore(more) : unlisted > 0 && h('p.more.quiet', `And ${unlisted} more.`),
              ]
            : empty('Nothing is waiting', 'A build that cannot start at once appears here, with the reason.'),
          h('div.actions', total > 0 && h('span.quiet', count(total, 'build')), cancelAllButton(total)),
        ),
        card(
          'Running',
          running.length
            ? runningTable(running)
            : empty('Nothing is running', 'Start something under Pipelines or Runs.'),
        ),
      ];
    },
  );
  return [heading('Queue'), region.element];
}
