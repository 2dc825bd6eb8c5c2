//! Seeded damage to a file of each format: the answer is data or an error, never a panic or a large data set.

use crate::fixtures::*;
use rand::{RngExt, seq::IndexedRandom};

const ROUNDS: u64 = 400;

fn damage(original: &[u8], seed: u64) -> Vec<u8> {
    const SPLICES: [&[u8]; 12] = [
        b"\xff\xff\xff\xff",
        b"\0\0\0\0",
        b"\x7f\xff\xff\xff",
        b"99999999999",
        b"1e999",
        b"NaN",
        b"-",
        b"0",
        b"\n",
        b",",
        b"\"",
        b"((((",
    ];
    let (mut random, mut bytes) = (random(seed), original.to_vec());
    for _ in 0..random.random_range(1..4) {
        // Headers matter most, so half of the damage falls on the start.
        let reach = if random.random() { bytes.len().min(90) } else { bytes.len() };
        let at = random.random_range(0..=reach);
        let splice = *SPLICES.choose(&mut random).unwrap();
        let (removed, inserted) = match random.random_range(0..8) {
            0 => (usize::MAX, &[][..]),
            1 => (random.random_range(1..40), &[][..]),
            2 => (0, splice),
            3 | 4 => (splice.len(), splice),
            _ => (1, &[random.random()][..]),
        };
        bytes.splice(at..at.saturating_add(removed).min(bytes.len()), inserted.iter().copied());
    }
    bytes
}

/// Damages `name` beside whatever else `scratch` holds, and loads `data`.
fn survives(scratch: &Scratch, name: &str, original: &[u8], data: &str) {
    let settings = settings(&scratch.path(data));
    scratch.write(name, original);
    let whole = content(&open_with(&settings).0).len();
    for seed in 0..ROUNDS {
        scratch.write(name, damage(original, seed));
        match try_open(&settings) {
            Ok(data) => assert!(content(&data).len() <= whole + 3, "{name}, seed {seed}"),
            Err(error) => assert!(
                error.to_string().contains(scratch.path("").to_str().unwrap()),
                "{name}, seed {seed}: {error}"
            ),
        }
    }
    scratch.write(name, original);
}

#[test]
fn idx_files() {
    let (scratch, samples) = (Scratch::new(), samples(9, 5, false));
    let (images, labels) = (idx(&[9, 5, 5], &pixels_of(&samples)), idx(&[9], &labels_of(&samples)));
    scratch.write("set/labels-idx1-ubyte", &labels);
    survives(&scratch, "set/images-idx3-ubyte.gz", &gzip(&images), "set");
    survives(&scratch, "set/images-idx3-ubyte", &images, "set");
    survives(&scratch, "set/labels-idx1-ubyte", &labels, "set");
}

#[test]
fn numpy_arrays() {
    let (scratch, samples) = (Scratch::new(), samples(9, 5, true));
    let [(_, images), (_, labels)] = arrays("train", &samples);
    let floats =
        npy("<f4", &[9, 75], pixels_of(&samples).into_iter().flat_map(|byte| f32::from(byte).to_le_bytes()));
    let names = npy("<U1", &[9], labels_of(&samples).into_iter().flat_map(|label| [b'a' + label, 0, 0, 0]));
    scratch.write("set/y.npy", &labels);
    for (name, original) in
        [("set/x.npy", images), ("set/x.npy", floats), ("set/y.npy", labels), ("set/y.npy", names)]
    {
        survives(&scratch, name, &original, "set");
    }
}

#[test]
fn archives_and_single_files() {
    let (scratch, small) = (Scratch::new(), samples(9, 5, false));
    let titled = format!(
        "split,label{}\n{}",
        ",p".repeat(25),
        csv(&small).lines().map(|line| format!("train,{line}\n")).collect::<String>()
    );
    let files = [
        ("set.npz", zip(&arrays("train", &small))),
        ("set.tar", tar(&arrays("train", &small))),
        ("set.csv", csv(&small).into_bytes()),
        ("titled.csv", titled.into_bytes()),
        ("set.amat", amat(&small).into_bytes()),
        ("set.bin", cifar(&samples(9, 32, true))),
    ];
    for (name, original) in files {
        survives(&scratch, name, &original, name);
    }
}

#[test]
fn label_tables() {
    let (scratch, mut table) = (Scratch::new(), "file,label,split\n".to_owned());
    for (index, (image, class)) in samples(9, 5, false).iter().enumerate() {
        scratch.save(&format!("set/{index}.png"), image);
        table += &format!("{index}.png,{class},train\n");
    }
    survives(&scratch, "set/labels.csv", table.as_bytes(), "set");
}
