// Forms and dialogs. A control is named after the API's field, so that a refusal can point at it.
import { ApiError } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { param, setParams } from '../lib/router.js';
import { button, messageOf, notice } from './parts.js';

/** @typedef {import('../lib/dom.js').Attributes} Attributes */
/** @typedef {Record<string, string>} Values */

/** @param {string} label @param {Child} control @param {Child} [hint] */
export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));

/** @param {string} name @param {Attributes} [attributes] */
export const input = (name, attributes) =>
  h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

/** @param {string} name @param {Attributes} [attributes] @param {string} [text] */
export const textArea = (name, attributes, text) =>
  h('textarea', { name, rows: 6, spellcheck: 'false', ...attributes }, text);

/** @param {string} name @param {string[] | Values} options @param {string} [chosen] @param {Attributes} [attributes] */
export function select(name, options, chosen, attributes) {
  const pairs = Array.isArray(options) ? options.map((value) => [value, value]) : Object.entries(options);
  return h(
    'select',
    { name, ...attributes },
    pairs.map(([value, text]) => h('option', { value, key: value, selected: value === chosen }, text)),
  );
}

/** A choice between groups of fields, of which the others are left out. @param {string} label @param {string} name @param {Record<string, [string, Child]>} ways */
export function either(label, name, ways) {
  const entries = Object.entries(ways);
  const groups = entries.map(([, [, fields]], index) => h('fieldset.fields', { disabled: index > 0 }, fields));
  const options = entries.map(([value, [text]], index) => {
    const onchange = () => groups.forEach((group, other) => group.toggleAttribute('disabled', other !== index));
    return h('label', input(name, { type: 'radio', value, checked: index === 0, onchange }), text);
  });
  return [h('div.either', { role: 'radiogroup', 'aria-label': label }, options), groups];
}

/** @param {string} text */
export const words = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {HTMLFormElement} element @param {unknown} error */
function showRefusal(element, error) {
  const alert = /** @type {Element} */ (element.querySelector('[role=alert]'));
  patch(alert, error ? notice('bad', messageOf(error)) : null);
  const named = (error instanceof ApiError && error.field?.replace(/\[\d+\]$/, '')) || undefined;
  for (const control of element.querySelectorAll('[name]')) {
    control.ariaInvalid = control.getAttribute('name') === named ? 'true' : null;
    if (control.ariaInvalid && control instanceof HTMLElement) control.focus();
  }
}

/** @param {Child} fields @param {Child} buttons @param {(values: Values) => Promise<unknown>} action */
export function form(fields, buttons, action) {
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const element = /** @type {HTMLFormElement} */ (event.currentTarget);
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    const values = Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]));
    showRefusal(
      element,
      await action(values).then(
        () => null,
        (error) => error,
      ),
    );
    element.ariaBusy = null;
  }
  return h('form.fields', { onsubmit }, fields, h('div', { role: 'alert' }), h('div.actions', buttons));
}

/** @param {string} label @param {string} [kind] */
export const submitButton = (label, kind = 'primary') => h('button.button', { type: 'submit', class: kind }, label);

/** @param {string} title @param {(close: () => void) => Child} body */
export function dialog(title, body) {
  const element = /** @type {HTMLDialogElement} */ (
    h('dialog', { 'aria-label': title, onclose: () => element.remove() })
  );
  element.append(
    h(
      'div.stack',
      h('h2', title),
      body(() => element.close()),
    ),
  );
  document.body.appendChild(element).showModal();
}

/** @param {string} title @param {Child} fields @param {string} label @param {(values: Values) => Promise<unknown>} action @param {string} [kind] */
export function formDialog(title, fields, label, action, kind) {
  dialog(title, (close) =>
    form(fields, [button('Close', close), submitButton(label, kind)], (values) => action(values).then(close)),
  );
}

/** Asks before what cannot be undone. @param {string} title @param {string} consequence @param {string} label @param {() => Promise<unknown>} action */
export const confirmFirst = (title, consequence, label, action) =>
  formDialog(title, h('p', consequence), label, action, 'danger');

/** Controls whose values live in the address. @param {() => void} changed */
export function filters(changed) {
  /** @param {Event} event */
  function oninput(event) {
    const { name, value } = /** @type {HTMLInputElement} */ (event.target);
    setParams({ [name]: value });
    changed();
  }
  return {
    /** @param {string} name @param {string} label */
    text: (name, label) =>
      input(name, { type: 'search', placeholder: label, 'aria-label': label, value: param(name), oninput }),
    /** @param {string} name @param {string} label @param {Values} options */
    choice: (name, label, options) => select(name, options, param(name), { 'aria-label': label, onchange: oninput }),
  };
}

/** The fields of a pipeline's or an input's parameters. @param {Parameter[]} parameters */
export const parameterFields = (parameters) =>
  parameters.map(({ name, type, choices, description, default: usual }) => {
    const id = `params.${name}`;
    const value = String(usual ?? '');
    if (type === 'boolean') {
      const box = input(id, { type: 'checkbox', value: 'true', checked: value === 'true' });
      return h('label.field.check', box, h('span', name), description && h('small', description));
    }
    if (type === 'choice') return field(name, select(id, choices ?? [], value), description);
    if (type === 'text') return field(name, textArea(id, { rows: 3 }, value), description);
    return field(
      name,
      input(id, type === 'password' ? { type, autocomplete: 'new-password', placeholder: 'its default' } : { value }),
      description,
    );
  });

/** What those fields hold. An empty password keeps its default. @param {Parameter[]} parameters @param {Values} values */
export const parameterValues = (parameters, values) =>
  Object.fromEntries(
    parameters.flatMap(({ name, type }) => {
      const value = values[`params.${name}`] ?? 'false';
      return type === 'password' && !value ? [] : [[name, value]];
    }),
  );

/** For parameters that are not known beforehand. */
export const freeParameters = () =>
  field('Parameters', textArea('params', { rows: 2, placeholder: 'NAME=value' }), 'Optional. One on each line.');

/** @param {string} text */
export const freeParameterValues = (text) =>
  Object.fromEntries(
    text
      .split(/\r?\n/)
      .filter((line) => line.trim())
      .map((line) => {
        const at = line.indexOf('=');
        if (at < 1) throw new ApiError(422, 'Write each parameter as NAME=value, on a line of its own.', 'params');
        return [line.slice(0, at).trim(), line.slice(at + 1)];
      }),
  );
