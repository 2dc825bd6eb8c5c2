//! The training loop on real digits.

use std::sync::LazyLock;
use std::time::Duration;

use evocnn::config::Settings;
use evocnn::data::{DataSettings, Dataset, Examples};
use evocnn::network::task_of;
use evocnn::training::optimizer::OptimizerName;
use evocnn::training::{Checkpoint, Length, Progress, Recipe, Scores, Trained, train};
use evocnn::{Design, Runner};
use strum::VariantNames;

use crate::{genome, settings};

const SMALL_CNN: &str = "c8k5-mp2-c16k5-mp2-fc64";

/// 2,000 training digits.
static DIGITS: LazyLock<Dataset> = LazyLock::new(|| {
    let mut data = Dataset::open(&DataSettings::new("mnist-basic"), &|_| ()).unwrap();
    let (pixels, labels) = (&data.train.pixels()[..2000 * 784], &data.train.labels()[..2000]);
    data.train = Examples::new(data.shape(), pixels.to_vec(), labels.to_vec());
    data
});

fn trained(arch: &str, settings: Settings) -> Trained {
    trained_within(arch, settings, None)
}

fn trained_within(arch: &str, settings: Settings, time: Option<Duration>) -> Trained {
    train_with(arch, settings, time, None, &mut |_| ())
}

fn train_with(
    arch: &str,
    mut settings: Settings,
    time: Option<Duration>,
    checkpoint: Option<Checkpoint>,
    report: &mut dyn FnMut(Progress),
) -> Trained {
    settings.seed = Some(1);
    settings.resolve().unwrap();
    let (engine, genome) = (settings.compute.engine().unwrap(), genome(arch, task_of(DIGITS.shape(), 10)));
    let recipe = settings.recipe(settings.training.epochs.0.clone().unwrap_or(Length::Epochs(30.0)));
    train(
        &genome,
        &DIGITS,
        &Recipe { validates_each_epoch: false, time, ..recipe },
        engine,
        checkpoint,
        report,
    )
    .unwrap()
}

#[test]
fn every_optimiser_goes_on_from_a_checkpoint_as_if_it_had_never_stopped() {
    let resume = |name: &str| {
        let (folder, name) = (tempfile::tempdir().unwrap(), format!("optimizer.name={name}"));
        let (path, chosen) =
            (folder.path().join("it"), settings(&[&name, "training.epochs=4", "training.augment=shift"]));
        let (arch, checkpoint) =
            ("c3k5s2-do0.1-mp2-fc8", Some(Checkpoint { path: &path, includes_end: false }));
        // A checkpoint is due once a second has passed.
        let whole = train_with(arch, chosen.clone(), None, checkpoint, &mut |progress| {
            if matches!(progress, Progress::Epoch(epoch, _) if epoch.epoch == 2) {
                std::thread::sleep(Duration::from_secs(1));
            }
        });
        let mut epochs = 0;
        let resumed = train_with(arch, chosen, None, checkpoint, &mut |it| {
            epochs += usize::from(matches!(it, Progress::Epoch(..)))
        });
        assert!((1..4).contains(&epochs) && resumed.history == whole.history, "{name}");
        assert!(resumed.network.weights.flatten() == whole.network.weights.flatten(), "{name}");
    };
    std::thread::scope(|scope| {
        OptimizerName::VARIANTS.iter().for_each(|name| drop(scope.spawn(|| resume(name))))
    });
}

#[test]
fn a_part_of_an_epoch_sees_that_part_of_the_images() {
    let trained = trained(SMALL_CNN, settings(&["training.epochs=1.25", "training.batch_size=50"]));
    assert_eq!((trained.images_seen, trained.history.len()), (2500, 2));
}

#[test]
fn what_the_clock_decided_repeats_a_training_even_one_that_began_too_late() {
    for (optimizer, milliseconds) in [("adamw", 300), ("adamw", 0), ("gd", 300)] {
        let mut chosen = settings(&[
            &format!("optimizer.name={optimizer}"),
            "training.epochs=1000000",
            "training.augment=shift,tilt",
        ]);
        let timed = trained_within(SMALL_CNN, chosen.clone(), Some(Duration::from_millis(milliseconds)));
        chosen.training.epochs = timed.paced.unwrap().into();
        let repeated = trained(SMALL_CNN, chosen);
        assert!(!timed.history.is_empty() && timed.history == repeated.history);
        assert!(timed.network.weights.flatten() == repeated.network.weights.flatten());
    }
}

#[test]
fn a_distant_deadline_adds_no_epoch() {
    let time = Duration::from_secs(1_000_000);
    assert_eq!(trained_within(SMALL_CNN, settings(&["training.epochs=2"]), Some(time)).images_seen, 4000);
}

#[test]
fn each_optimiser_learns_with_its_defaults() {
    for name in OptimizerName::VARIANTS {
        let epochs = if ["gd", "newton", "cg"].contains(name) { 60 } else { 20 };
        let chosen = settings(&[&format!("optimizer.name={name}"), &format!("training.epochs={epochs}")]);
        let trained = trained(SMALL_CNN, chosen);
        let error = trained.validation.unwrap().error();
        assert!(error < if *name == "gd" { 0.2 } else { 0.07 }, "{name}: {error}");
        assert_eq!(trained.history.len(), epochs);
    }
}

#[test]
fn pure_stochastic_descent_learns_through_batch_norm() {
    let chosen = settings(&["optimizer.name=sgd", "training.batch_size=1", "training.epochs=2"]);
    let error = trained(SMALL_CNN, chosen).validation.unwrap().error();
    assert!(error < 0.15, "{error}");
}

#[test]
fn a_training_that_diverges_says_so() {
    assert!(trained(SMALL_CNN, settings(&["optimizer.name=sgd", "optimizer.learning_rate=1e30"])).diverged);
}

#[test]
fn a_saved_model_scores_exactly_as_before() {
    let (folder, arch) = (tempfile::tempdir().unwrap(), "c4k3s2-sc6k3+1-mp2-tc5k2-do0.1-gap-fc9");
    let (chosen, design) = (
        settings(&["training.epochs=1", "data.dataset=mnist-basic"]),
        Design::Architecture(arch.parse().unwrap()),
    );
    let outcome = Runner::new().out(folder.path()).train(chosen, &design).unwrap();
    let (model, engine) = (outcome.model().unwrap(), outcome.settings.compute.engine().unwrap());
    let loss = Scores::new(&model.network, engine, &DIGITS.validation).unwrap().loss();
    assert_eq!(Some(loss), outcome.history[0].validation_loss);
    assert_eq!(
        (model.info.genome, &model.info.classes),
        (genome(arch, task_of(DIGITS.shape(), 10)), &DIGITS.classes)
    );
}
