import uPlot from './uplot.js';

// All that comes from the pipeline enters the page as text nodes, never as markup.

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;
const PLOT_HEIGHT = 160;
const MAX_TABLES_SHOWN = 500;
/** Those that need attention come first. */
const PHASES = ['blocked', 'stale', 'copying', 'live', 'dropped', 'excluded'];
const UNKNOWN = '–';

const find = (selector) => document.querySelector(selector);
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;
const count = (value) => value?.toLocaleString('en') ?? UNKNOWN;
const when = (ms) => new Date(ms).toLocaleString();

function scaled(value, units) {
  if (value === undefined) return UNKNOWN;
  const [unit, size] = Object.entries(units).findLast(([, least]) => value >= least) ?? Object.entries(units)[0];
  return `${Number((value / size).toFixed(1))} ${unit}`;
}

function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

const row = (cells) =>
  element(
    'tr',
    cells.map((cell) => element('td', cell)),
  );

function plot(selector, lines) {
  const place = find(selector);
  const axis = { stroke: '#808996', grid: { stroke: '#8882' }, ticks: { show: false } };
  const options = {
    width: place.clientWidth,
    height: PLOT_HEIGHT,
    scales: { y: { range: (_plot, _least, most) => [0, (most || 1) * 1.1] } },
    axes: [
      { ...axis, space: 90, values: '{HH}:{mm}:{ss}', size: 28 },
      { ...axis, values: (_plot, marks) => marks.map(compact) },
    ],
    legend: { live: false },
    series: [
      {},
      ...Object.entries(lines).map(([label, stroke]) => ({
        label,
        stroke,
        fill: `${stroke}22`,
        points: { show: false },
      })),
    ],
  };
  const made = new uPlot(options, [], place);
  new ResizeObserver(() => made.setSize({ width: place.clientWidth, height: PLOT_HEIGHT })).observe(place);
  return made;
}

const throughput = plot('#throughput', { Changes: '#2b7bd6', Copied: '#c98a1b' });
const delay = plot('#delay', { Lag: '#8a5cd0' });

function tableRow({ table, phase, changes, copiedRows, copy, reason = '' }) {
  const bar = copy && element('progress', [], { max: Math.max(copy.estimatedRows, copy.rows, 1), value: copy.rows });
  const detail = copy ? [bar, `${count(copy.rows)} of about ${count(copy.estimatedRows)} rows\n${reason}`] : reason;
  return row([table, element('strong', phase, { className: phase }), count(changes), count(copiedRows), detail]);
}

/** Rows that have not changed are left alone, so that a fix can be selected and copied. */
function fill(selector, rows) {
  const body = find(selector);
  for (const [index, fresh] of rows.entries()) {
    const old = body.children[index];
    if (!old) body.append(fresh);
    else if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
  }
  while (body.children.length > rows.length) body.lastElementChild.remove();
}

function setText(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

function showState(state) {
  setText('#state', state);
  find('#state').className = state;
  document.title = `Tailrace: ${state}`;
}

function show({ tables, schemaChanges, samples, lastFailure, ...report }) {
  showState(report.state);
  setText('#name', report.name);
  setText('#ends', `${report.source} → ${report.sink}`);
  setText('#lag', scaled(report.lagMs, { ms: 1, s: 1000, min: 60_000, h: 3_600_000 }));
  setText('#changes', count(report.changes));
  setText('#retained', scaled(report.retainedBytes, { B: 1, kB: 1e3, MB: 1e6, GB: 1e9 }));
  setText('#position', report.position || UNKNOWN);

  find('#failure').hidden = !lastFailure;
  find('#failure').classList.toggle('current', report.state !== 'streaming');
  if (lastFailure) {
    const { atMs, code, message, fix } = lastFailure;
    setText('#failure-title', `Last error: ${code}, at ${when(atMs)}`);
    setText('#failure-text', fix ? `${message}\nFix: ${fix}` : message);
  }

  const times = samples.map(({ atMs }) => atMs / 1000);
  throughput.setData([times, samples.map((one) => one.changesPerSecond), samples.map((one) => one.copiedPerSecond)]);
  delay.setData([times, samples.map(({ lagMs }) => (lagMs === undefined ? null : lagMs / 1000))]);

  tables.sort((a, b) => PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase) || a.table.localeCompare(b.table));
  const more = tables.length > MAX_TABLES_SHOWN ? [row([`and ${count(tables.length - MAX_TABLES_SHOWN)} more`])] : [];
  fill('#tables tbody', [...tables.slice(0, MAX_TABLES_SHOWN).map(tableRow), ...more]);
  find('#history').hidden = schemaChanges.length === 0;
  fill(
    '#history tbody',
    schemaChanges.map((one) => row([one.table, one.version, when(one.sinceMs), one.changes.join('\n')])),
  );
}

for (;;) {
  await fetch('status.json', { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .then(show, () => showState('unreachable'));
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
