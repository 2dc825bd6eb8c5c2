//! The notation, the stored form, and the counts.

use evocnn::evolution::initialization::random_genome;
use evocnn::genome::{Architecture, Blueprint, Genome, Task, parse_count};

use crate::{DIGITS, random, worlds};

fn place(arch: &str, task: Task) -> Blueprint {
    Blueprint::new(&arch.parse().unwrap(), task).unwrap()
}

#[test]
fn notation_and_json_round_trip() {
    for (_, task, habitat) in worlds() {
        for seed in 0..40 {
            let genome = random_genome(&habitat, &mut random(seed)).unwrap();
            let architecture = genome.architecture();
            assert_eq!(architecture.to_string().parse::<Architecture>().unwrap(), architecture);
            assert_eq!(
                serde_json::from_str::<Genome>(&serde_json::to_string(&genome).unwrap()).unwrap(),
                genome
            );
            let spelt = Genome::from_blueprint(&genome.blueprint(task).unwrap()).unwrap();
            assert_eq!(spelt.architecture(), architecture);
        }
    }
}

#[test]
fn two_channels_to_three_have_54_weights_or_24_when_separable() {
    let task = Task { input: [2, 5, 5].into(), classes: 2 };
    let [standard, separable] = ["c3k3", "sc3k3"].map(|arch| place(arch, task).layers[0]);
    assert_eq!((standard.weights(), standard.macs()), (54, 54 * 25));
    assert_eq!((separable.weights(), separable.macs()), (24, 24 * 25));
}

#[test]
fn each_layer_has_the_shape_and_the_macs_of_its_formula() {
    let cases = [
        ("c4k3v", [4, 26, 26], 4 * 9 * 26 * 26),
        ("c4k2x5s3", [4, 10, 10], 4 * 10 * 100),
        ("c4k3s1x2d3v", [4, 22, 11], 4 * 9 * 22 * 11),
        ("tc4k3s2", [4, 56, 56], 4 * 9 * 28 * 28),
        ("tc4k3s2v", [4, 57, 57], 4 * 9 * 28 * 28),
        ("mp3", [1, 9, 9], 0),
        ("ap3x2s2", [1, 13, 14], 0),
        ("fc5", [5, 1, 1], 5 * 784),
    ];
    for (arch, shape, macs) in cases {
        let layer = place(arch, DIGITS).layers[0];
        assert_eq!((layer.output, layer.macs()), (shape.into(), macs), "{arch}");
    }
}

#[test]
fn an_impossible_architecture_is_refused_by_its_unit() {
    let cases = [
        ("c8k3-cc8", "unit 2 (\"cc8\")"),
        ("c0k3", "`maps` is 0"),
        ("c8k3--mp2", "unit 2"),
        ("c8k3-fc10-mp2", "unit 3"),
        ("c8k3-do1.5", "unit 2"),
        ("c8k3-mp2-c8k3+2", "unit 3"),
        ("c8k3-mp4-mp4-mp2", "unit 4 (mp2): its window is larger than its input, which is 1x1"),
        ("c8k29v", "unit 1 (c8k29v)"),
        ("c99999999999999999999999k3", "`maps`"),
        ("tc1k3s256", "out of range"),
    ];
    for (arch, expected) in cases {
        let problem = arch.parse().and_then(|it| Blueprint::new(&it, DIGITS)).unwrap_err().to_string();
        assert!(problem.contains(expected), "{arch}: {problem}");
    }
}

#[test]
fn counts_take_suffixes() {
    assert_eq!(
        ["300", "50k", "2.5M", "1_000"].map(|it| parse_count(it).unwrap()),
        [300, 50_000, 2_500_000, 1000]
    );
    for text in ["", "k", "-1", "1.5", "nan", "inf", "3x"] {
        assert!(parse_count(text).is_err(), "{text}");
    }
}
