//! Winograd's minimal filtering, down the rows: a *group* of `m` rows under `r` filter rows takes
//! `m + r - 1` row convolutions instead of `m * r`.
//!
//! Rows and filter rows are taken as polynomials, whose product is known from its values at as many *points*:
//! 0, infinity, and pairs `x` and `-x`. With the batch in the lanes, the transforms to and from those values
//! are plain sums of cells. A taller filter is cut into *chunks* of `r` rows.

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::Lanes;
use super::maps::{GAP, Maps};
use super::window::{Axis, Direction};

pub const MOST_POINTS: usize = 8;

/// The `x` for 4, 6 and 8 points. They magnify rounding errors least: 1.1, 1.6 and 2.9 times.
const NODES: [&[f64]; 3] = [&[1.0], &[2.0 / 3.0, 1.5], &[0.5, 1.0, 2.0]];

/// Evaluates `$body` with the constant `$name` equal to the number of points.
macro_rules! with_points {
    ($name:ident = $points:expr => $body:expr) => {
        $crate::kernels::winograd::with_points!(@ $name, $points, $body, 4 6 8)
    };
    (@ $name:ident, $points:expr, $body:expr, $($value:literal)*) => {
        match $points {
            $($value => {
                const $name: usize = $value;
                $body
            })*
            _ => unreachable!("4, 6 or 8 points"),
        }
    };
}
pub(super) use with_points;

#[derive(Clone, Copy)]
pub struct Winograd {
    pub points: usize,
    /// The `m`.
    pub group: usize,
    pub chunks: usize,
    /// The `r`.
    chunk_rows: usize,
    filter_rows: usize,
    /// The rows of padding above the source, and the source's own.
    padding: usize,
    source_rows: usize,
    /// `[point][exponent]`; for infinity, nothing.
    powers: [[f32; MOST_POINTS]; MOST_POINTS],
    /// Lagrange's polynomial of each `x`, by `[pair][exponent]`. The first holds that of 0, which is even, and
    /// that of infinity, which is odd.
    basis: [[f32; MOST_POINTS]; MOST_POINTS / 2],
}

/// The coefficients of the product of all `z - root`.
fn polynomial(roots: impl Iterator<Item = f64>) -> [f64; MOST_POINTS] {
    let one = std::array::from_fn(|exponent| f64::from(exponent == 0));
    roots.fold(one, |before, root| {
        std::array::from_fn(|at| at.checked_sub(1).map_or(0.0, |lower| before[lower]) - root * before[at])
    })
}

impl Winograd {
    /// Every way to filter along `axis`; none if it has a stride or a dilation.
    pub fn all(axis: Axis, direction: Direction) -> impl Iterator<Item = Self> {
        let is_plain = axis.stride == 1 && axis.dilation == 1 && axis.padding < axis.taps;
        let sizes = (2..=MOST_POINTS / 2).flat_map(|pairs| (2..2 * pairs).map(move |rows| (2 * pairs, rows)));
        sizes.filter(move |_| is_plain).map(move |(points, rows)| Self::new(points, rows, axis, direction))
    }

    fn new(points: usize, chunk_rows: usize, axis: Axis, direction: Direction) -> Self {
        let nodes = NODES[points / 2 - 2];
        let finite = || [0.0].into_iter().chain(nodes.iter().flat_map(|x| [*x, -x]));
        let lagrange = |x: f64| {
            let others = || finite().filter(move |other| *other != x);
            polynomial(others()).map(|coefficient| coefficient / others().map(|it| x - it).product::<f64>())
        };
        let (mut powers, mut basis) =
            ([[0.0; MOST_POINTS]; MOST_POINTS], [[0.0; MOST_POINTS]; MOST_POINTS / 2]);
        powers[0][0] = 1.0;
        basis[0] = std::array::from_fn(|at| [lagrange(0.0), polynomial(finite())][at % 2][at] as f32);
        for (pair, &x) in (1..).zip(nodes) {
            basis[pair] = lagrange(x).map(|coefficient| coefficient as f32);
            [powers[2 * pair], powers[2 * pair + 1]] =
                [x, -x].map(|x| std::array::from_fn(|exponent| x.powi(exponent as i32) as f32));
        }
        let (padding, source_rows) = match direction {
            Direction::Direct => (axis.padding, axis.input),
            Direction::Adjoint => (axis.taps - 1 - axis.padding, axis.output),
        };
        let (group, chunks) = (points + 1 - chunk_rows, axis.taps.div_ceil(chunk_rows));
        Self {
            points,
            group,
            chunks,
            chunk_rows,
            filter_rows: axis.taps,
            padding,
            source_rows,
            powers,
            basis,
        }
    }

    /// The chunks that meet more than padding in the group that starts at target row `y`.
    pub fn chunks_at(&self, y: usize) -> std::ops::Range<usize> {
        let first = (self.padding + 1).saturating_sub(y + self.points).div_ceil(self.chunk_rows);
        let end = (self.source_rows + self.padding).saturating_sub(y).div_ceil(self.chunk_rows);
        first..end.min(self.chunks)
    }

    /// From filter rows to rows of `[point][chunk]`. For the adjoint, both count from the far end.
    pub fn transform_filter<A: Arithmetic>(
        &self,
        a: A,
        direction: Direction,
        weights: &[f32],
        out: &mut [f32],
    ) {
        let (length, count) = (weights.len() / self.filter_rows, self.points * self.chunks);
        let place =
            |row, rows: usize| length * if direction == Direction::Direct { row } else { rows - 1 - row };
        vectorized!(a, {
            for index in 0..count {
                let (point, first) = (index / self.chunks, index % self.chunks * self.chunk_rows);
                let sums = &mut out[place(index, count)..][..length];
                sums.fill(0.0);
                for row in 0..self.chunk_rows.min(self.filter_rows - first) {
                    let factor = self.power(point, row, self.chunk_rows);
                    if factor != 0.0 {
                        for (sum, weight) in
                            sums.iter_mut().zip(&weights[place(first + row, self.filter_rows)..])
                        {
                            *sum += factor * weight;
                        }
                    }
                }
            }
        })
    }

    /// What multiplies a coefficient of a polynomial that has `count`, in its value at `point`.
    #[inline(always)]
    fn power(&self, point: usize, exponent: usize, count: usize) -> f32 {
        if point == 1 { f32::from(exponent + 1 == count) } else { self.powers[point][exponent] }
    }

    /// Transforms the rows under `chunk` of the group at row `y` of `block`. The row for each point starts
    /// `stride` cells after the last in `out`, with the gaps that [`Maps`] has.
    pub fn transform_source<A: Arithmetic>(
        &self,
        a: A,
        (source, block): (&Maps<A::Cell>, usize),
        [y, chunk]: [usize; 2],
        (out, stride): (&mut [A::Cell], usize),
    ) {
        let length = source.row_length();
        with_points!(N = self.points => vectorized!(a, {
            // A row of padding reads any row, with a factor of zero.
            let (mut rows, mut basis) = ([source.row(0); N], self.basis);
            for row in 0..N {
                let at = (y + chunk * self.chunk_rows + row).wrapping_sub(self.padding);
                rows[row] = source.row(block * self.source_rows + at.min(self.source_rows - 1));
                if at >= self.source_rows {
                    basis.iter_mut().for_each(|polynomial| polynomial[row] = 0.0);
                }
                out[row * stride..][..GAP].fill(bytemuck::Zeroable::zeroed());
                out[row * stride + GAP + length..][..GAP].fill(bytemuck::Zeroable::zeroed());
            }
            for at in 0..length {
                let mut values = [Lanes::splat(a.simd(), 0.0); N];
                for row in 0..N {
                    values[row] = a.load(&rows[row][at]);
                }
                for pair in 0..N / 2 {
                    // The polynomials of `x` and `-x` have neither a constant nor the highest term.
                    let first = if pair == 0 { 0 } else { 2 };
                    let (mut even, mut odd) = (values[first] * basis[pair][first], values[1] * basis[pair][1]);
                    for half in 1..N / 2 - first / 2 {
                        even = values[first + 2 * half].mul_add(basis[pair][first + 2 * half], even);
                        odd = values[1 + 2 * half].mul_add(basis[pair][1 + 2 * half], odd);
                    }
                    let [plus, minus] = if pair == 0 { [even, odd] } else { [even + odd, even - odd] };
                    out[2 * pair * stride + GAP + at] = a.store(plus);
                    out[(2 * pair + 1) * stride + GAP + at] = a.store(minus);
                }
            }
        }))
    }

    /// From the sums at each point to the first `count` rows of the group.
    #[inline(always)]
    pub fn restore<S: fearless_simd::Simd, const N: usize>(
        &self,
        mut sums: [Lanes<S>; N],
        count: usize,
        mut emit: impl FnMut(usize, Lanes<S>),
    ) {
        for pair in 1..N / 2 {
            let (plus, minus) = (sums[2 * pair], sums[2 * pair + 1]);
            (sums[2 * pair], sums[2 * pair + 1]) = (plus + minus, plus - minus);
        }
        for row in 0..N - 1 {
            if row < count {
                let mut total = sums[2 + row % 2] * self.powers[2][row];
                for pair in 2..N / 2 {
                    total = sums[2 * pair + row % 2].mul_add(self.powers[2 * pair][row], total);
                }
                if row == 0 {
                    total = total + sums[0];
                } else if row + 1 == self.group {
                    total = total + sums[1];
                }
                emit(row, total);
            }
        }
    }
}
