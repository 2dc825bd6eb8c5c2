//! `report.html`. `scripts/check_report.py` opens it in a browser.
#![cfg(unix)]

use crate::deploy::with_odd_names;
use crate::{TINY, stop};

#[test]
fn a_report_has_every_candidate_and_once_evaluated_the_mistakes_with_names_as_text() {
    let folder = with_odd_names();
    folder.run(&format!("evolve --dataset lines {TINY} --set training.epochs=0.1 --seed 1 --out run"));
    let page = folder.text("run/report.html");
    let front = std::fs::read_dir(folder.path("run/front")).unwrap().count();
    assert_eq!(
        ["class=\"mark", "class=\"mark front", "<img"].map(|part| page.matches(part).count()),
        [8, front, 0]
    );

    let scored = folder.json("eval run");
    let wrong: u64 =
        [(0, 1), (1, 0)].iter().map(|(row, at)| scored["confusion"][row][at].as_u64().unwrap()).sum();
    for page in [folder.text("run/report.html"), folder.run("decode run --format svg").concat()] {
        assert!(
            page.contains("&lt;img src=x") && !page.contains("<img src=x") && page.contains(r"=1+1\n{{ 2 }}")
        );
    }
    assert!(wrong > 0 && folder.text("run/report.html").matches("<img alt").count() as u64 == wrong);
    folder.run("train run --epochs 2 --out other");
    std::fs::copy(folder.path("other/model.safetensors"), folder.path("run/model.safetensors")).unwrap();
    folder.run("report run");
    assert!(!folder.text("run/report.html").contains("The evaluation"));
}

#[test]
fn a_run_that_is_going_has_a_report() {
    let folder = with_odd_names();
    let child = folder
        .start_until("evolve --dataset lines --population 4 --generations 9999 --out run", || {
            folder.scored("run") > 4
        });
    let file = folder.json("report run")["file"].clone();
    stop(child, "KILL");
    let page = folder.text(file.as_str().unwrap());
    assert!(
        page.contains("Not finished") && page.contains("The best so far") && page.contains("class=\"mark")
    );
}
