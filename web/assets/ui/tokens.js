// Making, listing and revoking tokens.
import { call, me, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { now, when } from '../lib/format.js';
import { confirmFirst, dialog, field, select } from './forms.js';
import { button, chips, copyable, table, twoLines } from './parts.js';

export const ROLES = {
  developer: 'developer: also starts and cancels runs',
  viewer: 'viewer: reads runs, logs and machines',
  admin: 'admin: also manages runners, Secrets, members and tokens',
};

export const expiryField = () =>
  field('Expires', select('expires', { '90d': 'In 90 days', '7d': 'In a week', '365d': 'In a year', '': 'Never' }));

/** @param {string} title @param {string} advice @param {string} secret @param {string} what */
export const showOnce = (title, advice, secret, what) =>
  dialog(title, (close) => [h('p', advice), copyable(secret, what), h('div.actions', button('Done', close))]);

/** @param {Record<string, string | undefined>} request */
export async function createToken(request) {
  const { token } = await call('POST', '/api/v1/tokens', request);
  const advice = 'Copy it now. Only its hash is kept, so it cannot be shown again.';
  showOnce(`Token for ${request.name}`, advice, token, 'the token');
}

/** @param {Token} token @param {() => unknown} changed */
function revokeButton({ id, name = id }, changed) {
  const consequence =
    id === me.tokenId
      ? 'You are signed in with it, and will be signed out.'
      : 'Whatever uses it is cut off at once, browsers included.';
  const revoke = () => call('DELETE', path`/api/v1/tokens/${id}`).then(() => void changed());
  return button('Revoke', () => confirmFirst(`Revoke the token ${name}?`, consequence, 'Revoke', revoke), {
    class: 'wary',
  });
}

/** @param {Token} token */
function expiryOf({ expiresAt }) {
  return expiresAt && Date.parse(expiresAt) < now()
    ? h('span.toned.tone-bad', 'expired')
    : (when('until', expiresAt) ?? 'never');
}

/** @param {Token[]} tokens @param {() => unknown} changed @param {{ areOwn?: boolean }} [options] */
export const tokenTable = (tokens, changed, { areOwn } = {}) =>
  table(
    [...tokens].sort((a, b) => b.createdAt.localeCompare(a.createdAt)),
    (token) => token.id,
    {
      Token: ({ id, name }) =>
        twoLines([h('strong', name ?? id), id === me.tokenId && [' ', chips(['yours'])]], name && id),
      Role: !areOwn && ((token) => token.role),
      For: !areOwn && ((token) => token.user ?? token.tenant ?? token.cell ?? h('span.quiet', 'the whole server')),
      Created: (token) => twoLines(when('ago', token.createdAt), token.createdBy && `by ${token.createdBy}`),
      Expires: expiryOf,
      _Actions: (token) => revokeButton(token, changed),
    },
  );
