import { Client } from 'databend-driver';

const [dsn, table, key, ...files] = process.argv.slice(2);
const connection = await new Client(dsn).getConn();
await connection.exec('BEGIN');
for (const file of files) {
  // The driver does not tell the name that it chose, but it does put it into the statement.
  await connection.loadFile("SET VARIABLE upload = '@_databend_load'", file);
  const [upload] = (await connection.queryRow('SELECT $upload')).values();
  await connection.exec(`MERGE INTO ${table} t USING (SELECT * FROM ${upload} (FILE_FORMAT => 'parquet')) s
    ON t.${key} = s.${key} WHEN MATCHED THEN UPDATE * WHEN NOT MATCHED THEN INSERT *`);
}
await connection.exec('COMMIT');
await connection.close();
