//! Progress on standard error: a bar on a terminal, and lines everywhere.

use std::fmt::{Display, Write};
use std::sync::Mutex;
use std::time::Duration;

use evocnn::evolution::Individual;
use evocnn::search::{Event, Generation};
use evocnn::training::{Epoch, Progress};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use super::output::{count, note, percent};

/// A bar with the time left, which `counter` describes in indicatif's template language.
pub fn bar(label: &str, length: u64, counter: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{label} [{{bar:30}}] {counter}, {{eta}} left"));
    let style = style.expect("a valid template").progress_chars("=> ");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// The length of the bar of a training.
const TICKS: u64 = 1000;

/// Shows a run: a bar for its search and one for its training, and a line for each step of either.
#[derive(Default)]
pub struct RunProgress(Mutex<State>);

#[derive(Default)]
struct State {
    search: Option<ProgressBar>,
    training: Option<ProgressBar>,
    /// The percentage of the training at the last line.
    shown: Option<u64>,
    epoch_seconds: Vec<f64>,
}

impl RunProgress {
    /// For a search of so many `candidates`, or else of as many as there is `time` for.
    pub fn of_search(candidates: Option<usize>, time: Duration) -> Self {
        let search = match candidates {
            Some(count) => bar("Searching", count as u64, "{pos}/{len} candidates"),
            None => {
                let left = move |state: &ProgressState, out: &mut dyn Write| {
                    let _ = write!(out, "{:#}", HumanDuration(time.saturating_sub(state.elapsed())));
                };
                let style = ProgressStyle::with_template("Searching: {pos} candidates, {left} left in all");
                let style = style.expect("a valid template").with_key("left", left);
                ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
            }
        };
        Self(Mutex::new(State { search: Some(search), ..State::default() }))
    }

    pub fn show(&self, event: Event) {
        let mut state = self.0.lock().expect("no earlier panic");
        match event {
            Event::Scored(candidates) => state.search.iter().for_each(|bar| bar.inc(candidates as u64)),
            Event::Generation(generation) => state.line(generation_line(&generation)),
            Event::Playoff(ranking) => {
                for (finalist, fitness) in ranking {
                    state.line(format_args!(
                        "play-off  {:>6}  {}",
                        percent(fitness.error),
                        network(finalist)
                    ));
                }
            }
            Event::Widened(it) => {
                state.line(format_args!("widened   {:>6}  {}", percent(it.fitness.error), network(it)))
            }
            Event::Trials(count) => {
                state.line(format_args!("trying augmentation in {count} short trainings"))
            }
            Event::Augmentation(chosen) => state.line(format_args!("augmentation: {chosen}")),
            Event::Training(Progress::Step(share)) => {
                state.search = None;
                let bar = state.training.get_or_insert_with(|| bar("Training", TICKS, "{percent}%"));
                bar.set_position((share * TICKS as f64) as u64);
            }
            Event::Training(Progress::Epoch(epoch, took)) => {
                state.epoch_seconds.push(took.as_secs_f64());
                // Small data under a time limit can take thousands of epochs.
                let done = state.training.as_ref().map(|bar| (100 * bar.position()).div_ceil(TICKS));
                if std::mem::replace(&mut state.shown, done) != done {
                    state.line(format_args!("{}  {took:.1?}", epoch_line(&epoch)));
                }
            }
        }
    }

    /// The time of each epoch of the training, without its validation.
    pub fn epoch_seconds(self) -> Vec<f64> {
        self.0.into_inner().expect("no earlier panic").epoch_seconds
    }
}

impl State {
    fn line(&self, text: impl Display) {
        match self.training.as_ref().or(self.search.as_ref()) {
            Some(bar) => bar.suspend(|| note(text)),
            None => note(text),
        }
    }
}

fn network(member: &Individual) -> String {
    format!("{:>9} parameters  {}", count(member.fitness.parameters), member.genome.architecture())
}

fn generation_line(&Generation { number, best, population, .. }: &Generation) -> String {
    let mut errors: Vec<f64> = population.iter().map(|member| member.fitness.error).collect();
    errors.sort_by(f64::total_cmp);
    let (median, least) = (percent(errors[errors.len() / 2]), percent(best.fitness.error));
    format!("generation {number:2}  median {median:>6}  best {least:>6}  {}", network(best))
}

fn epoch_line(epoch: &Epoch) -> String {
    let validation = (epoch.validation_loss.zip(epoch.validation_error))
        .map(|(loss, error)| format!("  validation loss {loss:.4}, error {}", percent(error)))
        .unwrap_or_default();
    format!(
        "epoch {:2}  loss {:.4}, error {}{validation}",
        epoch.epoch,
        epoch.train_loss,
        percent(epoch.train_error)
    )
}
