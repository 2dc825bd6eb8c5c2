//! `--executor slurm`. The ignored tests need `scripts/with-slurm.sh`, and one thread since they take nodes down.
#![cfg(unix)]

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::resume::{WHOLE, with_lines};
use crate::stop;

const SLURM: &str = "--executor slurm --set slurm.task_seconds=0";

fn slurm(line: &str) -> String {
    let cluster = std::env::var("SLURM_CLUSTER_NAME");
    assert_eq!(cluster.as_deref(), Ok("evocnn-test"), "these tests run only under scripts/with-slurm.sh");
    let words: Vec<_> = line.split(' ').collect();
    let output = Command::new(words[0]).args(&words[1..]).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn jobs(states: &str) -> Vec<String> {
    slurm(&format!("squeue --noheader --format=%i --states={states}")).lines().map(str::to_owned).collect()
}

#[test]
fn without_slurm_the_run_says_so_and_goes_on_here() {
    let folder = with_lines();
    let output = folder.command(&format!("{WHOLE} {SLURM} --out run")).env("PATH", "").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("--executor local"), "{message}");
    assert!(folder.command("resume run --executor local").env("PATH", "").output().unwrap().status.success());
}

#[test]
fn a_silent_controller_is_asked_again_and_a_stop_does_not_wait_for_it() {
    let folder = with_lines();
    let sbatch = "[ -e asked ] && exec sleep 600 2>again; touch asked; echo Unable to contact slurm controller >&2; exit 1";
    for (name, script) in [("sbatch", sbatch), ("squeue", ""), ("scancel", "echo >>cancels")] {
        // Written by another process, since no file can be run while a sibling test's fork holds it open.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >$0; chmod +x $0"#;
        assert!(
            Command::new("sh")
                .args(["-c", write, name, script])
                .current_dir(&folder.0)
                .status()
                .unwrap()
                .success()
        );
    }
    let mut driver = folder.command(&format!("{WHOLE} {SLURM} --out run"));
    let mut driver = driver
        .env("PATH", format!("{}:/usr/bin:/bin", folder.path("").display()))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while !folder.path("run/slurm/again").exists() {
        assert!(driver.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(stop(driver, "TERM").0, Some(130));
    assert!(folder.text("cancels").len() >= 2);
}

#[test]
#[ignore = "needs Slurm: see docs/cluster.md"]
fn a_cluster_gives_the_local_result_in_a_folder_of_any_name() {
    let (folder, name) = (with_lines(), r#"it's %j "$(touch x)" `y`; a\b"#);
    assert!(jobs("PENDING,RUNNING").is_empty());
    folder.run(&format!("{WHOLE} --out here"));
    let options = r#"--set slurm.time=5m --set slurm.memory=500M --set slurm.options=['"--comment=a;b"']"#;
    folder.run(&format!("{WHOLE} --executor slurm {options} --out {}", shlex::try_quote(name).unwrap()));
    folder.assert_same_result(name, "here");
    assert!(!folder.path(name).join("slurm").exists());
    let asked = slurm("squeue --noheader --states=all --format=%l/%m/%k");
    assert!(asked.contains("5:00/500M/a;b"), "{asked}");
}

#[test]
#[ignore = "needs Slurm: see docs/cluster.md"]
fn lost_tasks_run_again_and_a_killed_driver_finds_its_jobs() {
    let (folder, search) =
        (with_lines(), WHOLE.replace("epochs=8", "epochs=300").replace("finalists=2", "finalists=1"));
    let search = search.replace("--generations 3", "--generations 2") + " --augment none";
    folder.run(&format!("{search} --out here"));
    let driver = folder.start_until(&format!("{search} {SLURM} --out run"), || jobs("RUNNING").len() == 2);
    slurm("scontrol update NodeName=node2 State=DOWN Reason=test");
    slurm(&format!("scancel {}", jobs("PENDING")[0]));
    while folder.scored("run") < 4 || jobs("RUNNING").is_empty() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let (_, before) = stop(driver, "KILL");
    slurm("scontrol update NodeName=node2 State=RESUME");
    let [_, after] = folder.run("resume run");
    assert!(before.contains("to submit again") && after.contains("had submitted"), "{before}{after}");
    folder.assert_same_result("run", "here");
}

#[test]
#[ignore = "needs Slurm: see docs/cluster.md"]
fn stopping_the_driver_cancels_its_jobs() {
    let (folder, search) = (with_lines(), WHOLE.replace("epochs=8", "epochs=100000"));
    let driver = folder.start_until(&format!("{search} {SLURM} --out run"), || jobs("PENDING").len() == 1);
    assert_eq!(stop(driver, "INT").0, Some(130));
    assert!(jobs("PENDING,RUNNING").is_empty());
}

#[test]
#[ignore = "needs Slurm: see docs/cluster.md"]
fn a_task_that_keeps_failing_stops_the_search_with_its_log() {
    let (folder, lacking) = (with_lines(), if cfg!(target_arch = "x86_64") { "neon" } else { "avx2" });
    assert!(jobs("PENDING,RUNNING").is_empty());
    let line =
        format!("{WHOLE} --executor slurm --precision f32 --set compute.instructions={lacking} --out run");
    folder.assert_fails(&line, 1, &["failed 3 times", "this CPU lacks", "evocnn resume run"]);
    assert_eq!(folder.scored("run"), 0);
    folder.assert_fails("resume run --set slurm.partition=nowhere", 1, &["sbatch failed", "partition"]);
    folder.run("resume run --executor local --set compute.instructions=auto");
}
