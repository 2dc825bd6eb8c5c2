//! `evocnn compare`

use crate::Folder;

#[test]
fn runs_that_differ_only_in_seed_are_summed_up_together() {
    let folder = Folder::new();
    folder.draw_lines("lines", 400, 0);
    let train = "train --dataset lines --arch c2k3-gap";
    for seed in 1..=3 {
        folder.run(&format!("{train} --epochs 1 --seed {seed} --out counted-{seed}"));
        folder.run(&format!("{train} --time 300ms --seed {seed} --out timed-{seed}"));
    }
    folder.run("train counted-1 --out repeat");
    folder.run("train --dataset lines --arch c3k3-gap --epochs 1 --out other");
    let line = "compare counted-1 timed-1 counted-2 timed-2 counted-3 timed-3 other repeat ./counted-2";
    let groups = &folder.json(line)["groups"];
    assert_eq!([0, 1, 2].map(|index| groups[index]["count"].as_u64()), [3, 3, 1].map(Some));
    assert_eq!(
        [&groups[1]["settings"]["budget.time"], &groups[2]["settings"]["arch"]],
        ["300ms", "c3k3-gap"]
    );

    let [a, b, c] =
        [1, 2, 3].map(|seed| folder.json(&format!("eval counted-{seed}"))["error"].as_f64().unwrap());
    let std = (((a - b).powi(2) + (b - c).powi(2) + (a - c).powi(2)) / 6.0).sqrt();
    assert!(std > 0.0 && groups[2]["std"].is_null());
    let csv = &folder.run(&format!("{line} --format csv"))[0];
    let row: Vec<&str> = csv.lines().nth(1).unwrap().split(',').collect();
    for (column, key, expected) in
        [(4, "best", a.min(b).min(c)), (5, "mean", (a + b + c) / 3.0), (6, "std", std)]
    {
        assert!((groups[0][key].as_f64().unwrap() - expected).abs() < 1e-12, "{key}");
        assert!((row[column].parse::<f64>().unwrap() - expected).abs() < 1e-12, "{key}");
    }
    assert!(folder.run(line)[0].contains(&format!("{:.2}%", 100.0 * std)));
}
