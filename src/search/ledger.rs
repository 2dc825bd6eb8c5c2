//! Gives proposals their fitness: from the journal, from an equal genome, or by training them.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::journal::Journal;
use super::order::{Order, Purpose, Score};
use super::{Candidate, Event, GenomeFile, OpenRun, Run, RunFolder};
use crate::config::Executor;
use crate::evolution::{Fitness, Individual, Operator, Proposal};
use crate::genome::Genome;
use crate::{Result, stored};

/// All candidates so far.
pub(super) struct Ledger {
    pub journal: Journal<Candidate>,
    /// By a hash of the genes.
    known: HashMap<u128, Fitness>,
    /// The fitness of the genome in `best.json`.
    leader: Mutex<Option<Fitness>>,
    /// The work of training them.
    pub spent: f64,
    /// How many there are, and so the id of the next.
    pub count: usize,
}

fn key(genome: &Genome) -> u128 {
    xxhash_rust::xxh3::xxh3_128(stored::to_json(genome).as_bytes())
}

impl Ledger {
    pub fn open(folder: &RunFolder) -> Result<Self> {
        let leader = GenomeFile::read(&folder.best()).ok().and_then(|best| best.fitness);
        let journal = Journal::open(folder.candidates_file())?;
        Ok(Self { journal, known: HashMap::new(), leader: Mutex::new(leader), spent: 0.0, count: 0 })
    }

    /// The candidates that were not looked up.
    pub fn evaluations(&self) -> usize {
        self.known.len()
    }

    /// The next line of the journal, if it is the widened winner of a search that was extended since.
    pub fn earlier_winner(&self) -> Result<Option<Proposal>> {
        let line = self.journal.get(&self.count)?.filter(|line| line.operators == [Operator::Widen]);
        Ok(line.map(|Candidate { id, genome, parents, operators, .. }| Proposal {
            id,
            genome,
            parents,
            operators,
        }))
    }

    pub fn score(
        &mut self,
        open: &mut OpenRun,
        generation: usize,
        mut proposals: Vec<Proposal>,
    ) -> Result<Vec<Individual>> {
        let (mut recorded, mut seen) = (HashMap::new(), HashSet::new());
        for proposal in &mut proposals {
            if let Some(line) = self.journal.get(&proposal.id)? {
                // Another version may breed otherwise. What was scored stands.
                proposal.genome = line.genome;
                recorded.insert(proposal.id, line.fitness);
                self.offer(&open.run, &open.record.folder, &proposal.genome, line.fitness)?;
            }
        }
        let keys: Vec<_> = proposals.iter().map(|proposal| key(&proposal.genome)).collect();
        let novel =
            proposals.iter().zip(&keys).filter(|(_, key)| !self.known.contains_key(key) && seen.insert(*key));
        let novel: Vec<_> = novel.map(|(proposal, _)| proposal).collect();
        let works = novel.iter().map(|proposal| open.run.work(&proposal.genome));
        self.spent += open.run.candidate_images() * works.sum::<Result<f64>>()?;

        let new: Vec<_> = novel.into_iter().filter(|proposal| !recorded.contains_key(&proposal.id)).collect();
        (open.host.report)(Event::Scored(proposals.len() - new.len()));
        recorded.extend(self.train(open, generation, &new)?);

        self.count += proposals.len();
        let individual = |(proposal, key): (Proposal, u128)| {
            let (id, genome) = (proposal.id, proposal.genome.clone());
            let fitness = recorded.get(&id).copied().unwrap_or_else(|| self.known[&key]);
            self.known.entry(key).or_insert(fitness);
            if !recorded.contains_key(&id) {
                let blueprint = genome.blueprint(open.run.task())?;
                self.journal.append(&Candidate::new(
                    proposal,
                    generation,
                    &blueprint,
                    fitness.into(),
                    true,
                ))?;
            }
            Ok(Individual { id, genome, fitness })
        };
        proposals.into_iter().zip(keys).map(individual).collect()
    }

    /// Writes `best.json`, if this is the best candidate so far.
    fn offer(&self, run: &Run, folder: &RunFolder, genome: &Genome, fitness: Fitness) -> Result<()> {
        let mut leader = self.leader.lock().expect("no earlier panic");
        if leader.is_none_or(|leader| fitness.rank(&leader, run.settings.evolution.rank_by).is_lt()) {
            folder.offer_best(&GenomeFile::new(genome, run.data, Some(fitness))?)?;
            *leader = Some(fitness);
        }
        Ok(())
    }

    /// The fitness of each of `proposals` by its id. Each is in the journal as soon as it is known.
    fn train(
        &self,
        open: &mut OpenRun,
        generation: usize,
        proposals: &[&Proposal],
    ) -> Result<Vec<(usize, Fitness)>> {
        let (run, host, folder) = (open.run.clone(), open.host, open.record.folder.clone());
        let found = Mutex::new(Vec::new());
        let keep = |proposal: &Proposal, mut score: Score| {
            let blueprint = proposal.genome.blueprint(run.task())?;
            let fitness = host.operators.judge(&blueprint, score.fitness).or_diverged();
            score.fitness = fitness;
            // In this order, no kill leaves `best.json` behind the journal.
            self.offer(&run, &folder, &proposal.genome, fitness)?;
            self.journal.append(&Candidate::new(proposal.clone(), generation, &blueprint, score, false))?;
            found.lock().expect("no earlier panic").push((proposal.id, fitness));
            (host.report)(Event::Scored(1));
            Ok(())
        };
        let (recipe, mut trained, mut orders) = (run.settings.fitness_recipe(1.0), Vec::new(), Vec::new());
        for &proposal in proposals {
            if let Some(fitness) = host.operators.estimate(&proposal.genome.blueprint(run.task())?) {
                keep(proposal, fitness.into())?;
            } else {
                trained.push(proposal);
                orders.push(Order {
                    genome: proposal.genome.clone(),
                    recipe: recipe.clone(),
                    purpose: Purpose::Fitness,
                });
            }
        }
        let took = open.fulfil(&orders, &|index, score| keep(trained[index], score))?;
        if 2 * orders.len() > run.settings.evolution.population {
            let is_cluster = run.settings.compute.executor == Executor::Slurm;
            open.run.budget.observe(orders.iter().map(|order| order.work(run.data)).sum(), took, is_cluster);
            open.update(|state| state.generation_seconds = took.as_secs_f64())?;
        }
        Ok(found.into_inner().expect("no earlier panic"))
    }
}
