//! The training loop on real digits.

use std::sync::LazyLock;

use evocnn::config::Settings;
use evocnn::data::{DataSettings, Dataset, Examples};
use evocnn::network::{Model, task_of};
use evocnn::search::{RunFolder, train_model};
use evocnn::training::optimizer::OptimizerName;
use evocnn::training::{Recipe, Scores, Trained, train};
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

fn trained(arch: &str, mut settings: Settings) -> Trained {
    settings.seed = Some(1);
    let (engine, genome) = (settings.resolve().unwrap(), genome(arch, task_of(DIGITS.shape(), 10)));
    train(&genome, &DIGITS, &Recipe { validates_each_epoch: false, ..settings.recipe() }, engine, &mut |_| ())
        .unwrap()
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
    let (folder, mut settings) = (tempfile::tempdir().unwrap(), settings(&["training.epochs=1"]));
    let genome = genome("c4k3s2-sc6k3+1-mp2-tc5k2-do0.1-gap-fc9", task_of(DIGITS.shape(), 10));
    let (engine, run) = (settings.resolve().unwrap(), RunFolder::create(folder.path(), &settings).unwrap());
    let summary = train_model(&genome, &DIGITS, &settings.recipe(), engine, &run, &mut |_| ()).unwrap();
    let model = Model::load(&run.model()).unwrap();
    assert_eq!(
        Some(Scores::new(&model.network, engine, &DIGITS.validation).loss()),
        summary.history[0].validation_loss
    );
    assert_eq!((model.info.genome, &model.info.classes), (genome, &DIGITS.classes));
}
