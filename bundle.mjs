import { build } from 'rolldown';

// Node.js takes about a millisecond to load each module, so ours are joined into a few. Dependencies stay as they are.
await build({
  input: { index: 'src/index.ts', 'cli/main': 'src/cli/main.ts' },
  platform: 'node',
  external: /^[^./]/,
  // Two folders down like the sources, which find the package's other files from there.
  output: { dir: 'dist', cleanDir: true, chunkFileNames: 'chunks/[name].js' },
});
