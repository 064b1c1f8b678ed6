import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { KNOWN_KEYS } from '../src/config/settings.ts';

const ROOT = fileURLToPath(new URL('../', import.meta.url));
const MANUAL = readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? [`docs/${name}`] : []));
const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, captured]) => captured);

function anchorsOf(page: string): string[] {
  const headings = captures(read(page).toLowerCase(), /^#+ (.*)$/gm);
  return headings.map((heading) => heading.replace(/[^\w -]/g, '').replaceAll(' ', '-'));
}

test('every link leads to a file, and to a heading of it', () => {
  const broken = ['README.md', 'CONTRIBUTING.md', ...MANUAL].flatMap((page) =>
    captures(read(page), /\]\((?!https:)([^)]+)\)/g).flatMap((link) => {
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(page), file) : page;
      const found = existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return found ? [] : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

test('the README lists every page', () => {
  expect(MANUAL.filter((page) => !read('README.md').includes(`](${page}) |`))).toEqual([]);
});

test('the reference has every option and setting', () => {
  const options = captures(read('src/cli/program.ts'), /\.option\(\s*'(?:-\w, )?(--[a-z-]+)/g);
  expect(options).toContain('--standby');
  const reference = read('docs/cli.md') + read('docs/verify.md');
  expect(options.filter((option) => !reference.includes(`\`${option}`))).toEqual([]);
  expect(KNOWN_KEYS.filter((key) => !read('docs/configuration.md').includes(key))).toEqual([]);
});
