//! Random changes to a training image that should leave its class as it is.

use std::f32::consts::{FRAC_PI_2, PI};
use std::fmt;
use std::str::FromStr;

use rand::prelude::*;
use serde::{Deserialize, Serialize};
use strum::{VariantArray, VariantNames};

use super::ImageShape;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Transform {
    /// By whole pixels, up to a twelfth of each side.
    Shift,
    /// Left for right.
    Mirror,
    /// Top for bottom.
    Flip,
    /// By quarter turns, or half turns unless the image is square.
    Turn,
    /// By up to 15 degrees.
    Tilt,
    /// In or out by up to 15%.
    Zoom,
    /// Brightness and contrast.
    Light,
}

impl Transform {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
}

/// Some transforms. Written as `"shift,mirror"`, or `"none"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Augmentation(Vec<Transform>);

impl Augmentation {
    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn transforms(&self) -> &[Transform] {
        &self.0
    }

    /// A change for one image of `shape`.
    pub fn draw(&self, shape: ImageShape, rng: &mut impl Rng) -> Change {
        let (mut warp, mut light) = (Warp::default(), None);
        for transform in &self.0 {
            match transform {
                Transform::Shift => {
                    let reach = [shape.width, shape.height].map(|side| (side / 12).max(1) as i32);
                    warp.offset = reach.map(|reach| rng.random_range(-reach..=reach) as f32);
                }
                Transform::Turn if shape.width == shape.height => {
                    warp.angle += FRAC_PI_2 * f32::from(rng.random_range(0..4_u8));
                }
                // The others leave half of the images alone, which also keeps those sharp.
                _ if rng.random() => {}
                Transform::Mirror => warp.scale[0] *= -1.0,
                Transform::Flip => warp.scale[1] *= -1.0,
                Transform::Turn => warp.angle += PI,
                Transform::Tilt => warp.angle += rng.random_range(-15.0..15.0_f32).to_radians(),
                Transform::Zoom => {
                    let factor = rng.random_range(0.85..1.15);
                    warp.scale = warp.scale.map(|scale| scale * factor);
                }
                Transform::Light => light = Some([rng.random_range(0.7..1.3), rng.random_range(-30.0..30.0)]),
            }
        }
        Change { light, ..warp.on(shape) }
    }
}

/// Where each pixel comes from, about the image's centre. Pairs are `[across, down]`.
struct Warp {
    angle: f32,
    scale: [f32; 2],
    offset: [f32; 2],
}

impl Default for Warp {
    fn default() -> Self {
        Self { angle: 0.0, scale: [1.0; 2], offset: [0.0; 2] }
    }
}

impl Warp {
    fn on(&self, ImageShape { height, width, .. }: ImageShape) -> Change {
        let (sin, cos) = libm::sincosf(self.angle);
        let steps = [[cos, sin], [-sin, cos]];
        let [across, down] =
            [0, 1].map(|axis| steps[axis].map(|it| (256.0 * it * self.scale[axis]).round() as i32));
        let last = [width as i32 - 1, height as i32 - 1];
        let origin = [0, 1].map(|axis| {
            128 * last[axis] + 256 * self.offset[axis] as i32
                - (across[axis] * last[0] + down[axis] * last[1]) / 2
        });
        Change { origin, across, down, light: None }
    }
}

/// What is done to one image. Positions are `[x, y]` in 256ths of a pixel, so that whole moves and quarter turns are
/// exact.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// Where the first pixel comes from.
    pub(crate) origin: [i32; 2],
    /// The steps of x and y for each column, and for each row.
    pub(crate) across: [i32; 2],
    pub(crate) down: [i32; 2],
    /// Contrast and brightness.
    pub(crate) light: Option<[f32; 2]>,
}

impl Change {
    pub const NONE: Self = Self { origin: [0, 0], across: [256, 0], down: [0, 256], light: None };

    /// Writes a changed `image` into `changed`. Beyond its edge, an image repeats its outermost pixels.
    pub fn apply(
        &self,
        ImageShape { channels, height, width }: ImageShape,
        image: &[u8],
        changed: &mut [u8],
    ) {
        let (Self { origin, across, down, .. }, last) = (*self, [width as i32 - 1, height as i32 - 1]);
        for (row, pixels) in (0..).zip(changed.chunks_exact_mut(width * channels)) {
            for (column, pixel) in (0..).zip(pixels.chunks_exact_mut(channels)) {
                let [x, y] = [0, 1].map(|axis| {
                    (origin[axis] + column * across[axis] + row * down[axis]).clamp(0, 256 * last[axis])
                        as usize
                });
                let (corner, right, below) = ((y / 256 * width + x / 256) * channels, x % 256, y % 256);
                let (next, next_row) = (right.min(1) * channels, below.min(1) * width * channels);
                let blend = |at: usize| {
                    usize::from(image[at]) * (256 - right) + usize::from(image[at + next]) * right
                };
                for (at, value) in (corner..).zip(pixel) {
                    *value = match right + below {
                        0 => image[at],
                        _ => {
                            ((blend(at) * (256 - below) + blend(at + next_row) * below + (1 << 15)) >> 16)
                                as u8
                        }
                    };
                }
            }
        }
        if let Some([contrast, brightness]) = self.light {
            let lit = |value: u8| ((f32::from(value) - 128.0) * contrast + brightness + 128.5_f32) as u8;
            changed.iter_mut().for_each(|value| *value = lit(*value));
        }
    }
}

impl FromIterator<Transform> for Augmentation {
    fn from_iter<I: IntoIterator<Item = Transform>>(transforms: I) -> Self {
        Self(std::collections::BTreeSet::from_iter(transforms).into_iter().collect())
    }
}

impl fmt::Display for Augmentation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(Transform::to_string).collect();
        f.write_str(&if self.is_none() { "none".to_owned() } else { names.join(",") })
    }
}

impl FromStr for Augmentation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = <Transform as VariantNames>::VARIANTS.join(",");
        let parse = |name: &str| {
            name.trim()
                .parse()
                .map_err(|_| format!("{name:?} is no transform; expected \"none\", or some of {all}"))
        };
        if text == "none" {
            Ok(Self::default())
        } else {
            text.split(',').map(parse).collect::<Result<Vec<Transform>, _>>().map(Self::from_iter)
        }
    }
}

impl TryFrom<String> for Augmentation {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Augmentation> for String {
    fn from(augmentation: Augmentation) -> Self {
        augmentation.to_string()
    }
}
