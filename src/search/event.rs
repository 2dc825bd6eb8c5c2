//! What a run tells as it goes.

use std::time::Duration;

use super::RunFolder;
use crate::config::Settings;
use crate::data::{Augmentation, DataEvent, Dataset};
use crate::evolution::{Fitness, Individual};
use crate::network::Engine;
use crate::training::Progress;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The data is loading.
    Data(DataEvent),
    /// Something that the user should know.
    Note(&'a str),
    /// From here on the run can be resumed.
    Started(Start<'a>),
    Planned(Plan),
    /// So many more candidates have their fitness.
    Scored(usize),
    Generation(Generation<'a>),
    /// The finalists with their fitness after the longer training, the winner first.
    Playoff(&'a [(Individual, Fitness)]),
    Widened(&'a Individual),
    /// So many trials of augmentation begin.
    Trials(usize),
    /// What the trials chose.
    Augmentation(&'a Augmentation),
    /// The dropout that was chosen for the long training, if any was.
    Dropout(f64),
    Training(Progress),
}

#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    pub folder: &'a RunFolder,
    pub settings: &'a Settings,
    pub data: &'a Dataset,
    /// None if a cluster does the training.
    pub engine: Option<Engine>,
}

/// How large a search will be.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub population: usize,
    /// The most; none if the clock decides.
    pub generations: Option<usize>,
    /// The candidates that the journal holds already.
    pub recorded: usize,
    /// How long the rest will take on one machine.
    pub time: Duration,
}

/// Where a search stands after a generation.
#[derive(Clone, Copy, Debug)]
pub struct Generation<'a> {
    /// Counts from 1, the random population.
    pub number: usize,
    /// The trainings so far.
    pub evaluations: usize,
    /// The best of all candidates so far.
    pub best: &'a Individual,
    /// The survivors.
    pub population: &'a [Individual],
}
