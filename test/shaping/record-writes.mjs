// Loaded into the command with --import. It keeps a copy of each file written whole and of each write to an open file,
// since staged files are gone before a test could look at them.
import fs from 'node:fs';
import files from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';

const { open, writeFile } = files;
const { writeFileSync } = fs;
const record = (data) => writeFileSync(process.env.RECORD_WRITES_TO, data, { flag: 'a' });

fs.writeFileSync = (file, data, ...rest) => {
  record(data);
  return writeFileSync(file, data, ...rest);
};

files.writeFile = (path, data, ...rest) => {
  record(data);
  return writeFile(path, data, ...rest);
};

files.open = async (...args) => {
  const handle = await open(...args);
  const write = handle.write.bind(handle);
  handle.write = (data, offset = 0, length = data.length - offset, ...rest) => {
    record(data.subarray(offset, offset + length));
    return write(data, offset, length, ...rest);
  };
  return handle;
};

syncBuiltinESMExports();
