// Gets a session: by a provider, a password, an invitation, a token, or the code in a sign-in link.
import { ApiError, get, send, withQuery } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { field, form, input, select, submitButton } from '../ui/forms.js';
import { button, copyable, messageOf, notice } from '../ui/parts.js';
import { newPasswordFields, newPasswordOf } from '../ui/passwords.js';
import { logo } from '../ui/shell.js';

/** @param {string} url @param {RequestInit} options @returns {Promise<Session>} */
async function begin(url, options) {
  const response = await send(url, { method: 'POST', ...options });
  await send('/api/v1/session', {}).catch(() => {
    throw new ApiError(401, 'That is right, but the browser did not keep the cookie. Allow cookies for this site.');
  });
  return response.json();
}

/** @param {string} secret */
async function exchange(secret) {
  if (!/^[!-~]+$/.test(secret))
    throw new ApiError(401, 'That is not a token. One starts with vra_, and has no spaces.');
  return begin('/api/v1/session', { headers: { Authorization: `Bearer ${secret}` } });
}

/** @param {Child[]} children */
function showGate(...children) {
  document.title = 'Sign in · Varroa';
  document.body.replaceChildren(
    h('main.gate', h('div.card.stack', h('h1.brand', logo(), 'Sign in to Varroa'), children)),
  );
  document.querySelector('input')?.focus();
}

/** @typedef {(session: Session) => void} SignedIn */

/** @param {SignedIn} done */
function tokenForm(done) {
  const token = input('token', {
    type: 'password',
    required: true,
    placeholder: 'vra_…',
    autocomplete: 'current-password',
  });
  const hint = 'From your team’s admin, or admin.token in the server’s data directory.';
  return [
    form(field('Token', token, hint), submitButton('Sign in'), async (values) =>
      done(await exchange(values.token.trim())),
    ),
    h('p.quiet', 'Or, if varroactl is signed in, this prints a link:'),
    copyable('varroactl dashboard', 'the command'),
  ];
}

/** @param {Provider[]} directories @param {SignedIn} done */
function passwordForm(directories, done) {
  const choices = { '': 'Your usual one', ...Object.fromEntries(directories.map(({ name, title }) => [name, title])) };
  const fields = [
    field('Name', input('name', { required: true, autocomplete: 'username' })),
    field('Password', input('password', { type: 'password', required: true, autocomplete: 'current-password' })),
    directories.length > 1 && field('Directory', select('provider', choices)),
  ];
  return form(fields, submitButton('Sign in with password'), async (values) =>
    done(await begin('/api/v1/signin/password', { body: JSON.stringify(values) })),
  );
}

/** @param {Provider} provider */
function providerLink({ name, title }) {
  const href = withQuery(`/api/v1/signin/providers/${name}`, { next: location.pathname + location.search });
  return h('a.button.primary', { href }, `Sign in with ${title}`);
}

/** Why a provider's sign-in failed, which the server leaves in a cookie. */
function takeFault() {
  const [, name, value = ''] = /(varroa-fault-\w+)=([^;]*)/.exec(document.cookie) ?? [];
  if (name) document.cookie = `${name}=; Path=/; Max-Age=0`;
  return value && messageOf(new URLSearchParams(`text=${value}`).get('text'));
}

/** @param {string} complaint @returns {Promise<Session>} */
async function askWho(complaint) {
  /** @type {{ passwords: boolean, providers: Provider[] }} */
  const { passwords, providers } = await get('/api/v1/signin').catch(() => ({ passwords: false, providers: [] }));
  return new Promise((done) =>
    showGate(
      complaint && notice('warning', complaint),
      providers.filter((each) => each.redirects).map(providerLink),
      passwords &&
        passwordForm(
          providers.filter((each) => !each.redirects),
          done,
        ),
      passwords || providers.length
        ? h('details', h('summary', 'Use a token'), h('div.stack', tokenForm(done)))
        : tokenForm(done),
    ),
  );
}

/** @param {string} code @param {Session} [session] @returns {Promise<Session>} */
const acceptInvitation = (code, session) =>
  new Promise((done) =>
    showGate(
      h('p', 'You have been invited. Choose a password.'),
      session && notice('warning', `You are signed in as ${session.name}. This signs you in as the invited user.`),
      form(newPasswordFields(), submitButton('Set the password'), async (values) =>
        done(
          await begin('/api/v1/signin/invitation', { body: JSON.stringify({ code, password: newPasswordOf(values) }) }),
        ),
      ),
    ),
  );

/** Anyone can send a link, so one does not replace a session unasked. @param {Session} session */
const agreesToSwitch = (session) =>
  new Promise((resolve) =>
    showGate(
      h('p', `You are signed in as ${session.name}. This link signs you in with the token of whoever made it.`),
      h(
        'div.actions',
        button('Stay as I am', () => resolve(false)),
        button('Use the link', () => resolve(true), { class: 'primary' }),
      ),
    ),
  );

// A link that is pasted over this page changes only the fragment.
addEventListener('hashchange', () => /^#(code|invitation)=/.test(location.hash) && location.reload());

/** Resolves once there is a session, leaving the address at the page to show. @param {Session} [session] */
export async function signIn(session) {
  const { code, invitation } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (location.pathname.startsWith('/signin')) history.replaceState(null, '', '/');
  if (invitation) return acceptInvitation(invitation, session);
  if (!code || (session && !(await agreesToSwitch(session)))) return session ?? askWho(takeFault());
  return exchange(code).catch(
    (error) => session ?? askWho(error.status === 401 ? 'That link has been used, or has expired.' : messageOf(error)),
  );
}
