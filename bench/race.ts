import { rm } from 'node:fs/promises';
import { run } from '../test/support/servers/install.ts';
import { fail, jobsFor, log, runAll, type Stage } from './jobs.ts';
import { type Measurement, measure } from './measure.ts';
import type { Contender, Scenario } from './model.ts';

export interface Race {
  readonly scenario: Scenario;
  /** Each contender's measurements, in the order of the rounds. */
  readonly measurements: ReadonlyMap<Contender, readonly Measurement[]>;
}

/** Puts a reader for each round at the start of the log, writes the log once, and times them one at a time. */
export async function runRace(stage: Stage, scenario: Scenario, rounds: ReadonlyMap<Contender, number>): Promise<Race> {
  log(`${scenario.name}: preparing`);
  const newJob = jobsFor(stage, scenario);
  const entries = [];
  for (let round = 0; round < Math.max(...rounds.values()); round++) {
    const due = [...rounds].filter(([, count]) => round < count).map(([contender]) => contender);
    // A different one goes first each time, so that a slow spell falls on all alike.
    for (const contender of [...due.splice(round % due.length), ...due]) {
      const job = newJob();
      entries.push({ contender, job, trial: await contender.prepare(job) });
    }
  }
  await runAll(stage.source, scenario.write?.());

  const measurements = new Map([...rounds.keys()].map((contender) => [contender, [] as Measurement[]]));
  for (const { contender, job, trial } of entries) {
    const cell = `${scenario.name}:${contender.name}`;
    try {
      const command = await trial.command();
      // Or else this run would pay for writing out what came before it.
      await run('sync', []);
      const measurement = await measure(command);
      await trial.check(measurement.printed);
      measurements.get(contender)?.push(measurement);
      log(`${cell}: ${measurement.seconds.toFixed(2)} s, ${Math.round(measurement.peakRssBytes / 1e6)} MB, correct`);
    } catch (cause) {
      fail(cell, cause);
      measurements.delete(contender);
    }
    await rm(job.folder, { recursive: true });
  }
  await stage.source.forgetReaders();
  return { scenario, measurements };
}
