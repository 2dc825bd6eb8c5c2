//! `evocnn datasets`

use std::fs;

use serde_json::json;

use crate::Folder;

#[test]
fn list_names_every_benchmark_and_which_need_a_download() {
    let listed = Folder::new().json("datasets list");
    let all = listed["datasets"].as_array().unwrap();
    let remote: Vec<_> = all.iter().filter(|it| it["offline"] == false).map(|it| &it["name"]).collect();
    assert_eq!((all.len(), json!(remote)), (11, json!(["fashion-mnist", "cifar10"])));
}

#[test]
fn show_counts_the_classes_names_what_it_skipped_and_draws_a_sheet() {
    let folder = Folder::new();
    folder.draw_lines("lines", 40, 0);
    fs::write(folder.path("lines/down/broken.png"), "no image").unwrap();
    let shown = folder.json("datasets show lines --image-size 10x8 --out sheet.png");
    assert_eq!([&shown["classes"], &shown["shape"]], [&json!(["across", "down"]), &json!([1, 8, 10])]);
    assert_eq!([&shown["train"], &shown["validation"], &shown["test"]], [27, 7, 6]);
    assert!(["broken.png", "scaled to 10x8"].iter().all(|part| shown["notes"].to_string().contains(part)));
    assert_eq!(image::image_dimensions(folder.path("sheet.png")).unwrap().1, 2 * (8 + 2) + 2);
    folder.run("datasets show lines --out sheet.png");
    folder.assert_fails("datasets show lines --out lines/down/1.png", 1, &["1.png: exists"]);
}

#[test]
fn an_export_shows_as_its_source_and_replaces_no_file() {
    let folder = Folder::new();
    folder.draw_lines("lines", 40, 0);
    assert_eq!(folder.json("datasets export lines")["file"], "lines.npz");
    let [source, export] = ["lines", "lines.npz"].map(|name| folder.json(&format!("datasets show {name}")));
    assert!(["classes", "shape", "class_counts"].iter().all(|key| source[key] == export[key]));
    let before = folder.read("lines.npz");
    folder.assert_fails("datasets export lines.npz --image-size 4", 1, &["lines.npz", "--out"]);
    assert_eq!(folder.read("lines.npz"), before);
}

#[test]
fn offline_a_fetch_gives_the_address_and_where_to_put_the_file() {
    let parts = ["http://127.0.0.1:9/convex.zip", "cache/convex.zip"];
    Folder::new().assert_fails("datasets fetch CS --official", 1, &parts);
}
