//! Initialisation, crossover and mutation.

use std::collections::BTreeSet;

use evocnn::config::Settings;
use evocnn::evolution::crossover::crossover;
use evocnn::evolution::initialization::random_genome;
use evocnn::evolution::mutation::mutate;
use evocnn::evolution::polynomial::polynomial;
use evocnn::evolution::sbx::simulated_binary;
use evocnn::evolution::shaped::shaped_genome;
use evocnn::evolution::{Habitat, Operator};
use evocnn::genome::{Domain, Genome, Interval, Kind, Task};
use rand::RngExt;

use crate::{DIGITS, random, settings, worlds};

pub fn assert_valid(genome: &Genome, Settings { space, .. }: &Settings, task: Task) {
    let (blueprint, arch) = (genome.blueprint(task).unwrap(), genome.architecture());
    assert_eq!(genome.units()[0].kind, Kind::Conv, "{arch}");
    let sizes = [blueprint.parameters(), blueprint.macs(), blueprint.training_bytes(32)];
    let limits = [space.max_params.0, space.max_macs.0.and_then(|it| it.0), space.max_memory.0];
    assert!(sizes.iter().zip(limits).all(|(size, limit)| limit.is_none_or(|most| *size <= most)), "{arch}");
    for unit in genome.units() {
        let Interval { min, max } = space.count(unit.kind);
        assert!((min..=max).contains(&genome.count(unit.kind)), "{arch}");
        for (gene, domain) in space.free_genes(unit.kind) {
            let value = unit.genes[&gene];
            let is_allowed = match domain {
                Domain::Reals(Interval { min, max }) => (min..=max).contains(&value),
                Domain::Wholes(values) => values.contains(&value.round()),
            };
            assert!(is_allowed, "{arch}: {gene} is {value}");
        }
    }
}

fn kinds(genome: &Genome) -> Vec<Kind> {
    genome.units().iter().map(|unit| unit.kind).collect()
}

#[test]
fn every_child_is_valid_and_keeps_its_parents_layout() {
    for (mut settings, task, habitat) in worlds() {
        let (rng, mut crossed) = (&mut random(1), 0);
        settings.evolution.mutation_probability = 0.5;
        let mut parents = [random_genome(&habitat, rng).unwrap(), shaped_genome(&habitat, rng).unwrap()];
        for _ in 0..60 {
            if let Some(children) = crossover(&habitat, parents.each_ref(), 2.0, rng) {
                assert_eq!(children.each_ref().map(kinds), parents.each_ref().map(kinds));
                (parents, crossed) = (children, crossed + 1);
            }
            for genome in &mut parents {
                assert_valid(genome, &settings, task);
                mutate(&habitat, genome, &settings.evolution, rng);
                assert_valid(genome, &settings, task);
            }
        }
        assert!(crossed > 30, "only {crossed} crossovers gave children");
    }
}

#[test]
fn crossover_pairs_units_of_a_kind_from_the_head_and_leaves_the_rest() {
    let (habitat, rng) = (Habitat::new(settings("paper").space, DIGITS, 32), &mut random(2));
    for _ in 0..100 {
        let parents = [(); 2].map(|()| random_genome(&habitat, rng).unwrap());
        let Some([child, _]) = crossover(&habitat, parents.each_ref(), 20.0, rng) else { continue };
        for kind in [Kind::Conv, Kind::Pool, Kind::Dense, Kind::Output] {
            let pairs = parents[0].units().iter().zip(child.units()).filter(|(unit, _)| unit.kind == kind);
            for (place, (before, after)) in pairs.enumerate() {
                assert_eq!(before != after, place < parents[1].count(kind));
            }
        }
    }
}

#[test]
fn the_papers_first_population_has_every_length() {
    let (habitat, rng) = (Habitat::new(settings("paper").space, DIGITS, 32), &mut random(3));
    let genomes: Vec<_> = (0..400).map(|_| random_genome(&habitat, rng).unwrap()).collect();
    let counts = |kind| Vec::from_iter(BTreeSet::from_iter(genomes.iter().map(|it| it.count(kind))));
    assert_eq!(counts(Kind::Conv), [1, 2, 3, 4, 5]);
    assert_eq!(counts(Kind::Dense), [0, 1, 2, 3, 4]);
    assert_eq!(counts(Kind::Pool)[..4], [0, 1, 2, 3]);
}

#[test]
fn mutation_adds_deletes_and_modifies_at_its_rate_and_can_add_a_first_dense_layer() {
    let (paper, rng) = (settings("paper"), &mut random(4));
    let habitat = Habitat::new(paper.space.clone(), DIGITS, 32);
    let (mut applied, mut units, mut gained_dense) = (Vec::new(), 0, false);
    for _ in 0..2000 {
        let parent = random_genome(&habitat, rng).unwrap();
        let mut child = parent.clone();
        let operators = mutate(&habitat, &mut child, &paper.evolution, rng);
        let times = |operator| operators.iter().filter(|it| **it == operator).count();
        assert_eq!(
            child.units().len() + times(Operator::Delete),
            parent.units().len() + times(Operator::Add)
        );
        assert_eq!(child == parent, operators.is_empty());
        gained_dense |= parent.count(Kind::Dense) == 0 && child.count(Kind::Dense) > 0;
        units += parent.units().len();
        applied.extend(operators);
    }
    assert!(gained_dense);
    assert!((applied.len() as f64 / units as f64 - 0.1).abs() < 0.01);
    for operator in [Operator::Add, Operator::Delete, Operator::Modify] {
        assert!(5 * applied.iter().filter(|it| **it == operator).count() > applied.len(), "{operator:?}");
    }
}

#[test]
fn sbx_keeps_the_parents_mean_away_from_the_bounds_and_spreads_by_its_formula() {
    let (bounds, rng) = (Interval { min: -1e3, max: 1e3 }, &mut random(5));
    let mut spreads = Vec::new();
    for _ in 0..10_000 {
        let parents: [f64; 2] = [rng.random(), rng.random()];
        let children = simulated_binary(parents, bounds, 20.0, rng);
        assert!((children[0] + children[1] - parents[0] - parents[1]).abs() < 1e-9);
        spreads.push(((children[0] - children[1]) / (parents[0] - parents[1])).abs());
    }
    // P(spread < s) is s^21 / 2 below 1, and 1 - s^-21 / 2 above.
    for (spread, expected) in
        [(0.95, 0.95_f64.powi(21) / 2.0), (1.0, 0.5), (1.05, 1.0 - 1.05_f64.powi(-21) / 2.0)]
    {
        let share = spreads.iter().filter(|it| **it < spread).count() as f64 / 1e4;
        assert!((share - expected).abs() < 0.02, "{share} below {spread}");
    }
}

#[test]
fn both_real_operators_stay_within_their_bounds() {
    let (bounds, rng) = (Interval { min: 0.0, max: 1.0 }, &mut random(6));
    for _ in 0..10_000 {
        let parents = [rng.random::<f64>().powi(8), 1.0 - rng.random::<f64>().powi(8)];
        let [first, second] = simulated_binary(parents, bounds, 1.0, rng);
        for value in [
            first,
            second,
            polynomial(parents[0], bounds, 1.0, rng),
            polynomial(parents[1], bounds, 1.0, rng),
        ] {
            assert!((0.0..=1.0).contains(&value), "{value}");
        }
    }
}

#[test]
fn polynomial_mutation_moves_by_the_range_over_its_index_plus_two() {
    let rng = &mut random(7);
    let moves: Vec<f64> =
        (0..20_000).map(|_| polynomial(0.0, Interval { min: -11.0, max: 11.0 }, 20.0, rng)).collect();
    assert!((moves.iter().sum::<f64>() / 2e4).abs() < 0.03);
    assert!((moves.iter().map(|it| it.abs()).sum::<f64>() / 2e4 - 1.0).abs() < 0.03);
}
