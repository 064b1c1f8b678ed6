import { createRequire } from 'node:module';
import { startTally } from './tally.mjs';

const [folder, url, events, filename, position] = process.argv.slice(2);
const ZongJi = createRequire(`${folder}/`)('@vlasky/zongji').default;
const { hostname: host, port, username: user, password } = new URL(url);
const tally = startTally(events);
const reader = new ZongJi({ host, port: Number(port), user, password });
reader.on('binlog', (event) => {
  const type = event.getEventName();
  if (type === 'writerows') for (const row of event.rows) tally(undefined, row);
  if (type === 'updaterows') for (const { before, after } of event.rows) tally(before, after);
});
reader.on('error', (error) => {
  throw error;
});
reader.start({ filename, position: Number(position), includeEvents: ['tablemap', 'writerows', 'updaterows'] });
