import type { Match, TableName } from '../../../model/schema.ts';
import { quoteName } from '../connect.ts';
import type { Ancestor, Index, MysqlTable, NativeColumn, Reference, TableColumn } from '../native-table.ts';
import { canonicalCharset, charsetOfCollation } from '../schema/charset-names.ts';
import { spelled } from '../schema/column-order.ts';
import { withDeclaration, withDefault } from '../schema/declaration.ts';
import { numberTraits } from '../schema/declared-column.ts';
import { matchOf } from '../schema/exact-references.ts';
import { ancestorsIn, influencesOn } from '../schema/family.ts';
import { CATALOG_SESSION } from '../schema/session.ts';
import { assembleTable, columnNamesOf, countHiddenColumns, keyCandidates } from '../schema/table.ts';
import { printsLegacyJson, type Server } from '../server.ts';
import { type Literal, readLiteral } from '../sql/literals.ts';
import { CATALOG_DIALECT, Tokens } from '../sql/tokenizer.ts';
import { groupBy } from './cascades.ts';
import { columnTypeOf } from './column-types.ts';
import type { DefinedColumn, Definition } from './definitions.ts';

/** What has been read of the server, and of a table's relatives. */
export interface Surroundings {
  readonly server: Server;
  readonly cascadesLogged: boolean;
  /** By database. */
  readonly relays: ReadonlyMap<string, readonly string[]>;
  definitionOf(table: TableName): Definition;
  referencesOf(table: TableName): readonly Reference[];
}

/** Every column's type must be known. */
export function describeTable(table: TableName, around: Surroundings): MysqlTable {
  const { server, cascadesLogged } = around;
  const definition = around.definitionOf(table);
  const columns = definition.columns.map((row) => describeColumn(row, definition.columns, server) as TableColumn);
  const indexes = indexesOf(definition, server);
  const relatives = [...influencesOn(table, around.referencesOf).values()].map((influence) => influence.table);
  const family = [table, ...relatives].map((member) => describeMember(member, around));
  return assembleTable(table, columns, chooseKey(keyCandidates(indexes, columns), definition), {
    engine: definition.engine,
    charset: charsetOfCollation(definition.collation) ?? '',
    indexes,
    references: family[0].references.map((reference) => withMatches(reference, definition, around)),
    ancestors: ancestorsIn(family),
    relays: around.relays.get(table.namespace),
    ...(cascadesLogged && { cascadesLogged }),
  });
}

/** Returns undefined for a type that Tailrace does not know. */
export function describeColumn(
  row: DefinedColumn,
  all: readonly DefinedColumn[],
  server: Server,
): TableColumn | undefined {
  const type = columnTypeOf(
    { ...row, charset: row.charset && canonicalCharset(row.charset) },
    printsLegacyJson(server),
  );
  const expression = row.expression?.toLowerCase();
  // The catalog may garble a name beyond ASCII within an expression.
  const isInput = (name: string): boolean =>
    name !== row.columnName && (/[^ -~]/.test(name) || (expression ?? '').includes(quoteName(name).toLowerCase()));
  if (!type) return undefined;
  const native: NativeColumn = {
    ...type.native,
    ...numberTraits(row.dataType, row.columnType),
    ...('members' in type.native && { memberCharset: canonicalCharset(row.charset ?? 'binary') }),
    ...(row.extra.includes('INVISIBLE') && { invisible: true }),
    ...(row.nullable === 'NO' && { notNull: true }),
    ...(row.extra.includes('auto_increment') && { autoIncrement: true }),
    ...(expression ? { generatedFrom: all.map(({ columnName }) => columnName).filter(isInput) } : {}),
  };
  const column = withDeclaration({ name: row.columnName, type: type.logical, native }, row.columnType);
  return withDefault(column, { default: defaultOf(row, server), zoneOffsetSeconds: 0 }, CATALOG_SESSION);
}

function defaultOf(
  { defaultText: text, dataType, charset, extra }: DefinedColumn,
  server: Server,
): Literal | undefined {
  if (text === null || (server.mariadb && text === 'NULL')) return undefined;
  const uncertain: Literal = { kind: 'expression' };
  // The catalog shows a question mark for what it cannot hold, and bytes in a different way in each version.
  if (text.includes('?') || (charset === null && /binary|blob/.test(dataType))) return uncertain;
  // It rounds a FLOAT to six digits, and MySQL 8 shows a TIMESTAMP in the time zone of whoever set it.
  if (dataType === 'float' && text.replace(/\D/g, '').length > 5) return uncertain;
  if (dataType === 'timestamp' && /^\d/.test(text) && server.version >= 80000 && !server.mariadb) return uncertain;
  if (!server.mariadb && dataType !== 'bit') {
    const isNow = /^(datetime|timestamp)$/.test(dataType) && /^current_timestamp/i.test(text);
    return isNow || extra.includes('DEFAULT_GENERATED') ? { kind: 'expression' } : { kind: 'string', text };
  }
  const tokens = new Tokens(text, CATALOG_DIALECT);
  const literal = readLiteral(tokens);
  return literal && tokens.done ? literal : { kind: 'expression' };
}

function indexesOf({ indexParts, engine }: Definition, { mariadb }: Server): Index[] {
  const byName = groupBy(indexParts, ({ indexName }) => indexName);
  return [...byName.keys()].sort().flatMap((name): Index[] => {
    const rows = byName.get(name) ?? [];
    const [{ nonUnique, visible, ignored, indexType }] = rows;
    const unique = Number(nonUnique) === 0;
    if (!unique && rows.every(({ columnName }) => columnName !== null)) return [];
    return [
      {
        name,
        parts: rows.map(({ columnName, prefixLength, direction }) => ({
          column: columnName,
          ...(prefixLength !== null && { prefixed: true }),
          ...(direction === 'D' && { descending: true }),
        })),
        ...(unique && { unique }),
        ...((visible === 'NO' || ignored === 'YES') && { invisible: true }),
        ...(mariadb && indexType === 'HASH' && engine !== 'memory' && { hashed: true }),
      },
    ];
  });
}

/** The server marks the columns of the index that stands in for a primary key. Minimal row images carry those. */
function chooseKey(candidates: readonly Index[], { columns }: Definition): Index | undefined {
  const marked = columns.filter(({ columnKey }) => columnKey === 'PRI').map(({ columnName }) => columnName);
  const isMarked = (index: Index): boolean =>
    index.parts.length === marked.length && columnNamesOf(index).every((name) => marked.includes(name));
  return candidates.find(isMarked) ?? candidates.at(0);
}

function describeMember(table: TableName, { definitionOf, referencesOf, server }: Surroundings): Ancestor {
  const namesOf = (member: TableName): string[] => definitionOf(member).columns.map(({ columnName }) => columnName);
  const spell = (names: readonly string[], member: TableName): string[] =>
    names.map((name) => spelled(name, namesOf(member)) ?? name);
  return {
    namespace: table.namespace,
    name: table.name,
    columns: namesOf(table),
    hiddenColumnCount: countHiddenColumns(indexesOf(definitionOf(table), server)),
    references: referencesOf(table).map((reference) => ({
      ...reference,
      columns: spell(reference.columns, table),
      parentColumns: spell(reference.parentColumns, reference.parent),
    })),
  };
}

function withMatches(reference: Reference, child: Definition, { definitionOf, server }: Surroundings): Reference {
  const parent = definitionOf(reference.parent);
  const matches = reference.columns.flatMap((name, i): Match | [] => {
    const own = child.columns.find(({ columnName }) => columnName === name);
    const other = parent.columns.find(({ columnName }) => columnName === reference.parentColumns[i]);
    if (!own || !other || own.collation !== other.collation) return [];
    const column = describeColumn(own, [], server) as TableColumn;
    return matchOf(column, describeColumn(other, [], server), own.collation ?? undefined) ?? [];
  });
  if (parent.engine !== 'innodb' || matches.length < reference.columns.length) return reference;
  return { ...reference, exact: true, ...(matches.some((match) => match !== 'bytes') && { matches }) };
}
