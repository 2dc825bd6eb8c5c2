//! The tournament, the front, survival, and the loop that they form.

use std::collections::HashSet;

use evocnn::evolution::initialization::random_genome;
use evocnn::evolution::pareto::split_front;
use evocnn::evolution::survival::survivors;
use evocnn::evolution::tournament::beats;
use evocnn::evolution::{
    Fitness, Habitat, Individual, Measure, Operator, Population, Proposal, Seed, Survival,
};
use rand::RngExt;

use crate::{DIGITS, assigned, random, settings};

fn fitness(error: f64, parameters: u64, error_std: f64) -> Fitness {
    Fitness { error, error_std, soft_error: error, parameters, diverged: false }
}

/// Forty individuals with many ties, of which a few diverged.
fn pool(seed: u64) -> Vec<Individual> {
    let rng = &mut random(seed);
    let genome = random_genome(&Habitat::new(settings("quick").space, DIGITS, 32), rng).unwrap();
    let mut draw = || match (rng.random_range(0..12), 1000 * rng.random_range(1..20)) {
        (11, parameters) => Fitness::diverged(parameters / 100),
        (tenths, parameters) => fitness(f64::from(tenths) / 10.0, parameters, rng.random()),
    };
    (0..40).map(|id| Individual { id, genome: genome.clone(), fitness: draw() }).collect()
}

#[test]
fn the_tournament_asks_error_then_size_then_steadiness() {
    let (paper, rng) = (settings("paper").evolution, &mut random(0));
    let winners_and_losers = [
        (fitness(0.10, 9000, 0.9), fitness(0.16, 10, 0.0)),
        (fitness(0.14, 1000, 0.9), fitness(0.10, 1101, 0.0)),
        (fitness(0.14, 1000, 0.1), fitness(0.10, 1100, 0.2)),
        (fitness(0.10, 1100, 0.1), fitness(0.14, 1000, 0.2)),
        (fitness(0.10, 1000, 0.9), fitness(0.10, 2000, 0.0)),
        (fitness(1.0, 9000, 0.9), Fitness::diverged(1)),
    ];
    for (winner, loser) in winners_and_losers {
        assert!(beats(&winner, &loser, &paper, rng) && !beats(&loser, &winner, &paper, rng), "{winner:?}");
    }
    let tie = fitness(0.1, 10, 0.1);
    assert!((430..570).contains(&(0..1000).filter(|_| beats(&tie, &tie, &paper, rng)).count()));
}

#[test]
fn the_front_is_whoever_no_other_dominates() {
    let is_as_good =
        |a: Fitness, b: Fitness| !a.diverged && a.error <= b.error && a.parameters <= b.parameters;
    for seed in 0..100 {
        let (front, rest) = split_front(pool(seed), Measure::Error);
        for member in &front {
            let own = member.fitness;
            let is_equal = |other: Fitness| (other.error, other.parameters) == (own.error, own.parameters);
            assert!(!own.diverged);
            assert!(
                pool(seed).iter().all(|other| !is_as_good(other.fitness, own) || is_equal(other.fitness))
            );
        }
        for other in rest.iter().filter(|other| !other.fitness.diverged) {
            assert!(front.iter().any(|member| is_as_good(member.fitness, other.fitness)));
        }
    }
}

#[test]
fn elites_survive_exactly_once() {
    let mut evolution = settings("paper").evolution;
    evolution.population = 20;
    for seed in 0..100 {
        let (mut ranked, kept) = (pool(seed), survivors(pool(seed), &evolution, &mut random(seed)));
        ranked.sort_by_key(|it| (it.fitness.diverged, it.fitness.error.to_bits(), it.fitness.parameters));
        assert_eq!(kept.len(), 20);
        for elite in &ranked[..4] {
            assert_eq!(kept.iter().filter(|it| it.id == elite.id).count(), 1);
        }
    }
}

fn dominates(a: Fitness, b: Fitness) -> bool {
    let is_as_good = a.error <= b.error && a.parameters <= b.parameters;
    if a.diverged == b.diverged {
        is_as_good && (a.error, a.parameters) != (b.error, b.parameters)
    } else {
        b.diverged
    }
}

#[test]
fn under_dominance_nobody_survives_whom_a_loser_dominates() {
    let mut evolution = settings("paper").evolution;
    (evolution.population, evolution.survival) = (20, Survival::Pareto);
    for seed in 0..100 {
        let kept = survivors(pool(seed), &evolution, &mut random(seed));
        assert_eq!(kept.len(), 20);
        for loser in pool(seed).iter().filter(|it| !kept.contains(it)) {
            assert!(kept.iter().all(|survivor| !dominates(loser.fitness, survivor.fitness)));
        }
    }
}

#[test]
fn a_population_closes_in_on_an_optimum() {
    for survival in [Survival::Elite, Survival::Pareto] {
        let mut settings = settings("default");
        (settings.evolution.survival, settings.evolution.population) = (survival, 20);
        let mut population =
            Population::new(Habitat::new(settings.space, DIGITS, 32), settings.evolution, Vec::new(), 1)
                .unwrap();
        // The best network has 40 maps everywhere.
        let score = |Proposal { id, genome, .. }| {
            let blueprint = genome.blueprint(DIGITS).unwrap();
            let maps = blueprint.layers.iter().rev().skip(1).map(|layer| layer.output.channels.abs_diff(40));
            Individual { id, genome, fitness: fitness(maps.sum::<usize>() as f64 / 1e3, 1, 0.0) }
        };
        let mut best = Vec::new();
        for _ in 0..30 {
            let scored = population.propose().unwrap().into_iter().map(score).collect();
            population.accept(scored);
            best.push(population.members().iter().map(|it| it.fitness.error).fold(1.0, f64::min));
        }
        assert!(best.is_sorted_by(|before, after| after <= before) && best[29] < best[0] / 4.0, "{best:?}");
    }
}

/// Five generations of a small space, in which more parameters are better.
fn lineage(assignments: &[&str], seeds: &[&str]) -> Vec<Proposal> {
    let settings =
        assigned("default", &[&["space.conv.maps=[4,8,16]", "evolution.alpha=0"], assignments].concat())
            .unwrap();
    let seeds = seeds.iter().map(|arch| Seed::Spelling(arch.to_string()).genome(DIGITS).unwrap()).collect();
    let habitat = Habitat::new(settings.space, DIGITS, 32);
    let (mut population, mut all) =
        (Population::new(habitat, settings.evolution, seeds, 1).unwrap(), Vec::new());
    for _ in 0..5 {
        let proposals = population.propose().unwrap();
        let score = |Proposal { id, genome, .. }| {
            let parameters = genome.blueprint(DIGITS).unwrap().parameters();
            Individual { id, genome, fitness: fitness(100.0 / parameters as f64, parameters, 0.0) }
        };
        population.accept(proposals.iter().cloned().map(score).collect());
        all.extend(proposals);
    }
    all
}

#[test]
fn novel_offspring_repeat_no_architecture() {
    let repeats = |all: Vec<Proposal>| {
        all.len() - HashSet::<_>::from_iter(all.iter().map(|it| it.genome.architecture().to_string())).len()
    };
    assert_eq!(repeats(lineage(&["evolution.novel_offspring=true"], &[])), 0);
    assert!(repeats(lineage(&["evolution.novel_offspring=false"], &[])) > 0);
}

#[test]
fn random_search_begins_as_evolution_does_and_never_breeds() {
    let [bred, drawn] = ["evocnn", "random"].map(|it| lineage(&[&format!("evolution.strategy={it}")], &[]));
    let first = bred.len() / 5;
    assert_eq!(bred[..first], drawn[..first]);
    assert!(
        bred[first..].iter().all(|it| !it.parents.is_empty()) && drawn.iter().all(|it| it.parents.is_empty())
    );
}

#[test]
fn a_given_network_from_outside_the_space_is_scored_as_it_is_and_has_children() {
    let all = lineage(&[], &["c20k7-fc30-fc30"]);
    assert_eq!(all[0].genome.architecture().to_string(), "c20k7-fc30-fc30");
    assert_eq!(all[0].operators, [Operator::Given]);
    assert!(
        all.iter().any(|it| it.parents.first() == Some(&0) && it.operators.contains(&Operator::Crossover))
    );
}
