import { type KafkaAddress, parseKafkaUrl } from '../../kafka/address.ts';
import { REGISTRY_PARAMETERS, SchemaRegistry } from '../../kafka/registry.ts';
import { UsageError } from '../../model/errors.ts';
import type { TableName } from '../../model/schema.ts';
import { choiceOf, countOf, flagOf } from '../../model/url-options.ts';

const PARAMETERS = [
  ...['topic.prefix', 'group.id', 'session.timeout.ms', 'dead.letter.topic'],
  ...['transactions', 'set.aside.columns', 'snapshots', 'null.arrays', 'unavailable.value.placeholder'],
  ...REGISTRY_PARAMETERS,
];
const DEFAULT_SESSION_TIMEOUT_MS = 30_000;
const MAX_SESSION_TIMEOUT_MS = 1_800_000;

export interface KafkaSourceSettings {
  readonly address: KafkaAddress;
  readonly prefix: string;
  /** The database or schema that the URL's path names. */
  readonly namespace: string | undefined;
  readonly group: string | undefined;
  readonly sessionTimeoutMs: number;
  readonly deadLetterTopic: string | undefined;
  readonly wholeTransactions: boolean;
  readonly setAsideColumns: boolean;
  readonly snapshots: 'replace' | 'add' | undefined;
  readonly nullArrays: 'unchanged' | 'null' | undefined;
  readonly placeholder: string;
  readonly registry: SchemaRegistry | undefined;
}

export function parseSettings(url: URL): KafkaSourceSettings {
  const address = parseKafkaUrl(url, PARAMETERS);
  const { parameters } = address;
  const nameOf = (parameter: string): string | undefined => {
    const name = parameters.get(parameter)?.trim();
    if (name === undefined || /^\w[\w.-]{0,199}$/.test(name)) return name;
    const fix = 'Use up to 200 letters, digits, dots, hyphens and underscores.';
    throw new UsageError(`${parameter} cannot be '${name}'.`, fix);
  };
  const group = nameOf('group.id');
  const wholeTransactions = flagOf(parameters, 'transactions') ?? group === undefined;
  if (group && wholeTransactions) {
    throw new UsageError(
      'Workers commit each topic by itself, so they cannot keep transactions whole.',
      'Leave group.id or transactions out.',
    );
  }
  return {
    address,
    prefix: nameOf('topic.prefix') ?? 'tailrace',
    namespace: asInTopics(decodeURIComponent(url.pathname.slice(1))) || undefined,
    group,
    sessionTimeoutMs: countOf(parameters, 'session.timeout.ms', MAX_SESSION_TIMEOUT_MS) ?? DEFAULT_SESSION_TIMEOUT_MS,
    deadLetterTopic: nameOf('dead.letter.topic'),
    wholeTransactions,
    setAsideColumns: flagOf(parameters, 'set.aside.columns') ?? false,
    snapshots: choiceOf(parameters, 'snapshots', ['replace', 'add']),
    nullArrays: choiceOf(parameters, 'null.arrays', ['unchanged', 'null']),
    placeholder: parameters.get('unavailable.value.placeholder') || '__debezium_unavailable_value',
    registry: SchemaRegistry.from(parameters),
  };
}

/** `label` is a table's name with its namespace. */
export function topicOf(label: string, { prefix }: KafkaSourceSettings): string {
  return `${prefix}.${asInTopics(label)}`;
}

export function tableOf(topic: string, { prefix, deadLetterTopic }: KafkaSourceSettings): TableName | undefined {
  if (!topic.startsWith(`${prefix}.`) || topic === deadLetterTopic) return undefined;
  const [, namespace, name] = /^([^.]+)\.(.+)$/.exec(topic.slice(prefix.length + 1)) ?? [];
  return name === undefined ? undefined : { namespace, name };
}

function asInTopics(name: string): string {
  return name.replace(/[^\w.-]/g, '_');
}
