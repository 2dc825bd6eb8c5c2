//! The search: propose, score, select; then hold the play-off and train the winner. A resumed search takes the same
//! path from its start, and finds in its journals and its state what it has done and decided.

use std::collections::HashSet;

use super::ledger::Ledger;
use super::model::Job;
use super::order::{Order, Purpose};
use super::sizing::genomes;
use super::{Event, Generation, GenomeFile, OpenRun, Plan, SearchSummary};
use crate::evolution::pareto::split_front;
use crate::evolution::widening::widen;
use crate::evolution::{Individual, Measure, Operator, Population, Proposal};
use crate::{Error, Result};

/// Where the clock alone would go on, a small space has long been exhausted.
const MOST_TIMED_GENERATIONS: usize = 1000;
/// Networks tend to grow as they evolve. A search ends early once it has spent this many times its work.
const MOST_OVERSPENDING: f64 = 1.5;

struct Search<'r, 'a> {
    open: &'r mut OpenRun<'a>,
    population: Population<'a>,
    ledger: Ledger,
    /// Counts from 1.
    generation: usize,
    front: Vec<Individual>,
    /// The best candidates so far, in order, no two of one architecture.
    finalists: Vec<Individual>,
}

impl OpenRun<'_> {
    /// Searches, and ends the run with a model of the winner.
    pub(super) fn search(&mut self) -> Result<()> {
        let population = self.run.first_population()?.with_operators(self.host.operators);
        let ledger = Ledger::open(&self.record.folder)?;
        let mut search = Search {
            open: self,
            population,
            ledger,
            generation: 0,
            front: Vec::new(),
            finalists: Vec::new(),
        };
        search.evolve()?;
        search.close()?;
        let finalist = search.play_off()?;
        let winner = search.widen(&finalist)?;
        search.write_front()?;

        let (best, Search { ledger, generation, front, .. }) = (search.file(&winner)?, search);
        let (candidates, evaluations) = (ledger.count, ledger.evaluations());
        ledger.journal.sort()?;
        let summary = SearchSummary { generations: generation, candidates, evaluations, front: front.len() };
        let includes_validation = self.run.settings.winner_uses_validation();
        let job = Job { genome: &winner.genome, stand_in: &finalist.genome, includes_validation };
        self.train_at_length(job, &best, Some(summary))
    }
}

impl Search<'_, '_> {
    fn evolve(&mut self) -> Result<()> {
        let mut proposals = self.population.propose()?;
        let most = self.announce(&proposals)?;
        loop {
            self.generation += 1;
            let recorded = self.ledger.journal.len();
            let scored = self.score(proposals)?;
            self.keep_finalists(&scored);
            self.population.accept(scored);
            if self.ledger.journal.len() > recorded {
                self.write_front()?;
                (self.open.host.report)(Event::Generation(Generation {
                    number: self.generation,
                    evaluations: self.ledger.evaluations(),
                    best: &self.finalists[0],
                    population: self.population.members(),
                }));
            }
            let (begun, is_closing) =
                self.open.record.read(|state| (state.generations, state.closing.has_begun));
            let is_replay = self.generation < begun;
            if !is_replay && (is_closing || self.generation >= most) {
                return Ok(());
            }
            if let Some(winner) = self.ledger.earlier_winner()? {
                self.score(vec![winner])?;
            }
            self.population.number_from(self.ledger.count);
            proposals = self.population.propose()?;
            match is_replay {
                true => {}
                false if self.has_room_for(&proposals)? => {
                    self.open.update(|state| state.generations += 1)?
                }
                false => return Ok(()),
            }
        }
    }

    /// Tells the plan of a search that begins with `proposals`, and returns the most generations.
    fn announce(&self, proposals: &[Proposal]) -> Result<usize> {
        let (run, recorded) = (&self.open.run, self.ledger.journal.len());
        let (work, evolution) = (run.mean_work(genomes(proposals))?, &run.settings.evolution);
        let generations = run.budget.deadline.is_none().then(|| run.planned_generations(work));
        let plan = Plan {
            population: evolution.population,
            generations,
            recorded,
            time: run.estimate(work, recorded),
        };
        (self.open.host.report)(Event::Planned(plan));
        Ok(generations
            .or(evolution.generations.0)
            .unwrap_or(MOST_TIMED_GENERATIONS + recorded / evolution.population))
    }

    fn file(&self, member: &Individual) -> Result<GenomeFile> {
        Ok(GenomeFile::new(&member.genome, self.open.run.data, Some(member.fitness))?)
    }

    fn score(&mut self, proposals: Vec<Proposal>) -> Result<Vec<Individual>> {
        let scored = self.ledger.score(self.open, self.generation, proposals)?;
        self.front = split_front([&self.front[..], &scored].concat(), Measure::Error).0;
        Ok(scored)
    }

    fn write_front(&self) -> Result<()> {
        let files = self.front.iter().map(|member| Ok((member.id, self.file(member)?)));
        self.open.record.folder.write_front(&files.collect::<Result<Vec<_>>>()?)
    }

    fn keep_finalists(&mut self, scored: &[Individual]) {
        let (settings, mut seen) = (&self.open.run.settings, HashSet::new());
        self.finalists.extend_from_slice(scored);
        self.finalists.sort_by(|left, right| left.fitness.rank(&right.fitness, settings.evolution.rank_by));
        self.finalists.retain(|it| seen.insert(it.genome.architecture().to_string()));
        self.finalists.truncate(settings.fitness.finalists);
    }

    /// Whether the budget has room for most of a generation of `proposals`.
    fn has_room_for(&self, proposals: &[Proposal]) -> Result<bool> {
        let (run, budget) = (&self.open.run, self.open.run.budget);
        let Some(left) = budget.time_left() else {
            let is_given = run.settings.evolution.generations.0.is_some();
            return Ok(is_given || self.ledger.spent < MOST_OVERSPENDING * budget.search_work());
        };
        let images = proposals.len() as f64 * run.candidate_images();
        let (next, work) = (
            budget.seconds_of_generation(images * run.mean_work(genomes(proposals))?),
            self.finalists_work()?,
        );
        let (playoff, winner) = (run.playoff_seconds(work), run.winner_seconds(work));
        Ok(!budget.is_out_of_time() && next + playoff + winner - next.min(winner) / 3.0 < left.as_secs_f64())
    }

    /// The mean work of the finalists for each image.
    fn finalists_work(&self) -> Result<f64> {
        self.open.run.mean_work(self.finalists.iter().map(|finalist| &finalist.genome))
    }

    /// Ends the generations. Shortens the play-off, or calls it off, where it would take much of the winner's time.
    fn close(&mut self) -> Result<()> {
        if self.open.record.read(|state| state.closing.has_begun) {
            return Ok(());
        }
        let (work, run) = (self.finalists_work()?, &mut self.open.run);
        let spare = run.budget.time_left().map(|left| left.as_secs_f64() - 0.7 * run.winner_seconds(work));
        let share = spare.map_or(1.0, |spare| spare / run.playoff_seconds(work));
        run.settings.decide(|it| {
            it.evolution.generations = self.generation.into();
            match share * it.fitness.playoff_length {
                _ if share >= 1.0 => {}
                length if length >= 2.0 => it.fitness.playoff_length = length,
                _ => it.fitness.finalists = 1,
            }
        });
        self.finalists.truncate(run.settings.fitness.finalists);
        self.open.record.folder.write_config(&self.open.run.settings)?;
        self.open.update(|state| state.closing.has_begun = true)
    }

    /// The best of the finalists after a longer training, which is closer to the one that counts.
    fn play_off(&mut self) -> Result<Individual> {
        self.finalists.retain(|finalist| !finalist.fitness.diverged);
        match &self.finalists[..] {
            [] => {
                return Err(Error::Training(
                    "every candidate diverged; lower optimizer.learning_rate".to_owned(),
                ));
            }
            [only] => return Ok(only.clone()),
            _ => {}
        }
        let (settings, host) = (&self.open.run.settings, self.open.host);
        let (recipe, measure) =
            (settings.fitness_recipe(settings.fitness.playoff_length), settings.evolution.rank_by);
        let order = |it: &Individual| Order {
            genome: it.genome.clone(),
            recipe: recipe.clone(),
            purpose: Purpose::Fitness,
        };
        let trials = self.open.try_out(self.finalists.iter().map(|it| (Some(it.id), order(it))).collect())?;
        let mut ranking = Vec::new();
        for (finalist, trial) in self.finalists.iter().zip(trials) {
            let blueprint = finalist.genome.blueprint(self.open.run.task())?;
            ranking.push((finalist.clone(), host.operators.judge(&blueprint, trial.fitness).or_diverged()));
        }
        ranking.sort_by(|left, right| left.1.rank(&right.1, measure));
        (host.report)(Event::Playoff(&ranking));
        Ok(ranking.swap_remove(0).0)
    }

    /// The `finalist` at the size that the limits allow, scored as one more candidate.
    fn widen(&mut self, finalist: &Individual) -> Result<Individual> {
        let run = &self.open.run;
        if run.narrowing() == 1.0 {
            return Ok(finalist.clone());
        }
        // Sizes grow with the square of the width, or a little less.
        let genome = widen(&run.habitat(1.0), &finalist.genome, 1.2 * run.narrowing().sqrt());
        if run.check_memory(&genome).is_err() {
            return Ok(finalist.clone());
        }
        let (id, parents) = (self.ledger.count, vec![finalist.id]);
        let widened =
            self.score(vec![Proposal { id, genome, parents, operators: vec![Operator::Widen] }])?.remove(0);
        (self.open.host.report)(Event::Widened(&widened));
        Ok(if widened.fitness.diverged { finalist.clone() } else { widened })
    }
}
