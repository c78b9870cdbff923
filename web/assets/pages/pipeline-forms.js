// The forms that make, change and start a pipeline.
import { call, create, may, urlOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go } from '../lib/router.js';
import {
  either,
  field,
  formDialog,
  freeParameters,
  freeParameterValues,
  input,
  parameterFields,
  parameterValues,
  textArea,
} from '../ui/forms.js';
import { button } from '../ui/parts.js';
import { pipelineLink } from '../ui/runs.js';
import { teamField } from '../ui/teams.js';
import { startRun } from './runs.js';

/** @param {Resource['spec']} spec */
const sourceFields = ({ source = {}, triggers = {} }) => [
  field(
    'Repository',
    input('spec.source.url', { required: true, placeholder: 'https://git.example/app.git', value: source.url }),
  ),
  h(
    'div.pair',
    field(
      'Only this branch',
      input('spec.source.ref', { value: source.ref }),
      'Without one, it builds every branch, tag and pull request.',
    ),
    field('File', input('spec.source.path', { placeholder: 'Jenkinsfile', value: source.path })),
  ),
  h(
    'div.pair',
    field(
      'Credential',
      input('spec.source.credentialRef', { value: source.credentialRef }),
      'The team’s Secret to clone and post statuses with.',
    ),
    field(
      'Look for commits',
      textArea('spec.triggers.pollSCM', { rows: 1, placeholder: 'H/5 * * * *' }, triggers.pollSCM),
      'Optional. For a forge that cannot send webhooks.',
    ),
  ),
  h(
    'div.pair',
    field(
      'Depth',
      input('spec.source.depth', { type: 'number', min: 0, value: source.depth }),
      'Optional. How many commits of history to fetch.',
    ),
    field(
      'Only these paths',
      textArea('spec.source.sparse', { rows: 1, placeholder: '/src/' }, source.sparse?.join('\n')),
      'Optional. One on each line, as in .gitignore.',
    ),
  ),
];

/** @param {Resource['spec']} spec */
const scriptField = ({ script }) => field('Jenkinsfile', textArea('spec.script', { required: true, rows: 12 }, script));

/** @param {Resource['spec']} spec */
const scheduleField = ({ triggers = {} }) =>
  field(
    'Schedule',
    textArea('spec.triggers.cron', { rows: 1, placeholder: 'H 2 * * *' }, triggers.cron),
    'Optional. Minute, hour, day, month and weekday, in UTC.',
  );

/** @param {import('../ui/forms.js').Values} values @param {null} [blank] what an empty field becomes */
function specOf(values, blank) {
  const group = (/** @type {string} */ name, /** @type {string[]} */ fields) =>
    Object.fromEntries(fields.map((each) => [each, values[`spec.${name}.${each}`]?.trim() || blank]));
  const triggers = group('triggers', ['cron', 'pollSCM']);
  if ('spec.script' in values) return { script: values['spec.script'].replaceAll('\r\n', '\n'), triggers };
  const sparse = values['spec.source.sparse'].split(/\r?\n/).filter((line) => line.trim());
  const source = {
    ...group('source', ['url', 'ref', 'path', 'credentialRef']),
    depth: Number(values['spec.source.depth']) || blank,
    sparse: sparse.length ? sparse : blank,
  };
  return { source, triggers };
}

export async function askForPipeline() {
  const team = await teamField('tenant');
  const fields = [
    team.control,
    field('Name', input('metadata.name', { required: true, placeholder: 'app' })),
    either('Where its Jenkinsfile is', 'way', {
      source: ['In a repository', sourceFields({})],
      script: ['Written here', scriptField({})],
    }),
    scheduleField({}),
  ];
  formDialog('New pipeline', fields, 'Create', async (values) =>
    go(pipelineLink(await create('Pipeline', values['metadata.name'], specOf(values), team.namespace(values.tenant)))),
  );
}

/** @param {Resource} pipeline */
export function editButton(pipeline) {
  const { spec, metadata } = pipeline;
  const fields = () => [
    spec.source ? sourceFields(spec) : scriptField(spec),
    scheduleField(spec),
    spec.source && h('p.quiet', 'Another repository, branch or file cancels its queued runs.'),
  ];
  const ask = () =>
    formDialog(`Edit ${metadata.name}`, fields(), 'Save', (values) =>
      call('PATCH', urlOf(pipeline), { spec: specOf(values, null) }),
    );
  return may.build() && button('Edit', ask);
}

/** @param {Resource} pipeline @param {string} tenant */
export function runButton({ metadata: { name }, spec, status }, tenant, kind = '') {
  /** @type {Parameter[] | undefined} */
  const parameters = status?.parameters;
  const fields = () => [
    parameters ? parameterFields(parameters) : freeParameters(),
    spec.source &&
      field(
        'Branch, tag or PR-N',
        input('ref', { placeholder: spec.source.ref ?? status?.defaultBranch ?? 'the default branch' }),
        Boolean(parameters?.length) && 'Another keeps its own defaults for the parameters that you leave alone.',
      ),
    parameters?.length === 0 && h('p.quiet', 'It has no parameters.'),
  ];
  const ask = () =>
    formDialog(`Run ${name}`, fields(), 'Start', async (values) => {
      const ref = values.ref?.trim() || undefined;
      const params = parameters ? parameterValues(parameters, values) : freeParameterValues(values.params);
      // These are the primary job's, and another ref's Jenkinsfile may not declare them.
      for (const each of (ref && parameters) || []) if (params[each.name] === each.default) delete params[each.name];
      return startRun({ tenant, pipeline: name, params, ref });
    });
  return may.build() && button('Run', ask, { class: kind });
}
