//! Configs and flags, laid over each other.

use evocnn::config::{Layer, Settings, TimeLimit};
use evocnn::training::Length;
use evocnn::training::optimizer::OptimizerName;
use strum::VariantNames;

use crate::{assigned, settings};

fn read(content: &[u8]) -> evocnn::Result<Settings> {
    let file = tempfile::Builder::new().suffix("-mine.toml").tempfile().unwrap();
    std::fs::write(&file, content).unwrap();
    Settings::from_layers([Layer::read(file.path())?])
}

#[test]
fn stored_settings_read_back_the_same_with_every_optimiser() {
    for (name, config) in OptimizerName::VARIANTS.iter().zip(["quick", "paper", "all-layers"].iter().cycle())
    {
        let mut settings = assigned(config, &[&format!("optimizer.name={name}"), "data.dataset=MB"]).unwrap();
        settings.resolve().unwrap();
        assert_eq!(read(settings.to_toml().as_bytes()).unwrap(), settings);
    }
}

#[test]
fn the_papers_config_takes_nothing_that_matters_from_the_default() {
    let paper: toml::Table = include_str!("../../configs/paper.toml").parse().unwrap();
    let resolved: toml::Table = settings("paper").to_toml().parse().unwrap();
    for table in ["evolution", "fitness", "training", "space"] {
        assert_eq!(paper[table], resolved[table]);
    }
}

#[test]
fn flags_override_the_config_and_another_optimiser_brings_its_own_defaults() {
    let changed = assigned("paper", &["evolution.population=4", "optimizer.name=momentum"]).unwrap();
    assert_eq!((changed.evolution.population, changed.evolution.generations.0), (4, Some(100)));
    assert_eq!(changed.optimizer, assigned("default", &["optimizer.name=momentum"]).unwrap().optimizer);
}

#[test]
fn a_config_reads_as_editors_save_it() {
    let text = "\u{feff}[evolution]\r\npopulation = 7\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.as_bytes(), &utf16] {
        assert_eq!(read(content).unwrap().evolution.population, 7);
    }
}

#[test]
fn a_wrong_setting_is_refused_by_its_key() {
    let cases = [
        ("evolution.populaton=3", "unknown field `populaton`, expected one of `strategy`, `population`"),
        ("evolution.population=0", "evolution.population is 0; expected 2 to"),
        ("fitness.epochs=many", "fitness.epochs"),
        ("optimizer.momentum=0.5", "optimizer.momentum is no setting of \"adamw\", which has learning_rate"),
        ("optimizer.learning_rate=nan", "optimizer.learning_rate is NaN"),
        ("space.conv.size=[]", "space.conv.size"),
        ("space.conv.maps={min=9,max=3}", "space.conv.maps"),
        ("space.conv.count={min=0,max=3}", "space.conv.count"),
        ("space.max_params=lots", "space.max_params"),
        ("training.epochs=0", "training.epochs is 0"),
        ("training.epochs={steps=[0,0]}", "training.epochs is 0"),
        ("training.augment=shift,spin", "\"spin\" is no transform"),
        ("budget.time=10M", "such as 90s, 10m or 2h"),
        ("budget.work=none", "budget.work"),
        ("version=2", "upgrade evocnn"),
        ("seed", "expected key=value"),
    ];
    for (assignment, expected) in cases {
        let problem = assigned("default", &[assignment]).unwrap_err().to_string();
        assert!(problem.contains(expected), "{assignment}: {problem}");
    }
    let problem = read(b"[fitness]\nepoch = 1").unwrap_err().to_string();
    assert!(problem.contains("-mine.toml: fitness.epoch"), "{problem}");
}

#[test]
fn a_stored_config_keeps_its_decisions_until_it_gets_a_new_budget() {
    let mut decided = assigned("default", &["budget.time=1m"]).unwrap();
    let request = decided.request();
    decided.decide(|it| (it.evolution.generations, it.budget.time) = (7.into(), TimeLimit(None)));
    decided.decide(|it| it.training.epochs = Length::Stages { steps: vec![3, 0, 4] }.into());
    assert_eq!(decided.request(), request);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, decided.to_toml()).unwrap();
    let again = |assignments: &[&str]| assigned(file.path().to_str().unwrap(), assignments).unwrap();
    assert_eq!(again(&[]), decided);
    assert_eq!(again(&["budget.time=2m"]), assigned("default", &["budget.time=2m"]).unwrap());
    assert_eq!(again(&["evolution.generations=3"]).request()["evolution.generations"], 3.into());
}
