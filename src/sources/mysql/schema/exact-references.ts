import type { Match } from '../../../model/schema.ts';
import type { TableColumn } from '../native-table.ts';
import { sameType } from './retyping.ts';

/** Any other collation takes different bytes for equal, if only by trailing spaces. */
const NO_PAD_BINARY = /^(?:utf8mb4_0900_bin|(?:utf8|utf8mb[34]|latin1|ascii)_nopad_bin)$/;
const PADDED_BINARY = /^(?:utf8|utf8mb[34]|latin1|ascii)_bin$/;
/** These have no rules for any language's pairs of letters, so they tell all plain text apart, but perhaps by case. */
const ORDINARY =
  /^(?:(?:utf8|utf8mb[34]|latin1|ascii)_(?:bin|(?:general|unicode|unicode_520|0900_a[is]|uca1400_a[is])_c[is])|latin1_swedish_ci)$/;

/** How a child's values refer to its parent's, if Tailrace can tell. `collation` is that of both columns. */
export function matchOf(child: TableColumn, parent: TableColumn | undefined, collation = ''): Match | undefined {
  if (comparesAsBytes(child, parent, collation)) return 'bytes';
  const [own, other] = [child.native, parent?.native];
  const isAlike =
    own.type === 'char'
      ? other?.type === 'char' && other.maxBytes === own.maxBytes
      : own.type === 'varchar' && other?.type === 'varchar';
  return isAlike ? plainTextMatch(collation) : undefined;
}

export function plainTextMatch(collation: string): Match | undefined {
  if (!ORDINARY.test(collation)) return undefined;
  return collation.endsWith('_ci') ? 'plainTextInAnyCase' : 'plainText';
}

/**
 * Whether a child's value refers to just those of its parent's that have the same bytes. `collation` is that of both
 * columns, if it is known.
 */
export function comparesAsBytes(child: TableColumn, parent: TableColumn | undefined, collation?: string): boolean {
  if (!parent || child.type.kind !== parent.type.kind) return false;
  const [own, other] = [child.native, parent.native];
  if ('members' in own || child.type.kind === 'float') return false;
  if (!('charset' in own && 'charset' in other)) return sameType(child, parent);
  if (own.type !== other.type) return false;
  if (own.charset === 'binary') return own.type !== 'char' || own.maxBytes === other.maxBytes;
  // A CHAR is read without trailing spaces, but InnoDB compares it with them.
  return (own.type === 'char' ? PADDED_BINARY : NO_PAD_BINARY).test(collation ?? '');
}
