import { createRequire } from 'node:module';
import { startTally } from './tally.mjs';

const [folder, connectionString, events, slot, publication] = process.argv.slice(2);
const { LogicalReplicationService, PgoutputPlugin } = createRequire(`${folder}/`)('pg-logical-replication');
const tally = startTally(events);
// By default it acknowledges each message, which is much slower.
const service = new LogicalReplicationService(
  { connectionString },
  { acknowledge: { auto: false, timeoutSeconds: 10 } },
);
service.on('data', (_, message) => message.new && tally(message.old, message.new));
await service.subscribe(new PgoutputPlugin({ protoVersion: 1, publicationNames: [publication] }), slot);
