// What a forge needs to start a pipeline, and what it has sent.
import { get, list, may, path, withQuery } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence, when } from '../lib/format.js';
import { about, live } from '../lib/live.js';
import { to } from '../lib/router.js';
import { dialog } from '../ui/forms.js';
import { advice, button, card, copyable, empty, heading, notice, table, twoLines } from '../ui/parts.js';
import { pageOf } from '../ui/runs.js';
import { ownerOf } from '../ui/teams.js';

/** @param {string} namespace */
async function showSecret(namespace) {
  const { data } = await get(path`/api/v1/namespaces/${namespace}/secrets/varroa-webhook`);
  const secret = new TextDecoder().decode(Uint8Array.from(atob(data.secret), (byte) => byte.charCodeAt(0)));
  dialog('The webhook’s secret', (close) => [
    h('p', 'Whoever has it can start the team’s pipelines.'),
    copyable(secret.trimEnd(), 'the secret'),
    h('div.actions', button('Close', close)),
  ]);
}

/** @param {string} url @param {string} namespace */
const instructions = (url, namespace) =>
  h(
    'div.padded.stack',
    h(
      'p',
      'In GitHub, GitLab, Gitea or Forgejo, add a webhook for pushes, tags, deletions and pull requests, with this ',
      'address and the team’s secret. One address serves all of the team’s pipelines.',
    ),
    copyable(url, 'the address'),
    h(
      'div.actions',
      may.administer()
        ? button('Show the secret', () => showSecret(namespace))
        : h('span.quiet', 'The team’s admin can see the secret.'),
    ),
  );

/** @param {Delivery[]} deliveries @param {string} pipeline */
function deliveryTable(deliveries, pipeline) {
  /** @param {Delivery} delivery */
  function outcomeOf({ outcomes, message = '' }) {
    const own = outcomes.find((outcome) => outcome.pipeline === pipeline);
    const text = sentence(own?.message ?? message);
    return own?.run ? h('a', { href: pageOf({ id: own.run }) }, text) : text;
  }
  return table(deliveries, (delivery) => delivery.receivedAt, {
    Event: ({ event, ref, repository }) => twoLines([h('strong', event), ref && ` ${ref}`], repository),
    Outcome: outcomeOf,
    Received: (delivery) => when('ago', delivery.receivedAt),
  });
}

/** @param {Visit} visit */
export function webhookPage({ params: [namespace, name], signal }) {
  /** @returns {Promise<{ tenant: string, url?: string, running: boolean, items: Delivery[] }>} */
  async function load() {
    const tenant = ownerOf(await list('teams'), { metadata: { namespace } });
    if (!tenant) throw new Error(`No team that you can see has the namespace ${namespace}.`);
    return { tenant, ...(await get(withQuery('/api/v1/deliveries', { tenant }))) };
  }
  const region = live(signal, about('delivery'), load, ({ tenant, url, running, items }) => {
    // One that matched no pipeline may have been meant for this one.
    const own = items.filter(({ outcomes }) => !outcomes.length || outcomes.some((each) => each.pipeline === name));
    const none = empty(
      'Nothing has arrived',
      'A delivery with a wrong secret is not kept. The forge’s own list of deliveries shows the answer that it got.',
    );
    return [
      !running && notice('bad', 'No webhook role is running', advice('start one with: varroa serve --role webhook')),
      card('Set it up', instructions(url ?? location.origin + path`/hooks/${tenant}`, namespace)),
      card('Deliveries', own.length ? deliveryTable(own, name) : none),
    ];
  });
  const above = [
    h('a', { href: to('/pipelines') }, 'Pipelines'),
    h('a', { href: to(path`/pipelines/${namespace}/${name}`) }, name),
  ];
  return [heading('Webhook', { above }), region.element];
}
