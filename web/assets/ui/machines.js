// The state of a runner, cloud, team or cell, and what to do about it.
import { call, may, path, urlOf } from '../lib/api.js';
import { go, to } from '../lib/router.js';
import { confirmFirst } from './forms.js';
import { button, toast } from './parts.js';

/** By the Ready condition's reason, or the kind and that reason. @type {Record<string, string>} */
const REMEDIES = {
  'inbound Offline': 'Run its launch command on the machine. If the agent is running, its log says what is wrong.',
  'ssh Offline': 'Check the connection, which names the step that fails.',
  'Cloud Offline': 'Check that the engine or cluster is running, and that the cell can reach it.',
  'Cell Offline': 'Start its process: varroa serve --role cell',
  TeamNotFound: 'Create the team, or delete the runner and add it again.',
  TeamNotPipelines: 'Add spec.pipelines to its Team.',
  NoPipelines: 'Add spec.pipelines, if it is to run builds.',
  TeamNameUnsupported: 'Use names without dots.',
  LauncherUnsupported: 'Delete the runner and add it again.',
  AwaitingPlacement: 'A server admin can start a cell, or raise spec.maxTenants on one.',
  CredentialMissing: 'Create the Secret that it names: varroactl secret set',
  CredentialMalformed: 'Correct the Secret that it names: varroactl secret set',
  NoTeams: 'Add a team to its spec.teams.',
  RunnerNotFound: 'Add the runner that it names, or change spec.docker.runner.',
};

/** @param {Resource} object @returns {import('./parts.js').State & { message?: string, remedy?: string }} */
export function healthOf({ kind, spec, status = {} }) {
  const { reason = 'Unknown', message, status: isReady } = status.conditions?.[0] ?? {};
  if (status.paused === 'AfterFaults')
    return {
      tone: 'warning',
      text: 'Paused after faults',
      message: status.autoPauseReason,
      remedy: 'Mend it, and then resume it.',
    };
  if (status.paused) return { tone: 'paused', text: 'Paused', message: 'It starts no new builds.' };
  if (reason === 'Paused') return { tone: 'paused', text: 'Paused', message };
  const text = reason.replace(/(?<=[a-z])[A-Z]/g, (/** @type {string} */ letter) => ` ${letter.toLowerCase()}`);
  if (isReady === 'True') return { tone: 'good', text };
  const remedy = status.offeredHostKey
    ? 'If you expected a new host key, trust it on the runner’s page.'
    : (REMEDIES[`${spec.launcher ?? kind} ${reason}`] ?? REMEDIES[reason]);
  if (spec.launcher === 'inbound' && reason === 'Offline' && !status.lastSeen)
    return { tone: 'waiting', text: 'Not connected yet', message, remedy };
  return { tone: reason === 'NoPipelines' ? 'skipped' : 'bad', text, message, remedy };
}

/** @param {Resource} machine */
export const machinePage = ({ kind, metadata }) => to(path`/machines/${kind.toLowerCase()}s/${metadata.name}`);

/** @param {Resource} machine */
export const mayChange = ({ kind, spec }) => (kind === 'Runner' ? may.administer(spec.team) : may.runServer());

/** @param {Resource} machine */
export function pauseButton(machine) {
  if (!mayChange(machine)) return null;
  return machine.status?.paused
    ? button('Resume', () => call('POST', `${urlOf(machine)}/resume`), { key: 'pause' })
    : button('Pause', () => call('PATCH', urlOf(machine), { spec: { paused: true } }), { key: 'pause' });
}

/** @param {Resource} object @param {string} consequence @param {string} page where to go afterwards */
export function deleteButton(object, consequence, page) {
  const what = `${object.kind.toLowerCase()} ${object.metadata.name}`;
  async function remove() {
    await call('DELETE', urlOf(object));
    toast(`Deleted the ${what}.`);
    go(page);
  }
  return button('Delete', () => confirmFirst(`Delete the ${what}?`, consequence, 'Delete', remove), { class: 'wary' });
}
