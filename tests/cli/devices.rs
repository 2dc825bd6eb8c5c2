//! `--device`, in a build with its features and without.

use crate::{Folder, TINY};

fn with_lines() -> Folder {
    let folder = Folder::new();
    folder.draw_lines("lines", 100, 0);
    folder
}

#[test]
fn each_device_trains_a_model_that_scores_the_same_on_the_cpu_or_says_how_to_get_it() {
    let folder = with_lines();
    let listed = folder.json("devices");
    assert!(listed["devices"][0]["instructions"].is_string());
    for (device, is_built) in [("gpu", cfg!(feature = "gpu")), ("ndarray", cfg!(feature = "ndarray"))] {
        let search = format!(
            "evolve --dataset lines {} --set fitness.epochs=1 --seed 1 --device {device} --out {device}",
            TINY.replace("300k", "30k")
        );
        assert_eq!(listed.to_string().contains(&format!("\"device\":\"{device}")), is_built);
        if !is_built {
            folder.assert_fails(
                &search,
                2,
                &[&format!("cargo install --locked --path . --features {device}")],
            );
            continue;
        }
        let [_, notes] = folder.run(&search);
        assert_eq!(
            notes.contains("software driver"),
            device == "gpu" && listed["devices"][1]["software"] == true
        );
        let [own, cpu] = [device, "cpu"].map(|it| folder.json(&format!("eval {device} --device {it}")));
        assert_eq!(own["confusion"], cpu["confusion"]);
        assert!((own["loss"].as_f64().unwrap() - cpu["loss"].as_f64().unwrap()).abs() < 1e-5);
        let [own, cpu] =
            [device, "cpu"].map(|it| folder.run(&format!("predict {device} lines --device {it}")));
        assert_eq!(own[0], cpu[0]);
    }
}

#[test]
#[cfg(feature = "gpu")]
fn a_gpu_repeats_itself_and_follows_the_cpu_through_whole_passes() {
    let (folder, train) =
        (with_lines(), "train --arch c4k3-mp2 --dataset lines --epochs 3 --seed 1 --augment shift");
    for optimizer in ["gd", "cg", "adam-sgd"] {
        let losses = ["gpu", "gpu", "cpu --precision f32"].map(|it| {
            folder.json(&format!("{train} --optimizer {optimizer} --device {it}"))["train_loss"]
                .as_f64()
                .unwrap()
        });
        assert!(losses[0] == losses[1] && (losses[0] - losses[2]).abs() < 1e-3, "{optimizer}: {losses:?}");
    }
    let wild = format!("{train} --device gpu --optimizer sgd --set optimizer.learning_rate=1e30");
    folder.assert_fails(&wild, 1, &["diverged"]);
    folder.assert_fails(&format!("{train} --device gpu:99"), 2, &["no gpu:99", "evocnn devices"]);
}

#[test]
#[cfg(all(feature = "gpu", target_os = "linux"))]
fn without_a_driver_the_usual_cause_is_named() {
    let folder = with_lines();
    let output = folder
        .command("evolve --dataset lines --device gpu")
        .env("VK_DRIVER_FILES", "none.json")
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && message.contains("libvulkan1") && !folder.path("runs").exists(),
        "{message}"
    );
}
