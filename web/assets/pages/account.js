// A user's own pages: who they are, their tokens, and letting varroactl sign in as them.
import { call, get, me, path } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { live } from '../lib/live.js';
import { go, param, to } from '../lib/router.js';
import { field, form, formDialog, input, submitButton } from '../ui/forms.js';
import {
  addButton,
  button,
  card,
  chips,
  copyable,
  empty,
  facts,
  failure,
  heading,
  notice,
  toast,
} from '../ui/parts.js';
import { newPasswordFields, newPasswordOf } from '../ui/passwords.js';
import { createToken, expiryField, tokenTable } from '../ui/tokens.js';

const forUsersOnly = () =>
  h(
    'div.card',
    empty('This page is for users', 'You are signed in with a service token. Sign out, and sign in as yourself.'),
  );

export const noTeamPage = () => [
  heading('Welcome'),
  h(
    'div.card',
    empty(
      'You are in no team yet',
      'Ask a team’s admin to add you, or one of your groups.',
      copyable(`varroactl member add TEAM --user ${me.user} --role developer`, 'the command'),
    ),
  ),
];

function askForPassword() {
  const old = input('oldPassword', { type: 'password', required: true, autocomplete: 'current-password' });
  formDialog(
    'Change your password',
    [field('Present password', old), newPasswordFields()],
    'Change it',
    async (values) => {
      await call('POST', '/api/v1/session/password', {
        oldPassword: values.oldPassword,
        password: newPasswordOf(values),
      });
      toast('Your password is changed, and your other browsers are signed out.');
    },
  );
}

/** @param {() => unknown} changed */
function askForToken(changed) {
  const purpose = field(
    'What it is for',
    input('name', { required: true, placeholder: 'laptop' }),
    'It has your roles.',
  );
  formDialog('New token', [purpose, expiryField()], 'Create', async ({ name, expires }) => {
    await createToken({ user: me.user, name, expires: expires || undefined });
    changed();
  });
}

/** @param {Visit} visit */
export function accountPage({ signal }) {
  if (!me.user) return [heading('Your account'), forUsersOnly()];
  /** @returns {Promise<Token[]>} */
  const load = async () =>
    (await get('/api/v1/tokens')).items.filter((/** @type {Token} */ { user }) => user === me.user);
  /** @type {ReturnType<typeof live>} */
  const region = live(
    signal,
    () => false,
    load,
    (tokens) =>
      card(
        'Your tokens',
        tokens.length
          ? tokenTable(tokens, region.refresh, { areOwn: true })
          : empty('You have no tokens', 'Signing in with varroactl login makes one, and so does New token.'),
      ),
  );
  const roles = (me.teams ?? []).map(({ name, role }) => `${role} of ${name}`);
  const actions = [
    !me.provider && button('Change password', askForPassword),
    addButton('New token', () => askForToken(region.refresh)),
  ];
  const details = facts({
    Name: me.user,
    'Full name': me.fullName,
    Email: me.email,
    'Signs in with': me.provider ?? 'a password',
    Roles: chips(me.role === 'server-admin' ? [me.role, ...roles] : roles),
    Groups: chips(me.groups),
  });
  return [heading('Your account', { actions }), h('div.card.padded', details), region.element];
}

/** @param {HTMLElement} place @param {string} url @param {{ code: string, name: string, address: string }} device */
function askAboutDevice(place, url, { code, name, address }) {
  /** @param {string} method @param {string} title @param {string} help */
  const answer = (method, title, help) => async () => {
    await call(method, url);
    patch(place, empty(title, help));
  };
  patch(place, [
    notice(
      'warning',
      `Go on only if you have just run varroactl login yourself, and it shows ${code}.`,
      `It will be able to do all that ${me.user} may, for 90 days.`,
      [
        button('Deny', answer('DELETE', 'Denied', 'It got no access.')),
        button('Approve', answer('POST', 'Approved', 'Go back to your terminal.'), { class: 'primary' }),
      ],
    ),
    facts({ Code: h('code', code), 'It calls itself': name, 'Its address': address }),
  ]);
}

export function devicePage() {
  const place = h('div.card.padded.stack');
  const url = path`/api/v1/devices/${param('code')}`;
  if (!me.user) return [heading('Sign varroactl in'), forUsersOnly()];
  if (param('code'))
    get(url).then(
      (device) => askAboutDevice(place, url, device),
      (error) => place.replaceWith(failure(error, () => location.reload())),
    );
  else
    place.append(
      form(
        field('Code', input('code', { required: true }), 'As varroactl login shows it.'),
        submitButton('Go on'),
        async ({ code }) => go(to('/device', { code })),
      ),
    );
  return [heading('Sign varroactl in'), place];
}
