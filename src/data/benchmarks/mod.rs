//! The data sets that have a name: the paper's nine, MNIST and CIFAR-10.

mod backgrounds;
mod digits;
mod download;
mod recipes;
mod shapes;

pub use download::Cache;

use super::error::Result;
use super::files::{self, Entry};
use super::formats::{amat, cifar, idx};
use super::source::{Contents, DataEvent, Part, Provenance, Request, Split};
use download::{Checksum, Remote};
use recipes::{Background, Recipe};
use std::path::{Path, PathBuf};

pub struct Benchmark {
    pub name: &'static str,
    /// The paper's abbreviation, and other names in use.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// Training images, of which a part is held out for validation.
    pub train: usize,
    pub test: usize,
    origin: Origin,
}

enum Origin {
    /// Built into the binary.
    Mnist,
    /// A set of Larochelle et al.: the recipe that regenerates it, and its official archive with that file's SHA-1.
    Larochelle(Recipe, &'static str, &'static str),
    Fashion,
    Cifar10,
}

const fn digits(rotated: bool, background: Background) -> Recipe {
    Recipe::Digits { rotated, background }
}

pub static BENCHMARKS: [Benchmark; 11] = [
    Benchmark {
        name: "fashion-mnist",
        aliases: &["fashion"],
        summary: "ten kinds of clothing",
        train: 60_000,
        test: 10_000,
        origin: Origin::Fashion,
    },
    Benchmark {
        name: "mnist-basic",
        aliases: &["MB"],
        summary: "handwritten digits",
        train: 12_000,
        test: 50_000,
        origin: Origin::Larochelle(
            digits(false, Background::Black),
            "mnist.zip",
            "14ac2e9135705499b80bf7efac981377940150c8",
        ),
    },
    Benchmark {
        name: "mnist-rot",
        aliases: &["MRD"],
        summary: "rotated digits",
        train: 12_000,
        test: 50_000,
        origin: Origin::Larochelle(
            digits(true, Background::Black),
            "mnist_rotation_new.zip",
            "e67f72fa42029f62fd8eb92b0638c1b9761c9a63",
        ),
    },
    Benchmark {
        name: "mnist-back-rand",
        aliases: &["MRB"],
        summary: "digits on noise",
        train: 12_000,
        test: 50_000,
        origin: Origin::Larochelle(
            digits(false, Background::Noise),
            "mnist_background_random.zip",
            "75e11ec966459c1162979e78ab4e21f9ab7fb5cd",
        ),
    },
    Benchmark {
        name: "mnist-back-image",
        aliases: &["MBI"],
        summary: "digits on photographs",
        train: 12_000,
        test: 50_000,
        origin: Origin::Larochelle(
            digits(false, Background::Photo),
            "mnist_background_images.zip",
            "fb6fce9ed6372e0068ff7cb3e7b9e78dbda7ceae",
        ),
    },
    Benchmark {
        name: "mnist-rot-back-image",
        aliases: &["MRDBI"],
        summary: "rotated digits on photographs",
        train: 12_000,
        test: 50_000,
        origin: Origin::Larochelle(
            digits(true, Background::Photo),
            "mnist_rotation_back_image_new.zip",
            "902bb7e96136dd76e9f2924d7fdb9eb832f7bc33",
        ),
    },
    Benchmark {
        name: "rectangles",
        aliases: &["rectangle"],
        summary: "outlines: wide (0) or tall (1)",
        train: 1_200,
        test: 50_000,
        origin: Origin::Larochelle(
            Recipe::Rectangles,
            "rectangles.zip",
            "b8d456b1f83bea5efebe76a47a9535adc4b72586",
        ),
    },
    Benchmark {
        name: "rectangles-images",
        aliases: &["RI"],
        summary: "a photograph in another: wide (0) or tall (1)",
        train: 12_000,
        test: 50_000,
        origin: Origin::Larochelle(
            Recipe::RectanglesImages,
            "rectangles_images.zip",
            "2700ba92129ae195e93070d8b27f830323573a57",
        ),
    },
    Benchmark {
        name: "convex",
        aliases: &["CS"],
        summary: "white regions: not convex (0) or convex (1)",
        train: 8_000,
        test: 50_000,
        origin: Origin::Larochelle(Recipe::Convex, "convex.zip", "61eab3c60e0e1caeaa0b82abf827f1809cfd2ef9"),
    },
    Benchmark {
        name: "mnist",
        aliases: &[],
        summary: "handwritten digits, all of them",
        train: 60_000,
        test: 10_000,
        origin: Origin::Mnist,
    },
    Benchmark {
        name: "cifar10",
        aliases: &["cifar-10"],
        summary: "small colour photographs of ten things",
        train: 50_000,
        test: 10_000,
        origin: Origin::Cifar10,
    },
];

const LAROCHELLE_ADDRESS: &str = "http://www.iro.umontreal.ca/~lisa/icml2007data";
const FASHION_ADDRESS: &str = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com";
const FASHION_FILES: [(&str, &str); 4] = [
    ("train-images-idx3-ubyte.gz", "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"),
    ("train-labels-idx1-ubyte.gz", "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"),
    ("t10k-images-idx3-ubyte.gz", "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"),
    ("t10k-labels-idx1-ubyte.gz", "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"),
];
/// Classes are sorted by name, so each starts with its official number.
const FASHION_CLASSES: [&str; 10] = [
    "0 T-shirt/top",
    "1 Trouser",
    "2 Pullover",
    "3 Dress",
    "4 Coat",
    "5 Sandal",
    "6 Shirt",
    "7 Sneaker",
    "8 Bag",
    "9 Ankle boot",
];
const CIFAR10_FILE: Remote = Remote {
    base: "https://www.cs.toronto.edu/~kriz",
    name: "cifar-10-binary.tar.gz",
    checksum: Checksum::Sha256("c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"),
};

impl Benchmark {
    /// By name or alias, in any letter case, with `_` for `-`.
    pub fn find(name: &str) -> Option<&'static Self> {
        let name = name.replace('_', "-");
        let is_named = |benchmark: &&Self| {
            benchmark.aliases.iter().chain([&benchmark.name]).any(|known| known.eq_ignore_ascii_case(&name))
        };
        BENCHMARKS.iter().find(is_named)
    }

    pub fn provenance(&self, official: bool) -> Provenance {
        match self.origin {
            Origin::Larochelle(..) if !official => Provenance::Regenerated,
            _ => Provenance::Official,
        }
    }

    /// Whether it loads without the network: it is built in, regenerated, or already in the cache.
    pub fn is_at_hand(&self, official: bool, cache: &Cache) -> bool {
        self.downloads(official).iter().all(|remote| cache.has(remote))
    }

    /// Downloads what is missing from the cache, checks every file, and returns their paths.
    pub fn fetch(
        &self,
        official: bool,
        cache: &Cache,
        report: &(dyn Fn(DataEvent) + Sync),
    ) -> Result<Vec<PathBuf>> {
        self.downloads(official).iter().map(|remote| cache.fetch(remote, report)).collect()
    }

    fn downloads(&self, official: bool) -> Vec<Remote> {
        match self.origin {
            Origin::Larochelle(_, name, sha1) if official => {
                vec![Remote { base: LAROCHELLE_ADDRESS, name, checksum: Checksum::Sha1(sha1) }]
            }
            Origin::Larochelle(..) | Origin::Mnist => Vec::new(),
            Origin::Fashion => FASHION_FILES
                .map(|(name, sum)| Remote {
                    base: FASHION_ADDRESS,
                    name,
                    checksum: Checksum::UnpackedSha256(sum),
                })
                .into(),
            Origin::Cifar10 => vec![CIFAR10_FILE],
        }
    }

    pub(super) fn read(&self, request: &Request) -> Result<Contents> {
        let (name, official) = (self.name, request.settings.official);
        let given = &request.settings.dataset;
        if Path::new(given).exists() {
            request.note(format!(
                "{given} is the benchmark {name}; for the file or folder of that name, write ./{given}"
            ));
        }
        let mut entries = Vec::<Entry>::new();
        for path in self.fetch(official, &Cache::from_environment(), request.report)? {
            entries.extend(files::list(&path)?);
        }
        let entries: Vec<&Entry> = entries.iter().collect();
        match self.origin {
            Origin::Fashion => idx::read(&entries, &FASHION_CLASSES, request),
            Origin::Cifar10 => cifar::read(&entries, request),
            Origin::Larochelle(..) if official => amat::read(&entries, request),
            Origin::Larochelle(recipe, ..) => {
                request.note(format!(
                    "{name} is regenerated from the published recipe, not the official file; --official downloads that"
                ));
                self.generate(recipe, request)
            }
            Origin::Mnist => self.generate(digits(false, Background::Black), request),
        }
    }

    fn generate(&self, recipe: Recipe, request: &Request) -> Result<Contents> {
        let mut contents = Contents { supplied: [Split::Train, Split::Test].into(), ..Contents::default() };
        // The recipes label with class numbers, so those are named in order.
        contents.names.numbered(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], &[""; 0]);
        for (split, count) in [(Split::Train, self.train), (Split::Test, self.test)] {
            if request.wants(split) {
                contents.add(self.name, split, Part::ungrouped(recipe.make(split, count)))?;
            }
        }
        Ok(contents)
    }
}
