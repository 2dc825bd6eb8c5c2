//! Winograd's minimal filtering, down the rows: a *group* of `m` rows under `r` filter rows takes
//! `m + r - 1` row convolutions instead of `m * r`.
//!
//! Rows and filter rows are taken as polynomials, whose product is known from its values at as many *points*:
//! 0, infinity, and pairs `x` and `-x`. With the batch in the lanes, the transforms to and from those values
//! are plain sums of cells. A taller filter is cut into *chunks* of `r` rows.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::Lanes;
use super::maps::{GAP, Maps};
use super::window::{Axis, Direction, Filter, Span};

const MOST_POINTS: usize = 8;
/// What transforming a cell costs for each point, in multiplications.
const CELL_COST: usize = 8;

/// The `x` for 6 and 8 points. They magnify rounding errors least: about 1.6 and 2.9 times.
const NODES: [&[f64]; 2] = [&[2.0 / 3.0, 1.5], &[0.5, 1.0, 2.0]];

/// Evaluates `$body` with the constant `$name` equal to the number of points.
macro_rules! with_points {
    ($name:ident = $points:expr => $body:expr) => {
        $crate::kernels::winograd::with_points!(@ $name, $points, $body, 6 8)
    };
    (@ $name:ident, $points:expr, $body:expr, $($value:literal)*) => {
        match $points {
            $($value => {
                const $name: usize = $value;
                $body
            })*
            _ => unreachable!("6 or 8 points"),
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

/// The rows that a transform sums, and their factors by `[pair][row]`. Even and odd rows are summed apart:
/// their sum is for `x` and their difference for `-x`; or in the first pair, one for 0 and one for infinity.
/// Only that pair has the first and the last row.
pub struct Terms<'a, Cell> {
    rows: [&'a [Cell]; MOST_POINTS],
    factors: [[f32; MOST_POINTS]; MOST_POINTS / 2],
}

/// The coefficients of the product of all `z - root`.
fn polynomial(roots: impl Iterator<Item = f64>) -> [f64; MOST_POINTS] {
    let one = std::array::from_fn(|exponent| f64::from(exponent == 0));
    roots.fold(one, |before, root| {
        std::array::from_fn(|at| at.checked_sub(1).map_or(0.0, |lower| before[lower]) - root * before[at])
    })
}

#[inline(always)]
fn add_multiple(sums: &mut [f32], factor: f32, values: &[f32]) {
    if factor != 0.0 {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += factor * value;
        }
    }
}

impl Winograd {
    /// The fastest transform for `filter`, if any beats summing each tap. It depends on shapes alone.
    /// `pair` is [`Arithmetic::PAIR`], and `skips_padding` says whether the kernel keeps to [`Self::chunks_at`].
    pub fn fastest(filter: Filter, direction: Direction, pair: usize, skips_padding: bool) -> Option<Self> {
        let axis = filter.window.rows;
        if axis.stride > 1 || axis.dilation > 1 || axis.padding >= axis.taps {
            return None;
        }
        let [rows, columns] = [axis, filter.window.columns].map(|axis| axis.spans(direction).spans);
        let (channels, maps) = filter.channels_in(direction);
        let taps = |spans: &[Span]| spans.iter().map(|span| span.count).sum::<usize>();
        // Costs are in the time of one multiplication for each image of a block.
        let row = (taps(&columns) * channels * maps / pair) as f32;
        let transforms = [channels, maps].map(|count| (CELL_COST * columns.len() * count) as f32);
        let packing = 0.4 * (filter.window.columns.taps * channels * maps) as f32;
        let cost = |it: &Self| {
            let starts = (0..rows.len()).step_by(it.group);
            let chunks_at = |y| if skips_padding { it.chunks_at(y).len() } else { it.chunks };
            let groups = starts.map(|y| chunks_at(y) as f32 * (row + transforms[0]) + transforms[1]);
            it.points as f32 * (groups.sum::<f32>() + it.chunks as f32 * packing)
        };
        let direct = taps(&rows) as f32 * row + rows.len() as f32 * transforms[1] / 4.0;
        let sizes = [6, 8].into_iter().flat_map(|points| (3..points).map(move |rows| (points, rows)));
        let all = sizes.map(|(points, rows)| Self::new(points, rows, axis, direction));
        all.min_by(|a, b| cost(a).total_cmp(&cost(b))).filter(|best| cost(best) < 0.95 * direct)
    }

    fn new(points: usize, chunk_rows: usize, axis: Axis, direction: Direction) -> Self {
        let nodes = NODES[points / 2 - 3];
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
    pub fn chunks_at(&self, y: usize) -> Range<usize> {
        let first = (self.padding + 1).saturating_sub(y + self.points).div_ceil(self.chunk_rows);
        let end = (self.source_rows + self.padding).saturating_sub(y).div_ceil(self.chunk_rows);
        first..end.min(self.chunks)
    }

    /// `filter` with the rows that [`Self::transform_filter`] gives.
    pub fn transformed(&self, mut filter: Filter) -> Filter {
        filter.window.rows.taps = self.points * self.chunks;
        filter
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
                    let values = &weights[place(first + row, self.filter_rows)..];
                    add_multiple(sums, self.power(point, row, self.chunk_rows), values);
                }
            }
        })
    }

    /// The adjoint of [`Self::transform_filter`]: from the gradient at each point to that of the filter.
    pub fn restore_filter<A: Arithmetic>(&self, a: A, transformed: &[f32], gradient: &mut [f32]) {
        let length = gradient.len() / self.filter_rows;
        vectorized!(a, {
            for (row, sums) in gradient.chunks_mut(length).enumerate() {
                sums.fill(0.0);
                for point in 0..self.points {
                    let values = &transformed[(point * self.chunks + row / self.chunk_rows) * length..];
                    add_multiple(sums, self.power(point, row % self.chunk_rows, self.chunk_rows), values);
                }
            }
        })
    }

    /// What multiplies a coefficient of a polynomial that has `count`, in its value at `point`.
    #[inline(always)]
    fn power(&self, point: usize, exponent: usize, count: usize) -> f32 {
        if point == 1 { f32::from(exponent + 1 == count) } else { self.powers[point][exponent] }
    }

    /// The rows under `chunk` of the group at row `y` of `block`.
    pub fn source_terms<'a, Cell: Pod + Send + Sync>(
        &self,
        source: &'a Maps<Cell>,
        block: usize,
        y: usize,
        chunk: usize,
    ) -> Terms<'a, Cell> {
        let mut factors = self.basis;
        let rows = std::array::from_fn(|row| {
            let at =
                (y + chunk * self.chunk_rows + row).saturating_sub(self.padding).min(self.source_rows - 1);
            // A row of padding reads its neighbour, with factors of zero.
            if at + self.padding != y + chunk * self.chunk_rows + row {
                factors.iter_mut().for_each(|pair| pair[row] = 0.0);
            }
            source.row(block * self.source_rows + at)
        });
        Terms { rows, factors }
    }

    /// The adjoint of [`Self::restore`], for the gradient of the group at row `y` of `block`.
    pub fn gradient_terms<'a, Cell: Pod + Send + Sync>(
        &self,
        gradient: &'a Maps<Cell>,
        block: usize,
        y: usize,
    ) -> Terms<'a, Cell> {
        let height = gradient.extent.height;
        let row_of = |row: usize| gradient.row(block * height + y + row);
        let mut terms =
            Terms { rows: [row_of(0); MOST_POINTS], factors: [[0.0; MOST_POINTS]; MOST_POINTS / 2] };
        terms.factors[0][0] = 1.0;
        for row in 0..self.group.min(height - y) {
            let place = if row % 2 == 0 { row + 2 } else { row };
            terms.rows[place] = row_of(row);
            (1..self.points / 2).for_each(|pair| terms.factors[pair][place] = self.powers[2 * pair][row]);
            if row + 1 == self.group {
                (terms.rows[self.points - 1], terms.factors[0][self.points - 1]) = (row_of(row), 1.0);
            }
        }
        terms
    }

    /// The cells from one point's `rows` to the next's: odd, so that they fall into different sets of the cache.
    pub fn stride(rows: usize, pitch: usize) -> usize {
        (rows * pitch + GAP) | 1
    }

    /// Writes a row for each of `points`, `stride` cells apart, with the gaps that [`Maps`] has.
    pub fn transform<A: Arithmetic>(
        &self,
        a: A,
        Terms { rows, factors }: Terms<A::Cell>,
        points: &Range<usize>,
        (out, stride): (&mut [A::Cell], usize),
    ) {
        let (length, pairs) = (rows[0].len(), points.start / 2..points.end.div_ceil(2));
        with_points!(N = self.points => vectorized!(a, {
            for point in points.clone() {
                out[point * stride..][..GAP].fill(Zeroable::zeroed());
                out[point * stride + GAP + length..][..GAP].fill(Zeroable::zeroed());
            }
            for at in 0..length {
                let mut values = [Lanes::splat(a.simd(), 0.0); N];
                for row in 0..N {
                    values[row] = a.load(&rows[row][at]);
                }
                for pair in 0..N / 2 {
                    if !pairs.contains(&pair) {
                        continue;
                    }
                    let (first, factors) = (if pair == 0 { 0 } else { 2 }, &factors[pair]);
                    let (mut even, mut odd) = (values[first] * factors[first], values[1] * factors[1]);
                    for half in 1..N / 2 - first / 2 {
                        even = values[first + 2 * half].mul_add(factors[first + 2 * half], even);
                        odd = values[1 + 2 * half].mul_add(factors[1 + 2 * half], odd);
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
        for row in 0..N - 2 {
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
