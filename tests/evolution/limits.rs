//! Limits on size: the smallest network, and networks that fill a limit without passing it.

use evocnn::evolution::initialization::random_genome;
use evocnn::evolution::mutation::mutate;
use evocnn::evolution::shaped::shaped_genome;
use evocnn::evolution::smallest::smallest;
use evocnn::evolution::widening::widen;
use evocnn::evolution::{EvolutionSettings, Habitat, Initialization, Seed};
use evocnn::genome::{Blueprint, Gene, Genome, Task};

use crate::operators::assert_valid;
use crate::{DIGITS, assigned, random};

#[test]
fn the_smallest_network_is_the_smallest_of_all_that_a_small_space_holds() {
    let small = [
        "space.conv.count={min=2,max=3}",
        "space.conv.maps=[6,7]",
        "space.conv.size=[2,5]",
        "space.conv.padding=[\"same\",\"valid\"]",
        "space.pool.count={min=0,max=1}",
        "space.dense.neurons=3",
        "space.global_pool=[false]",
    ];
    let task = Task { input: [3, 14, 17].into(), classes: 20 };
    let habitat = Habitat::new(assigned("default", &small).unwrap().space, task, 32);
    let mut spellings = vec![String::new()];
    for position in 0..4 {
        let words = ["c6k2-", "c6k2v-", "c6k5-", "c6k5v-", "mp2-", "mp3-", ""];
        let words = &words[..if position == 0 { 4 } else { 7 }];
        spellings =
            spellings.iter().flat_map(|head| words.iter().map(move |word| format!("{head}{word}"))).collect();
    }
    spellings.retain(|it| (2..=3).contains(&it.matches('c').count()) && it.matches("mp").count() <= 1);
    let whole = spellings.iter().flat_map(|it| [format!("{it}fc3"), it.trim_end_matches('-').to_owned()]);
    let all: Vec<_> = whole.filter_map(|it| Blueprint::new(&it.parse().unwrap(), task).ok()).collect();
    for size in [Blueprint::parameters, Blueprint::macs] {
        assert_eq!(smallest(&habitat, size).map(|found| found.0), all.iter().map(size).min());
    }
}

#[test]
fn a_limit_is_met_if_any_network_meets_it_and_else_refused_with_the_smallest_size() {
    for config in ["default", "paper", "all-layers"] {
        let habitat = |limit: u64| {
            let settings = assigned(config, &[&format!("space.max_params={limit}")]).unwrap();
            Habitat::new(settings.space, DIGITS, 32)
        };
        let least = smallest(&habitat(1), Blueprint::parameters).unwrap().0;
        let tight = shaped_genome(&habitat(least), &mut random(0)).unwrap();
        assert_eq!(tight.blueprint(DIGITS).unwrap().parameters(), least);
        let problem = random_genome(&habitat(least - 1), &mut random(0)).unwrap_err().to_string();
        assert!(problem.contains(&format!("takes {least} parameters")), "{problem}");
    }
}

#[test]
fn shaped_networks_fill_their_limits_and_no_descendant_passes_one() {
    for (parameters, macs) in [(2000, 1e9), (20_000, 5e6), (500_000, 3e6)] {
        let limits = [
            &format!("space.max_params={parameters}"),
            &format!("space.max_macs={macs}"),
            "evolution.mutation_probability=0.3",
        ];
        let (settings, rng) = (assigned("default", &limits).unwrap(), &mut random(1));
        let habitat = Habitat::new(settings.space.clone(), DIGITS, 32);
        for _ in 0..20 {
            let mut genome = shaped_genome(&habitat, rng).unwrap();
            let blueprint = genome.blueprint(DIGITS).unwrap();
            let load =
                (blueprint.parameters() as f64 / f64::from(parameters)).max(blueprint.macs() as f64 / macs);
            assert!(load > 0.4, "{}", genome.architecture());
            for _ in 0..5 {
                assert_valid(&genome, &settings, DIGITS);
                mutate(&habitat, &mut genome, &settings.evolution, rng);
            }
        }
    }
}

#[test]
fn a_network_over_a_limit_is_narrowed_in_proportion() {
    let habitat = Habitat::new(assigned("default", &["space.max_params=20k"]).unwrap().space, DIGITS, 32);
    let seed = Seed::Spelling("c20k3-mp2-c80k3-c40k3-mp2-c80k3-c80k3-gap".to_owned());
    let narrowed = habitat.admit(seed.genome(DIGITS).unwrap().units().to_vec()).unwrap();
    assert!((18_000..=20_000).contains(&narrowed.blueprint(DIGITS).unwrap().parameters()));
    let maps = narrowed.units().iter().filter_map(|unit| unit.genes.get(&Gene::Maps));
    for (maps, before) in maps.zip([20.0, 80.0, 40.0, 80.0, 80.0]) {
        assert!((0.3..=0.45).contains(&(maps / before)), "{}", narrowed.architecture());
    }
}

#[test]
fn shaped_mutations_keep_the_layers_of_a_narrow_network_alike() {
    let settings =
        assigned("default", &["space.max_params=10k", "evolution.mutation_probability=0.3"]).unwrap();
    let (habitat, rng) = (Habitat::new(settings.space.clone(), DIGITS, 32), &mut random(2));
    let seed = Seed::Spelling("c12k3-mp2-c12k3-c12k3-mp2-c12k3-c12k3-c12k3-gap".to_owned());
    let mut share_uneven = |initialization| {
        let evolution = EvolutionSettings { initialization, ..settings.evolution.clone() };
        let is_uneven = |_: &usize| {
            let mut child = seed.genome(DIGITS).unwrap();
            mutate(&habitat, &mut child, &evolution, rng);
            let maps = Vec::from_iter(child.units().iter().filter_map(|it| it.genes.get(&Gene::Maps)));
            maps.iter().any(|wide| maps.iter().any(|narrow| **wide > 2.5 * **narrow))
        };
        (0..500).filter(is_uneven).count() as f64 / 500.0
    };
    assert!(share_uneven(Initialization::Shaped) < 0.08);
    assert!(share_uneven(Initialization::Uniform) > 0.2);
}

#[test]
fn widening_keeps_the_layout_and_fills_the_limit() {
    let habitat = |limit: u64| {
        Habitat::new(assigned("default", &[&format!("space.max_params={limit}")]).unwrap().space, DIGITS, 32)
    };
    let without_widths = |genome: &Genome| {
        let mut units = genome.units().to_vec();
        units
            .iter_mut()
            .for_each(|unit| unit.genes.retain(|gene, _| ![Gene::Maps, Gene::Neurons].contains(gene)));
        units
    };
    for seed in 0..30 {
        let narrow = shaped_genome(&habitat(10_000), &mut random(seed)).unwrap();
        let wide = widen(&habitat(40_000), &narrow, 10.0);
        assert_eq!(without_widths(&wide), without_widths(&narrow));
        assert!(
            (30_000..=40_000).contains(&wide.blueprint(DIGITS).unwrap().parameters()),
            "{}",
            wide.architecture()
        );
    }
}
