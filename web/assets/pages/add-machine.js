// The forms that add a runner and a cloud.
import { call, create, path, urlOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { chosenTeam, go, to } from '../lib/router.js';
import { either, field, form, formDialog, input, submitButton, textArea, words } from '../ui/forms.js';
import { machinePage } from '../ui/machines.js';
import { empty, heading, messageOf } from '../ui/parts.js';
import { teamField } from '../ui/teams.js';

const labelsField = () =>
  field('Labels', input('spec.labels', { placeholder: 'linux, amd64' }), 'Builds choose machines by these.');

const sshFields = () => [
  h('p.quiet', 'Varroa logs in to the machine. Nothing is installed there.'),
  h(
    'div.pair',
    field('Host', input('spec.host', { required: true, placeholder: 'build-1.example' })),
    field('Port', input('spec.port', { type: 'number', value: 22, min: 1, max: 65535, required: true })),
  ),
  field('User', input('username', { required: true, placeholder: 'ci' })),
  field(
    'Private key',
    textArea('privateKey', { required: true, rows: 4 }),
    'Kept encrypted, in the Secret NAME-ssh-key. No build can read it.',
  ),
  field('Its passphrase', input('passphrase', { type: 'password', autocomplete: 'new-password' }), 'If it has one.'),
];

/** @param {import('../ui/forms.js').Values} values @param {string} namespace */
async function addRunner(values, namespace) {
  const name = values['metadata.name'];
  const spec = {
    team: values['spec.team'],
    launcher: values['spec.launcher'],
    remoteFS: values['spec.remoteFS'],
    labels: words(values['spec.labels']),
    numExecutors: Number(values['spec.numExecutors']),
  };
  if (spec.launcher === 'inbound') return create('Runner', name, spec);

  const credentialRef = `${name}-ssh-key`;
  const runner = await create('Runner', name, {
    ...spec,
    host: values['spec.host'],
    port: Number(values['spec.port']),
    credentialRef,
  });
  const { username, privateKey, passphrase } = values;
  const secret = {
    metadata: { name: credentialRef, labels: { 'varroa.dev/runner-credential': 'true' } },
    stringData: { username, privateKey: `${privateKey.trim()}\n`, passphrase: passphrase || undefined },
  };
  // Not an apply, which would replace a Secret of that name.
  await call('POST', path`/api/v1/namespaces/${namespace}/secrets`, secret).catch(async (error) => {
    await call('DELETE', urlOf(runner));
    throw error;
  });
  return runner;
}

/** @param {Awaited<ReturnType<typeof teamField>>} team */
function runnerForm(team) {
  const fields = [
    team.control,
    field(
      'Name',
      input('metadata.name', { required: true, placeholder: 'lab-1' }),
      'Lower-case letters, digits and dashes.',
    ),
    either('How it connects', 'spec.launcher', {
      inbound: ['It dials in', h('p.quiet', 'You run one command on the machine. It needs no open port.')],
      ssh: ['Over SSH', sshFields()],
    }),
    field(
      'Work directory',
      input('spec.remoteFS', { required: true, value: '~/varroa' }),
      'On the machine. Builds get their workspaces here.',
    ),
    h(
      'div.pair',
      labelsField(),
      field(
        'Executors',
        input('spec.numExecutors', { type: 'number', value: 1, min: 1, max: 256, required: true }),
        'Builds at once.',
      ),
    ),
  ];
  const buttons = [h('a.button', { href: to('/machines') }, 'Back'), submitButton('Add the runner')];
  return form(fields, buttons, async (values) =>
    go(machinePage(await addRunner(values, team.namespace(values['spec.team'])))),
  );
}

/** @param {Visit} visit */
export function addRunnerPage({ signal }) {
  const body = h('div.card.padded.narrow');
  teamField('spec.team').then(
    (team) => signal.aborted || body.append(runnerForm(team)),
    (error) => body.append(empty('A runner cannot be added yet', messageOf(error))),
  );
  return [heading('Add a runner', { above: h('a', { href: to('/machines') }, 'Machines') }), body];
}

export function askForCloud() {
  const fields = [
    field('Name', input('metadata.name', { required: true, placeholder: 'shared' })),
    field(
      'Teams',
      input('spec.teams', { required: true, value: chosenTeam(), placeholder: 'payments, search' }),
      'They share it fairly.',
    ),
    field(
      'Docker or Podman engine',
      input('spec.docker.host', { required: true, value: 'unix:///var/run/docker.sock' }),
      'On the cell’s machine. For TLS or Kubernetes, use varroactl cloud create.',
    ),
    field(
      'Default image',
      input('spec.defaultImage', { placeholder: 'debian:12' }),
      'Without one, it takes only runs that name an image.',
    ),
    h(
      'div.pair',
      labelsField(),
      field('Builds at once', input('spec.maxConcurrent', { type: 'number', value: 4, min: 1, required: true })),
    ),
  ];
  formDialog('Add a cloud', fields, 'Add the cloud', async (values) => {
    const spec = {
      teams: words(values['spec.teams']),
      labels: words(values['spec.labels']),
      maxConcurrent: Number(values['spec.maxConcurrent']),
      defaultImage: values['spec.defaultImage'] || undefined,
      docker: { host: values['spec.docker.host'] },
    };
    go(machinePage(await create('Cloud', values['metadata.name'], spec)));
  });
}
