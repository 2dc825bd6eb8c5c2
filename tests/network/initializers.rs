//! Each initialiser against its formula.

use evocnn::genome::{Gene, Genome, Task};

use crate::{genome, network};

#[test]
fn weights_start_with_the_mean_spread_and_range_of_their_initialiser() {
    let task = Task { input: [30, 4, 4].into(), classes: 2 };
    let mut units = genome("c60k5", task).units().to_vec();
    units[0].genes.extend([(Gene::Mean, -0.4), (Gene::Std, 0.7)]);
    let (genome, [fan_in, fan_out]) = (Genome::try_from(units).unwrap(), [30.0 * 25.0_f32, 60.0 * 25.0]);
    let cases: [(&[&str], f32, f32, bool); 6] = [
        (&["init.name=evolved"], -0.4, 0.7, false),
        (&["init.name=xavier"], 0.0, (2.0 / (fan_in + fan_out)).sqrt(), true),
        (&["init.name=he"], 0.0, (2.0 / fan_in).sqrt(), false),
        (&["init.name=uniform", "init.bound=0.3"], 0.0, 0.3 / 3.0_f32.sqrt(), true),
        (&["init.name=gaussian", "init.mean=0.2", "init.std=0.1"], 0.2, 0.1, false),
        (&["init.name=constant", "init.value=0.5"], 0.5, 0.0, true),
    ];
    for (assignments, mean, std, is_bounded) in cases {
        let weights = &network(&genome, task, assignments).weights.flatten()[..45_000];
        let moment = |power| weights.iter().map(|weight| (weight - mean).powi(power)).sum::<f32>() / 45e3;
        assert!(
            moment(1).abs() <= 0.02 * std && (moment(2).sqrt() - std).abs() <= 0.02 * std,
            "{assignments:?}"
        );
        assert_eq!(
            weights.iter().all(|weight| (weight - mean).abs() <= 1.74 * std),
            is_bounded,
            "{assignments:?}"
        );
    }
}
