import { once } from 'node:events';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { cachedFolder, run } from './install.ts';
import { installJava, jdkProgram, LIGHT_JVM, propertiesText, runJava } from './java.ts';
import { launchOnFreePort, ServerProcess } from './server-process.ts';

const VERSION = '4.4.0';
const CLUSTER_ID = 'dGFpbHJhY2UtY2x1c3Rlcg';
export const KAFKA_ARTIFACTS = [`org.apache.kafka:kafka_2.13:${VERSION}`, `org.apache.kafka:kafka-tools:${VERSION}`];
export const KAFKA_USER = 'tailrace';
export const KAFKA_PASSWORD = 'kafka-secret';

type Settings = Readonly<Record<string, string | number | boolean>>;

export interface KafkaOptions {
  /** With these, even if empty, the broker is never one that TAILRACE_TEST_KAFKA names. */
  readonly settings?: Settings;
  readonly jvm?: readonly string[];
  /** Makes it one more broker of a cluster, whose first must keep running, since that is the only controller. */
  readonly joins?: { readonly first: KafkaServer; readonly nodeId: number };
}

export interface KafkaServer {
  /** Takes anyone, without TLS. */
  readonly port: number;
  /** Needs TLS, and `KAFKA_USER` with PLAIN or either SCRAM. */
  readonly securePort: number;
  readonly controllerPort: number;
  /** The secure port's certificate, which is valid for 127.0.0.1. */
  readonly caFile: string;
  url(parameters?: Settings): string;
  /** Runs one of Kafka's own tools against the broker, such as `consumer.ConsoleConsumer`. Returns what it printed. */
  tool(name: string, ...args: string[]): Promise<string>;
  /** Kills the broker and starts it again, on the same ports and data. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  /** Ends the broker and removes its data. */
  stop(): Promise<void>;
}

const SMALL_JVM = [...LIGHT_JVM, '-Xmx384m'];
const ONE_NODE = {
  'process.roles': 'broker,controller',
  'node.id': 1,
  'controller.listener.names': 'CONTROLLER',
  'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT',
  'offsets.topic.replication.factor': 1,
  'offsets.topic.num.partitions': 1,
  'transaction.state.log.replication.factor': 1,
  'transaction.state.log.min.isr': 1,
  'transaction.state.log.num.partitions': 1,
  'share.coordinator.state.topic.replication.factor': 1,
  'group.initial.rebalance.delay.ms': 0,
  'group.min.session.timeout.ms': 1000,
  'log.cleaner.backoff.ms': 500,
  'auto.create.topics.enable': false,
  'log.cleaner.dedupe.buffer.size': 4 << 20,
  'log.index.size.max.bytes': 1 << 20,
  // After a kill, the broker cannot register again until its last session has run out.
  'broker.session.timeout.ms': 4000,
  'broker.heartbeat.interval.ms': 300,
};

/**
 * Starts a throwaway Kafka broker on free loopback ports. To spare its start while working on tests, keep one running
 * with `npx tsx test/support/servers/kafka-main.ts`, and set TAILRACE_TEST_KAFKA as that prints it.
 */
export async function startKafka({ settings, jvm = SMALL_JVM, joins }: KafkaOptions = {}): Promise<KafkaServer> {
  const classPath = await installJava({ name: 'kafka', artifacts: KAFKA_ARTIFACTS });
  const template = await cachedFolder(`kafka-data-${VERSION}`, (folder) => makeTemplate(classPath, folder));
  const access = ([port, securePort, controllerPort]: readonly number[]) => ({
    port,
    securePort,
    controllerPort,
    caFile: join(template, 'ca.pem'),
    url(parameters: Settings = {}) {
      const query = new URLSearchParams(Object.entries(parameters).map(([name, value]) => [name, String(value)]));
      return `kafka://127.0.0.1:${port}${query.size > 0 ? `?${query}` : ''}`;
    },
    tool: (name: string, ...args: string[]) =>
      runJava(classPath, [`org.apache.kafka.tools.${name}`, '--bootstrap-server', `127.0.0.1:${port}`, ...args]),
  });

  const running = settings ? undefined : process.env.TAILRACE_TEST_KAFKA?.split(',').map(Number);
  if (running) {
    const restart = () => Promise.reject(new Error('A test that restarts its broker must give it settings.'));
    return { ...access(running), restart, stop: async () => {} };
  }

  const server = new ServerProcess('kafka');
  const file = join(server.folder, 'server.properties');
  let ports: number[] = [];

  async function launch(): Promise<void> {
    const own = brokerSettings(server.folder, ports);
    const joining = joins && {
      'process.roles': 'broker',
      'node.id': joins.nodeId,
      listeners: own['advertised.listeners'],
      'controller.quorum.voters': `1@127.0.0.1:${joins.first.controllerPort}`,
    };
    await writeFile(file, propertiesText({ ...own, ...joining, ...settings }));
    // The broker holds a connection back until it is ready to answer.
    await server.start(await jdkProgram('java'), [...jvm, '-cp', classPath, 'kafka.Kafka', file], () => ask(ports[0]));
  }

  try {
    await cp(template, server.folder, { recursive: true });
    if (joins) {
      const data = join(server.folder, 'data');
      await rm(data, { recursive: true });
      await mkdir(data);
      const identity = { version: 1, 'cluster.id': CLUSTER_ID, 'node.id': joins.nodeId };
      await writeFile(join(data, 'meta.properties'), propertiesText(identity));
    }
    await launchOnFreePort(async (port) => {
      ports = [port];
      while (ports.length < 3) ports = [...new Set([...ports, await launchOnFreePort(async () => {}, '')])];
      await launch();
    }, 'did not start');
  } catch (error) {
    await server.dispose();
    throw error;
  }
  return {
    ...access(ports),
    async restart(whileDown) {
      await server.end('SIGKILL');
      await whileDown?.();
      await launch();
    },
    stop: () => server.dispose(),
  };
}

function brokerSettings(folder: string, [port, securePort, controllerPort]: readonly number[]): Settings {
  const clients = `PLAINTEXT://127.0.0.1:${port},SECURE://127.0.0.1:${securePort}`;
  const security = 'org.apache.kafka.common.security';
  return {
    ...ONE_NODE,
    'log.dirs': join(folder, 'data'),
    listeners: `${clients},CONTROLLER://127.0.0.1:${controllerPort}`,
    'advertised.listeners': clients,
    'controller.quorum.voters': `1@127.0.0.1:${controllerPort}`,
    'ssl.keystore.location': join(folder, 'keys.p12'),
    'ssl.keystore.password': KAFKA_PASSWORD,
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
    'listener.name.secure.plain.sasl.jaas.config': `${security}.plain.PlainLoginModule required user_${KAFKA_USER}="${KAFKA_PASSWORD}";`,
    'listener.name.secure.scram-sha-256.sasl.jaas.config': `${security}.scram.ScramLoginModule required;`,
    'listener.name.secure.scram-sha-512.sasl.jaas.config': `${security}.scram.ScramLoginModule required;`,
  };
}

/** A formatted data folder and a certificate, so that starting a broker takes one JVM. */
async function makeTemplate(classPath: string, folder: string): Promise<void> {
  const file = join(folder, 'server.properties');
  await writeFile(file, propertiesText(brokerSettings(folder, [1, 2, 3])));
  const users = ['256', '512'].flatMap((bits) => [
    '--add-scram',
    `SCRAM-SHA-${bits}=[name=${KAFKA_USER},password=${KAFKA_PASSWORD}]`,
  ]);
  await runJava(classPath, ['kafka.tools.StorageTool', 'format', '-t', CLUSTER_ID, '-c', file, ...users]);
  const keytool = await jdkProgram('keytool');
  const store = ['-keystore', join(folder, 'keys.p12'), '-storepass', KAFKA_PASSWORD, '-alias', 'broker'];
  const subject = ['-dname', 'CN=broker', '-ext', 'SAN=ip:127.0.0.1', '-validity', '36500'];
  await run(keytool, ['-genkeypair', '-keyalg', 'EC', ...store, ...subject]);
  await run(keytool, ['-exportcert', '-rfc', ...store, '-file', join(folder, 'ca.pem')]);
}

/** Sends an ApiVersions request and waits for any answer. */
async function ask(port: number): Promise<void> {
  const socket = connect(port, '127.0.0.1');
  socket.write(Buffer.from('0000000a0012000000000001ffff', 'hex'));
  await once(socket, 'data', { signal: AbortSignal.timeout(5000) }).finally(() => socket.destroy());
}
