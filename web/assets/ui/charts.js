// Bar charts. Pointing at a bar, or focusing it, says what it is.
import { h } from '../lib/dom.js';

/** @typedef {{ value: number, tip: string, tone?: string, href?: string }} Bar */

/**
 * @param {string} label what the chart says, for those who cannot see it
 * @param {Bar[]} bars
 * @param {{ slots?: number, limit?: number, scale?: (value: number) => string, ends?: [Child, Child] }} [options]
 */
export function barChart(label, bars, { slots = bars.length, limit = 0, scale, ends } = {}) {
  const top = Math.max(limit, 1, ...bars.map((bar) => bar.value));
  const columns = bars.map(({ value, tip, tone, href }) =>
    h(
      href ? 'a.bar' : 'span.bar',
      {
        href,
        key: href,
        class: tone && `tone-${tone}`,
        'data-tip': tip,
        'aria-label': href && tip,
        tabindex: href && !scale && -1,
      },
      h('i', { class: value > 0 || tone ? 'some' : 'none', style: { height: `${(100 * value) / top}%` } }),
    ),
  );
  const gaps = Array.from({ length: slots - bars.length }, () => h('span.bar', h('i.none')));
  return h(
    scale ? 'figure.chart' : 'figure.chart.small',
    { role: bars[0]?.href ? 'group' : 'img', 'aria-label': label },
    scale && h('div.scale', bars.some((bar) => bar.value) || limit ? scale(top) : ''),
    h('div.bars', gaps, columns),
    ends &&
      h(
        'figcaption',
        ends.map((end) => h('span', end)),
      ),
  );
}
