// Exchanges a token, or the code in a sign-in link, for a session.
import { ApiError, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { field, form, input, submitButton } from '../ui/forms.js';
import { button, copyable, messageOf, notice } from '../ui/parts.js';
import { logo } from '../ui/shell.js';

/** @param {string} secret @returns {Promise<Session>} */
async function exchange(secret) {
  if (!/^[!-~]+$/.test(secret))
    throw new ApiError(401, 'That is not a token. One starts with vra_, and has no spaces.');
  const response = await send('/api/v1/session', { method: 'POST', headers: { Authorization: `Bearer ${secret}` } });
  await send('/api/v1/session', {}).catch(() => {
    throw new ApiError(
      401,
      'The token is right, but the browser did not keep the cookie. Allow cookies for this site.',
    );
  });
  return response.json();
}

/** @param {Child[]} children */
function showGate(...children) {
  document.title = 'Sign in · Varroa';
  document.body.replaceChildren(
    h('main.gate', h('div.card.stack', h('h1.brand', logo(), 'Sign in to Varroa'), children)),
  );
  document.querySelector('input')?.focus();
}

/** @param {string} complaint @returns {Promise<Session>} */
const askForToken = (complaint) =>
  new Promise((resolve) => {
    const token = input('token', {
      type: 'password',
      required: true,
      placeholder: 'vra_…',
      autocomplete: 'current-password',
    });
    const hint = 'From your team’s admin, or admin.token in the server’s data directory.';
    showGate(
      complaint && notice('warning', complaint),
      form(field('Token', token, hint), submitButton('Sign in'), async (values) =>
        resolve(await exchange(values.token.trim())),
      ),
      h('p.quiet', 'Or, if varroactl is signed in, this prints a link:'),
      copyable('varroactl dashboard', 'the command'),
    );
  });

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
addEventListener('hashchange', () => location.hash.startsWith('#code=') && location.reload());

/** Resolves once there is a session, leaving the address at the page to show. @param {Session} [session] */
export async function signIn(session) {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (location.pathname.startsWith('/signin')) history.replaceState(null, '', '/');
  if (!code || (session && !(await agreesToSwitch(session)))) return session ?? askForToken('');
  return exchange(code).catch(
    (error) =>
      session ?? askForToken(error.status === 401 ? 'That link has been used, or has expired.' : messageOf(error)),
  );
}
