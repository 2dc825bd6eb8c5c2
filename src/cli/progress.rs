//! Progress on standard error: a bar on a terminal, and lines everywhere.

use std::fmt::{Display, Write};
use std::sync::Mutex;

use evocnn::evolution::Individual;
use evocnn::search::{Event, Generation, Plan, Start};
use evocnn::training::{Epoch, Progress};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use super::data_args::Reporter;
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
pub struct RunProgress(Mutex<State>, Reporter);

#[derive(Default)]
struct State {
    search: Option<ProgressBar>,
    training: Option<ProgressBar>,
    /// The percentage of the training at the last line.
    shown: Option<u64>,
    epoch_seconds: Vec<f64>,
    is_cluster: bool,
}

fn search_bar(Plan { population, generations, time, .. }: Plan) -> ProgressBar {
    if let Some(generations) = generations {
        return bar("Searching", (generations * population) as u64, "{pos}/{len} candidates");
    }
    let left = move |state: &ProgressState, out: &mut dyn Write| {
        let _ = write!(out, "{:#}", HumanDuration(time.saturating_sub(state.elapsed())));
    };
    let style = ProgressStyle::with_template("Searching: {pos} candidates, {left} left in all");
    let style = style.expect("a valid template").with_key("left", left);
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

impl RunProgress {
    pub fn show(&self, event: Event) {
        let mut state = self.0.lock().expect("no earlier panic");
        match event {
            Event::Data(event) => self.1.show(event),
            Event::Note(text) => state.line(text),
            Event::Started(start) => {
                state.is_cluster = start.engine.is_none();
                state.line(start_lines(start));
            }
            Event::Planned(plan) => {
                state.line(plan_line(plan, state.is_cluster));
                state.search = Some(search_bar(plan));
            }
            Event::Scored(candidates) => state.search.iter().for_each(|bar| bar.inc(candidates as u64)),
            Event::Generation(generation) => state.line(generation_line(&generation)),
            Event::Playoff(ranking) => {
                state.line("the finalists after a longer training, which lowers all errors:");
                for (finalist, fitness) in ranking {
                    state.line(format_args!(
                        "play-off  {:>6}  {}",
                        percent(fitness.error),
                        network(finalist)
                    ));
                }
            }
            Event::Widened(it) => {
                state.line("the winner at full size, after the short training of a candidate:");
                state.line(format_args!("widened   {:>6}  {}", percent(it.fitness.error), network(it)))
            }
            Event::Trials(count) => {
                state.line(format_args!("trying augmentation in {count} short trainings"))
            }
            Event::Augmentation(chosen) => state.line(format_args!("augmentation: {chosen}")),
            Event::Dropout(rate) => state.line(format_args!("dropout after pooling: {rate}")),
            Event::Training(Progress::Step(share)) => {
                state.search = None;
                let bar = state.training.get_or_insert_with(|| bar("Training", TICKS, "{percent}%"));
                bar.set_position((share * TICKS as f64) as u64);
            }
            Event::Training(Progress::Epoch(epoch, took)) => {
                state.epoch_seconds.extend(took.map(|took| took.as_secs_f64()));
                // Small data under a time limit can take thousands of epochs.
                let done = state.training.as_ref().map(|bar| (100 * bar.position()).div_ceil(TICKS));
                if std::mem::replace(&mut state.shown, done) != done || done.is_none() {
                    let took = took.map(|took| format!("  {took:.1?}")).unwrap_or_default();
                    state.line(epoch_line(&epoch) + &took);
                }
            }
            _ => {}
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

fn start_lines(Start { folder, settings, data, engine }: Start) -> String {
    let place = match engine {
        Some(engine) => format!("{engine}, threads: {}", rayon::current_num_threads()),
        None => format!("on Slurm, cores a task: {}", settings.slurm.cores),
    };
    format!(
        "{}: {} training and {} validation images, {}, {} classes\n{}: seed {}, {place}",
        data.name,
        count(data.train.len()),
        count(data.validation.len()),
        data.shape(),
        data.classes.len(),
        folder.path().display(),
        settings.seed.unwrap_or_default(),
    )
}

fn plan_line(Plan { population, generations, recorded, time }: Plan, is_cluster: bool) -> String {
    let size = generations
        .map_or("as many generations as there is time for".to_owned(), |it| format!("{it} generations"));
    let (length, hint) =
        (HumanDuration(time), if is_cluster { " in a single task" } else { "; --time sets a limit" });
    let rest = match (recorded, generations) {
        (0, None) => String::new(),
        (0, Some(_)) => format!(" This takes about {length}{hint}."),
        _ => format!(" {} are scored already.", count(recorded)),
    };
    format!("{population} networks in each of {size}.{rest}")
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
