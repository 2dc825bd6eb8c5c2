//! A convolution that takes a group of rows at a time through [`Winograd`]'s transform.

use std::ops::Range;

use super::{Convolution, Sweep};
use crate::kernels::arithmetic::{Arithmetic, vectorized};
use crate::kernels::lanes::{Lanes, Line, Wide};
use crate::kernels::maps::{GAP, Maps, Rows};
use crate::kernels::panels::PANEL_WIDTH;
use crate::kernels::parallel::{self, parts};
use crate::kernels::winograd::{Winograd, with_points};

/// The columns whose sums at every point are held at a time.
const COLUMNS_AT_ONCE: usize = 14;

impl<A: Arithmetic> Convolution<A> {
    /// Fills `rows`, which are one group or what the last has of one.
    pub(super) fn fill_group(
        &self,
        winograd: &Winograd,
        (packed, shift): (&[Line], Option<&[f32]>),
        source: &Maps<A::Cell>,
        rows: &mut Rows<A::Cell>,
    ) {
        let (chunks, pitch) = (winograd.chunks_at(rows.range.start), source.pitch());
        let stride = Winograd::stride(chunks.len(), pitch);
        let transformed_lines = winograd.points * stride * Self::CELL_LINES;
        let sums_length = COLUMNS_AT_ONCE * PANEL_WIDTH + 1;
        parallel::with_scratch(
            transformed_lines + 2 * winograd.points * sums_length,
            |scratch: &mut [Line]| {
                let (transformed, sums) = scratch.split_at_mut(transformed_lines);
                let (transformed, sums): (&mut [A::Cell], &mut [Wide]) =
                    (bytemuck::cast_slice_mut(transformed), bytemuck::cast_slice_mut(sums));
                for chunk in chunks.clone() {
                    let out = (&mut transformed[(chunk - chunks.start) * pitch..], stride);
                    let terms = winograd.source_terms(source, rows.block, rows.range.start, chunk);
                    winograd.transform(self.arithmetic, terms, &(0..winograd.points), out);
                }
                for columns in parts(0..self.columns.len(), COLUMNS_AT_ONCE) {
                    for (outputs, panel) in self.tiles(packed) {
                        for (point, sums) in sums.chunks_mut(sums_length).enumerate() {
                            let sweep = Sweep {
                                input: &transformed[point * stride + GAP - 1..],
                                pitch,
                                first_tap: point * winograd.chunks + chunks.start,
                                tap_step: 1,
                                count: chunks.len(),
                                columns: columns.clone(),
                                outputs: outputs.clone(),
                                panel,
                            };
                            self.sweep(&sweep, sums, None);
                        }
                        self.restore(winograd, (sums, sums_length), [&columns, &outputs], shift, rows);
                    }
                }
            },
        )
    }

    #[inline(never)]
    fn restore(
        &self,
        winograd: &Winograd,
        (sums, stride): (&[Wide], usize),
        [columns, outputs]: [&Range<usize>; 2],
        shift: Option<&[f32]>,
        rows: &mut Rows<A::Cell>,
    ) {
        let (a, winograd, count, pitch) = (self.arithmetic, *winograd, rows.range.len(), rows.pitch);
        with_points!(N = winograd.points => vectorized!(a, {
            let mut at = 0;
            for column in columns.clone() {
                for output in outputs.clone() {
                    let mut values = [Lanes::splat(a.simd(), 0.0); N];
                    for point in 0..N {
                        values[point] = Lanes::load(a.simd(), &sums[point * stride + at]);
                    }
                    let (cells, shift) = (&mut rows.cells[column * self.target_channels + output..], shift.map(|it| it[output]));
                    winograd.restore(values, count, #[inline(always)] |row, sum| {
                        cells[row * pitch] = a.store(match shift {
                            Some(shift) => (sum + shift).relu(),
                            None => sum,
                        });
                    });
                    at += 1;
                }
            }
        }))
    }
}
