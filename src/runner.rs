//! The way in to searching and training.

use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::config::{Layer, Settings};
use crate::data::Dataset;
use crate::evolution::{EvoCnn, Operators};
use crate::genome::{Architecture, Blueprint, Genome};
use crate::network::Engine;
use crate::report::write_report;
use crate::search::{Event, Extension, GenomeFile, Host, OpenRun, Outcome, Record, Run, RunFolder};
use crate::{Error, Result, with_threads};

/// A network to train.
#[derive(Clone, Debug)]
pub enum Design {
    /// As parsed from a spelling such as `c16k3-mp2-c32k3-gap`.
    Architecture(Architecture),
    /// As a search stored it.
    Genome(GenomeFile),
}

/// Starts and resumes runs. Each is recorded in a folder, and ends with a trained model.
#[derive(Clone)]
pub struct Runner<'a> {
    out: Option<PathBuf>,
    threads: Option<usize>,
    host: Host<'a>,
}

impl Default for Runner<'_> {
    fn default() -> Self {
        let host = Host { operators: &EvoCnn, report: &|_| (), program: Path::new("evocnn") };
        Self { out: None, threads: None, host }
    }
}

impl<'a> Runner<'a> {
    /// With the paper's operators, on all cores, and in silence.
    pub fn new() -> Self {
        Self::default()
    }

    /// A new or empty folder for the run, instead of `runs/<dataset>-<n>`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// The most cores to use.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// Replaces fitness, selection, crossover, mutation or survival.
    pub fn operators(self, operators: &'a dyn Operators) -> Self {
        Self { host: Host { operators, ..self.host }, ..self }
    }

    /// Calls `report`, from any thread, as the run goes.
    pub fn on_event(self, report: &'a (dyn Fn(Event) + Sync)) -> Self {
        Self { host: Host { report, ..self.host }, ..self }
    }

    /// The `evocnn` command that Slurm tasks run, instead of the one on the `PATH`.
    pub fn program(self, program: &'a Path) -> Self {
        Self { host: Host { program, ..self.host }, ..self }
    }

    /// Searches for a network, then trains the winner at length.
    pub fn evolve(&self, settings: Settings) -> Result<Outcome> {
        self.start(settings, |run| run.size_search().map(|()| None))
    }

    /// Trains one network, with the validation images held out.
    pub fn train(&self, settings: Settings, design: &Design) -> Result<Outcome> {
        self.start(settings, |run| {
            let genome = self.genome_of(design, run)?;
            run.size_training(&genome).map(|()| Some(genome))
        })
    }

    /// Goes on with the run in `folder`, and further if there is an `extension`. A finished run gives its outcome.
    pub fn resume(&self, folder: impl AsRef<Path>, extension: Option<Extension>) -> Result<Outcome> {
        self.resume_with(folder, extension, &Layer::default())
    }

    /// As [`Self::resume`], under `changes` to `data.dataset`, `[compute]` or `[slurm]`.
    pub fn resume_with(
        &self,
        folder: impl AsRef<Path>,
        extension: Option<Extension>,
        changes: &Layer,
    ) -> Result<Outcome> {
        let folder = RunFolder::open(folder)?;
        // Before the lock, since a finished run may lie where we cannot write.
        let finished = Outcome::read(&folder)?;
        if let Some(outcome) = finished.clone().filter(|_| extension.is_none()) {
            // In case it was stopped just before its report.
            return if folder.report().exists() {
                Ok(outcome)
            } else {
                write_report(&folder).map(|_| outcome)
            };
        }
        let (started, record) = (Instant::now(), Record::open(folder)?);
        extension.map(|extension| record.check_extension(extension)).transpose()?;
        let extension = extension.filter(|extension| !record.covers(*extension));
        if let Some(outcome) = finished.filter(|_| extension.is_none()) {
            return Ok(outcome);
        }
        let mut settings = record.settings(changes)?;
        record.folder.check_data_is_there(&settings.data)?;
        with_threads(self.threads, || {
            let (data, engine) = self.load(&mut settings)?;
            let mut run = Run::new(settings, &data, engine, started);
            OpenRun::check(&run, &record, self.host)?;
            if let Some(extension) = extension {
                run.settings = record.extend(extension, &run.settings, started)?;
            }
            self.finish(OpenRun::resume(run, record, self.host)?)
        })
    }

    /// `size` fits the run to its budget, and gives the genome to train unless it is a search.
    fn start(
        &self,
        mut settings: Settings,
        size: impl FnOnce(&mut Run) -> Result<Option<Genome>> + Send,
    ) -> Result<Outcome> {
        let started = Instant::now();
        // A program may have set any field.
        settings = Settings::from_layers([settings.to_layer()])?;
        with_threads(self.threads, || {
            let (data, engine) = self.load(&mut settings)?;
            let mut run = Run::new(settings, &data, engine, started);
            let genome = size(&mut run)?;
            self.finish(OpenRun::create(run, genome, self.out.as_deref(), self.host)?)
        })
    }

    fn load(&self, settings: &mut Settings) -> Result<(Dataset, Option<Engine>)> {
        settings.resolve()?;
        let engine = Run::engine(settings)?;
        Ok((Dataset::open(&settings.data, &|event| (self.host.report)(Event::Data(event)))?, engine))
    }

    fn finish(&self, run: OpenRun) -> Result<Outcome> {
        let record = run.finish()?;
        write_report(&record.folder)?;
        Outcome::read(&record.folder)?
            .ok_or_else(|| Error::file(record.folder.path(), "has lost files as it ran"))
    }

    fn genome_of(&self, design: &Design, run: &Run) -> Result<Genome> {
        match design {
            Design::Architecture(architecture) => {
                let genome =
                    Blueprint::new(architecture, run.task()).and_then(|it| Genome::from_blueprint(&it));
                genome.map_err(|problem| Error::Setting(format!("--arch {architecture}: {problem}")))
            }
            Design::Genome(GenomeFile { genome, input, .. }) => {
                let unfit =
                    |problem| Error::Training(format!("the genome does not fit this data: {problem}"));
                genome.blueprint(run.task()).map_err(unfit)?;
                if run.task().input != *input {
                    (self.host.report)(Event::Note(&format!(
                        "The genome was made for images of {input}. Splits that evocnn makes depend on the scaled \
                         images, so they differ from those of its run."
                    )));
                }
                Ok(genome.clone())
            }
        }
    }
}
