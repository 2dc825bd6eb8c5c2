//! The search: propose, score, record, select; then hold the play-off and train the winner.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::model::Job;
use super::run::Score;
use super::sizing::genomes;
use super::{Candidate, GenomeFile, Run, RunFolder, Summary, Trial};
use crate::config::Settings;
use crate::data::Augmentation;
use crate::evolution::pareto::split_front;
use crate::evolution::widening::widen;
use crate::evolution::{Fitness, Individual, Measure, Operator, Population, Proposal};
use crate::genome::Genome;
use crate::training::Progress;
use crate::{Error, Result};

/// Where the clock alone would go on, a small space has long been exhausted.
const MOST_TIMED_GENERATIONS: usize = 1000;
/// Networks tend to grow as they evolve. A search ends early once it has spent this many times its work.
const MOST_OVERSPENDING: f64 = 1.5;

/// Where a search stands after a generation.
#[derive(Clone, Debug)]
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

#[derive(Clone, Debug)]
pub enum Event<'a> {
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
    Training(Progress),
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub generations: usize,
    /// The trainings of candidates; one that was looked up does not count.
    pub evaluations: usize,
    /// The winner, with its fitness.
    pub best: GenomeFile,
    /// How many genomes the front has.
    pub front: usize,
    pub training: Summary,
}

/// A search that is sized, and whose first population is drawn.
pub struct Search<'r, 'a> {
    run: &'r mut Run<'a>,
    population: Population,
    proposals: Vec<Proposal>,
    /// By a hash of the genes.
    scores: HashMap<u128, Score>,
    /// The work of the generations so far.
    spent: f64,
    front: Vec<Individual>,
    /// The best candidates so far, in order, no two of one architecture.
    finalists: Vec<Individual>,
}

fn key(genome: &Genome) -> u128 {
    xxhash_rust::xxh3::xxh3_128(&serde_json::to_vec(genome).expect("plain data"))
}

impl<'r, 'a> Search<'r, 'a> {
    /// Fails, before anything is written, if the space holds no network for the data.
    pub fn new(run: &'r mut Run<'a>) -> Result<Self> {
        // The size depends on the speed, which is measured on a network of about that size.
        let (_, rehearsal) = run.clone().first_generation()?;
        run.trainings_in_memory(genomes(&rehearsal))?;
        let mut by_work: Vec<_> =
            rehearsal.iter().map(|it| Ok((run.work(&it.genome)?, &it.genome))).collect::<Result<_>>()?;
        by_work.sort_by(|left, right| left.0.total_cmp(&right.0));
        run.measure_speed(by_work[by_work.len() / 2].1)?;
        let (population, proposals) = run.first_generation()?;
        run.check_steps_fit(
            2.0 * (proposals.len() as f64 + run.closing_trainings()),
            run.mean_work(genomes(&proposals))?,
        )?;
        Ok(Self {
            run,
            population,
            proposals,
            scores: HashMap::new(),
            spent: 0.0,
            front: Vec::new(),
            finalists: Vec::new(),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.run.settings
    }

    /// The most generations that there will be; none if the clock decides.
    pub fn generations(&self) -> Result<Option<usize>> {
        let planned = self.run.planned_generations(self.run.mean_work(genomes(&self.proposals))?);
        Ok(self.run.budget.deadline.is_none().then_some(planned))
    }

    /// How long the rest of the run will take on this machine.
    pub fn estimate(&self) -> Result<Duration> {
        Ok(self.run.estimate(self.run.mean_work(genomes(&self.proposals))?))
    }

    /// Searches on the threads of the current rayon pool, and leaves the trained winner in `folder`.
    pub fn run(mut self, folder: &RunFolder, report: &(dyn Fn(Event) + Sync)) -> Result<Outcome> {
        let most = self
            .generations()?
            .or(self.run.settings.evolution.generations.0)
            .unwrap_or(MOST_TIMED_GENERATIONS);
        let mut generations = 0;
        while generations == 0 || (generations < most && self.propose_within_budget()?) {
            generations += 1;
            let scored = self.score_proposals(generations, folder, report)?;
            self.keep_finalists(&scored);
            self.population.accept(scored);
            folder.write_best(&self.file(&self.finalists[0])?)?;
            report(Event::Generation(Generation {
                number: generations,
                evaluations: self.scores.len(),
                best: &self.finalists[0],
                population: self.population.members(),
            }));
        }
        self.run.settings.decide(|it| it.evolution.generations = generations.into());
        let finalist = self.play_off(folder, report)?;
        let winner = self.widen(&finalist, generations, folder, report)?;
        let best = self.file(&winner)?;
        folder.write_best(&best)?;
        let includes_validation = self.run.settings.winner_uses_validation();
        let job = Job { genome: &winner.genome, stand_in: &finalist.genome, includes_validation };
        let training = self.run.train_at_length(job, folder, report)?;
        Ok(Outcome { generations, evaluations: self.scores.len(), best, front: self.front.len(), training })
    }

    fn file(&self, member: &Individual) -> Result<GenomeFile> {
        Ok(GenomeFile::new(&member.genome, self.run.data, Some(member.fitness))?)
    }

    /// Proposes the next generation, and says whether the budget has room for most of it.
    fn propose_within_budget(&mut self) -> Result<bool> {
        self.proposals = self.population.propose()?;
        let (run, budget) = (&*self.run, self.run.budget);
        let Some(left) = budget.time_left() else {
            let is_given = run.settings.evolution.generations.0.is_some();
            return Ok(is_given || self.spent < MOST_OVERSPENDING * budget.search_work());
        };
        let next =
            self.proposals.len() as f64 * run.candidate_images() * run.mean_work(genomes(&self.proposals))?
                / budget.speed;
        let work = self.finalists_work()?;
        let (playoff, winner) = (run.playoff_seconds(work), run.winner_seconds(work));
        Ok(!budget.is_out_of_time() && next + playoff + winner - next.min(winner) / 3.0 < left.as_secs_f64())
    }

    /// The mean work of the finalists for each image.
    fn finalists_work(&self) -> Result<f64> {
        self.run.mean_work(self.finalists.iter().map(|finalist| &finalist.genome))
    }

    /// Shortens the play-off, or calls it off, where it would take much of the winner's time.
    fn fit_playoff_to_time(&mut self) -> Result<()> {
        let (Some(left), work) = (self.run.budget.time_left(), self.finalists_work()?) else { return Ok(()) };
        let share =
            (left.as_secs_f64() - 0.7 * self.run.winner_seconds(work)) / self.run.playoff_seconds(work);
        self.run.settings.decide(|it| match share * it.fitness.playoff_length {
            _ if share >= 1.0 => {}
            length if length >= 2.0 => it.fitness.playoff_length = length,
            _ => it.fitness.finalists = 1,
        });
        self.finalists.truncate(self.run.settings.fitness.finalists);
        Ok(())
    }

    /// Scores the proposals, and records them and the front.
    fn score_proposals(
        &mut self,
        generation: usize,
        folder: &RunFolder,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Vec<Individual>> {
        let candidates = self.candidates(generation, report)?;
        folder.append_candidates(&candidates)?;
        let scored: Vec<_> = candidates.iter().map(Candidate::individual).collect();
        self.front = split_front([&self.front[..], &scored].concat(), Measure::Error).0;
        let files = self.front.iter().map(|member| Ok((member.id, self.file(member)?)));
        folder.write_front(&files.collect::<Result<Vec<_>>>()?)?;
        Ok(scored)
    }

    fn candidates(&mut self, generation: usize, report: &(dyn Fn(Event) + Sync)) -> Result<Vec<Candidate>> {
        let (proposals, mut seen) = (std::mem::take(&mut self.proposals), HashSet::new());
        let keys: Vec<u128> = proposals.iter().map(|proposal| key(&proposal.genome)).collect();
        let is_new: Vec<bool> =
            keys.iter().map(|key| !self.scores.contains_key(key) && seen.insert(key)).collect();
        let new = || (0..proposals.len()).filter(|index| is_new[*index]);
        report(Event::Scored(proposals.len() - new().count()));

        let (recipe, started) = (self.run.settings.fitness_recipe(1.0), Instant::now());
        let jobs: Vec<_> = new().map(|index| (&proposals[index].genome, &recipe)).collect();
        for (index, score) in new().zip(self.run.score_all(&jobs, &|| report(Event::Scored(1)))?) {
            self.scores.insert(keys[index], Score { validation: None, ..score });
        }
        let work =
            self.run.candidate_images() * jobs.iter().map(|job| self.run.work(job.0)).sum::<Result<f64>>()?;
        self.spent += work;
        if 2 * jobs.len() > self.run.settings.evolution.population {
            self.run.budget.observe(work, started.elapsed());
        }
        let candidate = |(index, proposal): (usize, Proposal)| {
            let blueprint = proposal.genome.blueprint(self.run.task())?;
            Ok(Candidate::new(
                proposal,
                generation,
                &blueprint,
                self.scores[&keys[index]].clone(),
                !is_new[index],
            ))
        };
        proposals.into_iter().enumerate().map(candidate).collect()
    }

    fn keep_finalists(&mut self, scored: &[Individual]) {
        let (settings, mut seen) = (&self.run.settings, HashSet::new());
        self.finalists.extend_from_slice(scored);
        self.finalists.sort_by(|left, right| left.fitness.rank(&right.fitness, settings.evolution.rank_by));
        self.finalists.retain(|it| seen.insert(it.genome.architecture().to_string()));
        self.finalists.truncate(settings.fitness.finalists);
    }

    /// The best of the finalists after a longer training, which is closer to the one that counts.
    fn play_off(&mut self, folder: &RunFolder, report: &(dyn Fn(Event) + Sync)) -> Result<Individual> {
        self.fit_playoff_to_time()?;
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
        let settings = &self.run.settings;
        let recipe = settings.fitness_recipe(settings.fitness.playoff_length);
        let jobs: Vec<_> = self.finalists.iter().map(|finalist| (&finalist.genome, &recipe)).collect();
        let scores = self.run.score_all(&jobs, &|| ())?;
        let played = || self.finalists.iter().zip(&scores);
        folder
            .append_trials(played().map(|(it, score)| Trial::new(Some(it.id), &it.genome, &recipe, score)))?;
        let mut ranking: Vec<_> =
            played().map(|(finalist, score)| (finalist.clone(), score.fitness)).collect();
        ranking.sort_by(|left, right| left.1.rank(&right.1, settings.evolution.rank_by));
        report(Event::Playoff(&ranking));
        Ok(ranking.swap_remove(0).0)
    }

    /// The `finalist` at the size that the limits allow, scored as one more candidate.
    fn widen(
        &mut self,
        finalist: &Individual,
        generation: usize,
        folder: &RunFolder,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Individual> {
        let narrowing = self.run.narrowing();
        if narrowing == 1.0 {
            return Ok(finalist.clone());
        }
        // Sizes grow with the square of the width, or a little less.
        let genome = widen(&self.run.habitat(1.0), &finalist.genome, 1.2 * narrowing.sqrt());
        if self.run.check_memory(&genome.blueprint(self.run.task())?).is_err() {
            return Ok(finalist.clone());
        }
        let (id, parents) = (generation * self.run.settings.evolution.population, vec![finalist.id]);
        self.proposals = vec![Proposal { id, genome, parents, operators: vec![Operator::Widen] }];
        let widened = self.score_proposals(generation, folder, &|_| ())?.remove(0);
        report(Event::Widened(&widened));
        Ok(if widened.fitness.diverged { finalist.clone() } else { widened })
    }
}
