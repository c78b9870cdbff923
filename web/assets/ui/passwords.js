// Choosing a password.
import { ApiError } from '../lib/api.js';
import { field, input } from './forms.js';

const NEW = { type: 'password', required: true, autocomplete: 'new-password' };

export const newPasswordFields = () => [
  field('New password', input('password', NEW), 'At least 8 characters.'),
  field('The same again', input('repeat', NEW)),
];

/** @param {Record<string, string>} values */
export function newPasswordOf({ password, repeat }) {
  if (password !== repeat) throw new ApiError(422, 'The two passwords differ.', 'repeat');
  return password;
}
