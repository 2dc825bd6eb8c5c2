//! A run with its folder: starts or resumes it, and gets its trainings done.

use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::executor::{self, Claim, Cluster, Queue, Watch};
use super::journal::Journal;
use super::order::{Order, Purpose, Score};
use super::record::Site;
use super::state::{Closing, State, Subject};
use super::{Event, Record, Run, RunFolder, Start, Trial};
use crate::evolution::Operators;
use crate::genome::Genome;
use crate::stored::Version;
use crate::training::{Checkpoint, Progress};
use crate::{Error, Result};

/// What the program that a run is part of gives it.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub operators: &'a dyn Operators,
    pub report: &'a (dyn Fn(Event) + Sync),
    /// The `evocnn` that Slurm tasks run.
    pub program: &'a Path,
}

pub(crate) struct OpenRun<'a> {
    pub(super) run: Run<'a>,
    pub(super) record: Record,
    pub(super) host: Host<'a>,
    /// Whether Slurm has been asked for the jobs of an earlier driver.
    has_adopted: bool,
    claim: Option<Claim>,
}

type Done<'a> = &'a (dyn Fn(usize, Score) -> Result<()> + Sync);

impl<'a> OpenRun<'a> {
    /// Starts a search, or the training of a `genome`, in `out` or else in a new folder under `runs/`.
    pub fn create(run: Run<'a>, genome: Option<Genome>, out: Option<&Path>, host: Host<'a>) -> Result<Self> {
        let state = State {
            version: Version::CURRENT,
            generations: usize::from(genome.is_none()),
            subject: genome
                .map_or_else(|| Subject::Search(host.operators.name().to_owned()), Subject::Training),
            data: run.data.fingerprint(),
            foundation: run.settings.foundation(),
            engines: Vec::new(),
            budget: run.budget,
            seconds: 0.0,
            generation_seconds: 0.0,
            closing: Closing::default(),
            pending_config: None,
        };
        let site = out.map_or_else(|| Site::numbered(RunFolder::RUNS.as_ref(), &run.data.name), Site::at)?;
        let record = site.into_record(state, run.started);
        // The config comes last, since it makes the folder a run.
        record.update(&run.budget, |_| ())?;
        Self::begin(run, record, host)
    }

    /// Refuses a `run` that is not the one on `record`.
    pub fn check(run: &Run, record: &Record, host: Host) -> Result<()> {
        let (State { subject, data, .. }, path) = (record.read(State::clone), record.folder.path());
        if let Some(difference) = data.difference(&run.data.fingerprint()) {
            let (source, advice) =
                (&run.settings.data.dataset, "give --dataset the data as it was, or start a new run");
            return Err(Error::file(
                path,
                format!("its data, {source}, has changed: {difference}; {advice}"),
            ));
        }
        match subject {
            Subject::Search(name) if name != host.operators.name() => Err(Error::file(
                path,
                format!("was searched with the operators {name:?}; resume it with the program that has them"),
            )),
            _ => Ok(()),
        }
    }

    pub fn resume(mut run: Run<'a>, record: Record, host: Host<'a>) -> Result<Self> {
        run.budget = record.read(|state| state.budget).on(run.settings.cores());
        // Jobs that ask for something else might never start.
        if run.engine.is_some() || record.folder.settings()?.slurm != run.settings.slurm {
            record.cancel_jobs();
        }
        Self::begin(run, record, host)
    }

    fn begin(run: Run<'a>, record: Record, host: Host<'a>) -> Result<Self> {
        record.folder.write_config(&run.settings)?;
        let Run { settings, data, engine, .. } = &run;
        (host.report)(Event::Started(Start { folder: &record.folder, settings, data, engine: *engine }));
        if let Some(engine) = engine {
            engine.warning().inspect(|text| (host.report)(Event::Note(text)));
            note_engine(&record, &run.budget, &engine.to_string(), host)?;
        }
        let claim = run.engine.is_none().then(|| Queue::of(record.folder.path()).claim());
        Ok(Self { run, record, host, has_adopted: false, claim })
    }

    /// Does all that is left, and hands back the folder, still locked.
    pub fn finish(mut self) -> Result<Record> {
        match self.record.read(|state| state.subject.clone()) {
            Subject::Search(_) => self.search()?,
            Subject::Training(genome) => self.train_given(&genome)?,
        }
        self.claim.iter_mut().for_each(|claim| claim.is_done = true);
        Ok(self.record)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        self.record.update(&self.run.budget, change)
    }

    /// Hands the score of each order to `done`, with its index, as soon as it is there. Returns the running time.
    pub(super) fn fulfil(&mut self, orders: &[Order], done: Done) -> Result<Duration> {
        let (started, settings, data) = (Instant::now(), &self.run.settings, self.run.data);
        let mut waiting = Waiting {
            open: orders.iter().enumerate().map(|(index, order)| (index, order, order.key())).collect(),
            done,
            record: &self.record,
            budget: &mut self.run.budget,
            host: self.host,
            queued: Duration::ZERO,
            epochs: 0,
        };
        // Also for a run that has left the cluster since.
        waiting.collect()?;
        match self.run.engine {
            _ if waiting.is_done() => {}
            Some(engine) => {
                let Waiting { open, record, budget, .. } = &waiting;
                let keep =
                    |index: usize, score| done(open[index].0, score).and_then(|()| record.tick(budget));
                executor::score_all(&Vec::from_iter(open.iter().map(|it| it.1)), data, engine, &keep)?;
            }
            None => {
                let (mailbox, queue) = (&self.record.folder.mailbox(), &Queue::of(self.record.folder.path()));
                let adopts = !std::mem::replace(&mut self.has_adopted, true);
                Cluster { settings, data, mailbox, queue, program: self.host.program }
                    .fulfil(&mut waiting, adopts)?;
            }
        }
        Ok(started.elapsed().saturating_sub(waiting.queued))
    }

    /// The trials of `orders`, each of a finalist or of none. Those that are on record are not trained again.
    pub(super) fn try_out(&mut self, orders: Vec<(Option<usize>, Order)>) -> Result<Vec<Trial>> {
        let journal = Journal::<Trial>::open(self.record.folder.trials_file())?;
        let (keys, mut new) =
            (Vec::from_iter(orders.iter().map(|(_, order)| order.key())), (Vec::new(), Vec::new()));
        for (entry, key) in orders.into_iter().zip(&keys) {
            new.extend(journal.get(key)?.is_none().then_some(entry));
        }
        let (finalists, orders) = new;
        self.fulfil(&orders, &|index, score| {
            journal.append(&Trial::new(finalists[index], &orders[index], score))
        })?;
        keys.iter().map(|key| Ok(journal.get(key)?.expect("every order is done"))).collect()
    }
}

/// Says so if the work goes on in other arithmetic than before.
fn note_engine(record: &Record, budget: &Budget, engine: &str, host: Host) -> Result<()> {
    let (engine, earlier) =
        (format!("evocnn {} on {engine}", crate::VERSION), record.read(|it| it.engines.clone()));
    if earlier.contains(&engine) {
        return Ok(());
    }
    if !earlier.is_empty() {
        (host.report)(Event::Note(&format!(
            "This run has used {}, and now uses {engine}. It rounds differently, so no repeat will give the same bytes.",
            earlier.join(" and ")
        )));
    }
    record.update(budget, |state| state.engines.push(engine))
}

/// Orders that await their receipts.
struct Waiting<'w> {
    /// Each with its index and its key.
    open: Vec<(usize, &'w Order, String)>,
    done: Done<'w>,
    record: &'w Record,
    budget: &'w mut Budget,
    host: Host<'w>,
    queued: Duration,
    /// Of a model, those that have been reported.
    epochs: usize,
}

impl Watch for Waiting<'_> {
    fn collect(&mut self) -> Result<bool> {
        let (folder, before) = (&self.record.folder, (self.open.len(), self.epochs));
        if let [(_, Order { purpose: Purpose::Model, .. }, key)] = &self.open[..] {
            for epoch in Checkpoint::history(&folder.checkpoint(), Some(key)).into_iter().skip(self.epochs) {
                (self.host.report)(Event::Training(Progress::Epoch(epoch, None)));
                self.epochs += 1;
            }
        }
        let (mailbox, arrivals) = (folder.mailbox(), folder.mailbox().arrivals());
        for (index, _, key) in self.open.extract_if(.., |(.., key)| arrivals.contains(OsStr::new(key))) {
            mailbox.collect(&key, |receipt| {
                note_engine(self.record, self.budget, &receipt.engine, self.host)?;
                receipt.score.map_or(Ok(()), |score| (self.done)(index, score))
            })?;
        }
        let has_advanced = before != (self.open.len(), self.epochs);
        if has_advanced {
            self.record.tick(self.budget)?;
        }
        Ok(has_advanced)
    }

    fn missing(&self) -> Vec<Order> {
        self.open.iter().map(|(_, order, _)| (*order).clone()).collect()
    }

    fn is_done(&self) -> bool {
        self.open.is_empty()
    }

    fn queued(&mut self, time: Duration) {
        self.queued += time;
        self.budget.postpone(time);
        self.record.discount(time);
    }

    fn note(&self, text: &str) {
        (self.host.report)(Event::Note(text));
    }
}
