//! A program with operators of its own.

use std::sync::atomic::{AtomicUsize, Ordering};

use evocnn::config::Settings;
use evocnn::evolution::{Context, Fitness, Individual, Operator, Operators};
use evocnn::genome::{Blueprint, Gene, Genome};
use evocnn::search::Extension;
use evocnn::{Predictor, Runner};

/// Wants 21 maps in the first layer, which only its own mutation can reach.
#[derive(Default)]
struct Climber {
    estimates: AtomicUsize,
}

impl Operators for Climber {
    fn name(&self) -> &str {
        "climber"
    }

    fn estimate(&self, network: &Blueprint) -> Option<Fitness> {
        self.estimates.fetch_add(1, Ordering::Relaxed);
        let error = network.layers[0].output.channels.abs_diff(21) as f64 / 100.0;
        Some(Fitness {
            error,
            error_std: 0.0,
            soft_error: error,
            parameters: network.parameters(),
            diverged: false,
        })
    }

    fn select<'a>(&self, members: &'a [Individual], _: &mut Context) -> &'a Individual {
        &members[0]
    }

    fn cross(&self, _: [&Genome; 2], _: &mut Context) -> Option<[Genome; 2]> {
        None
    }

    fn mutate(&self, genome: &mut Genome, _: &mut Context) -> Vec<Operator> {
        let mut units = genome.units().to_vec();
        units[0].genes.entry(Gene::Maps).and_modify(|maps| *maps += 1.0);
        *genome = units.try_into().unwrap();
        vec![Operator::Modify]
    }

    fn survive(&self, mut pool: Vec<Individual>, context: &mut Context) -> Vec<Individual> {
        pool.split_off(pool.len() - context.settings.population)
    }
}

#[test]
fn replaced_operators_steer_the_search_and_resume_without_scoring_again() {
    let (folder, climber) = (tempfile::tempdir().unwrap(), Climber::default());
    let changes = "data.dataset=rectangles evolution.population=2 evolution.novel_offspring=false fitness.narrowing=1 \
                   evolution.start_from=['c16k3-gap','c2k3-gap'] space.max_macs=none training.epochs=1";
    let settings = Settings::new("quick", &Vec::from_iter(changes.split_whitespace())).unwrap();
    let runner = Runner::new().operators(&climber).out(folder.path());
    assert_eq!(runner.evolve(settings).unwrap().best.arch, "c18k3-gap");

    let further = Some(Extension::Generations(8));
    assert!(Runner::new().resume(folder.path(), further).unwrap_err().to_string().contains("\"climber\""));
    let outcome = runner.resume(folder.path(), further).unwrap();
    assert_eq!((outcome.best.arch.as_str(), climber.estimates.into_inner()), ("c21k3-gap", 2 + 7));

    let predictor = Predictor::open(folder.path()).unwrap();
    assert_eq!(
        predictor.predict_pixels(&[&[0; 784]]).unwrap()[0].probabilities.len(),
        predictor.classes().len()
    );
    assert!(predictor.predict_pixels(&[&[0; 3]]).unwrap_err().to_string().contains("28x28"));
}
