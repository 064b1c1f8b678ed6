import type { Race } from './race.ts';
import { speedsOf } from './report.ts';

const SERIES = [
  { name: 'jsonl', title: 'Tailrace to JSON lines', colour: '#1f6feb' },
  { name: 'duckdb', title: 'Tailrace to DuckDB', colour: '#d98200' },
];
/** In pixels. */
const [PANEL_WIDTH, LABEL_WIDTH, LONGEST_BAR, BAR_HEIGHT, CASE_HEIGHT, TOP] = [420, 90, 280, 11, 30, 70];

/** A panel for each source, with a pair of bars for each case: how many times as fast as Debezium. */
export function drawChart(sources: ReadonlyMap<string, readonly Race[]>): string {
  const races = [...sources.values()];
  const unit = LONGEST_BAR / Math.max(1, ...races.flat().flatMap(ratiosOf));
  const bottom = TOP + CASE_HEIGHT * Math.max(...races.map(({ length }) => length));
  const panels = [...sources].map(([title, cases], index) => {
    const left = index * PANEL_WIDTH + LABEL_WIDTH;
    return [
      `<text x="${left}" y="${TOP - 14}" font-weight="bold">${title}</text>`,
      ...cases.flatMap((race, at) => drawCase(race, left, TOP + at * CASE_HEIGHT, unit)),
      `<path d="M${(left + unit).toFixed(1)} ${TOP - 6}V${bottom}" stroke="#333" stroke-dasharray="3"/>`,
      `<text x="${(left + unit).toFixed(1)}" y="${bottom + 14}" text-anchor="middle">Debezium</text>`,
    ];
  });
  const legend = SERIES.map(
    ({ title, colour }, at) => `<text x="${LABEL_WIDTH + at * 180}" y="24" fill="${colour}">■ ${title}</text>`,
  );
  const size = `width="${sources.size * PANEL_WIDTH}" height="${bottom + 26}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12">`,
    '<title>How many times as fast as tuned Debezium</title>',
    `<rect ${size} fill="#fff"/>`,
    ...legend,
    ...panels.flat(),
    '</svg>\n',
  ].join('\n');
}

function drawCase(race: Race, left: number, top: number, unit: number): string[] {
  const bars = ratiosOf(race).flatMap((ratio, at) => {
    const [y, width] = [top + at * BAR_HEIGHT, Math.round(ratio * unit)];
    if (ratio === 0) return [];
    return [
      `<rect x="${left}" y="${y}" width="${width}" height="${BAR_HEIGHT - 1}" fill="${SERIES[at].colour}"/>`,
      `<text x="${left + Math.max(width, Math.round(unit)) + 4}" y="${y + 9}" font-size="10">${ratio.toFixed(1)}x</text>`,
    ];
  });
  return [`<text x="${left - 8}" y="${top + 15}" text-anchor="end">${race.scenario.name}</text>`, ...bars];
}

/** 0 for a series that did not run beside Debezium. */
function ratiosOf(race: Race): number[] {
  return SERIES.map(({ name }) => {
    const contender = [...race.measurements.keys()].find((one) => one.name === name);
    return (contender && speedsOf(race, contender).find(({ rival }) => rival === 'debezium')?.ratio) ?? 0;
  });
}
