// Making elements, and bringing a page up to date in place. A string only ever becomes a text node.

/** @typedef {Record<string, string | number | boolean | null | undefined | object | ((event: any) => void)>} Attributes */

/** @type {WeakMap<Node, string[]>} */
const handlerNames = new WeakMap();

/** What the user has done outlasts an update: these attributes, and a form's refusal. */
const USERS_OWN = ['open', 'aria-busy', 'aria-invalid'];

/** @param {Child[]} children @returns {Node[]} */
function nodesOf(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodesOf(child);
    if (child instanceof Node) return [child];
    return child === null || child === undefined || typeof child === 'boolean' || child === ''
      ? []
      : [document.createTextNode(String(child))];
  });
}

/**
 * An element such as `h('a.button', { href }, 'Open')`. `on…` is a handler, `style` an object of properties, and
 * `key` says which element of a list is which.
 * @param {string} selector
 * @param {Attributes | Child} [first]
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  const hasAttributes = first?.constructor === Object;
  for (const [name, value] of hasAttributes ? Object.entries(first) : []) {
    if (value === false || value === null || value === undefined) continue;
    if (name.startsWith('on')) {
      // A handler that returned false would cancel the event.
      Reflect.set(element, name, (/** @type {Event} */ event) => void value(event));
      handlerNames.set(element, [...(handlerNames.get(element) ?? []), name]);
    } else if (name === 'style') {
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else if (name === 'class') {
      classes.push(value);
    } else {
      element.setAttribute(name === 'key' ? 'data-key' : name, value === true ? '' : value);
    }
  }
  if (classes.length) element.className = classes.join(' ');
  for (const node of nodesOf(hasAttributes ? children : [/** @type {Child} */ (first), children])) element.append(node);
  return element;
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/** @param {Node} node @param {Node} model */
function update(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  if (node.matches('form > [role=alert]')) return;
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (USERS_OWN.includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else if (name === 'style' && node instanceof HTMLElement) node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  const handlers = handlerNames.get(model) ?? [];
  for (const name of [...(handlerNames.get(node) ?? []), ...handlers])
    Reflect.set(node, name, Reflect.get(model, name));
  handlerNames.set(node, handlers);
  patch(node, [...model.childNodes]);
}

/**
 * Makes the parent's children look like these, keeping the elements that it has, and so also the focus, the
 * selection and what has been typed.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = nodesOf(children).map((model) => {
    const node = spare.get(identity(model))?.shift();
    if (node) update(node, model);
    return node ?? model;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
