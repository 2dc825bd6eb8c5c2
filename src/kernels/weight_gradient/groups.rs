//! The weight gradient through [`Winograd`]'s transform: at each point it is that of a filter with a row for
//! each chunk, on images that are one group each.

use std::ops::Range;

use super::bands::{BAND_PIXELS, Bands, View};
use super::{Split, WeightGradient};
use crate::kernels::arithmetic::Arithmetic;
use crate::kernels::maps::Maps;
use crate::kernels::parallel::{self, part};
use crate::kernels::window::Axis;
use crate::kernels::winograd::Winograd;

impl<A: Arithmetic> WeightGradient<A> {
    pub(super) fn compute_by_groups(
        &self,
        winograd: &Winograd,
        [input, upstream]: [&Maps<A::Cell>; 2],
        shards: &mut [f32],
        gradient: &mut [f32],
    ) {
        let groups = 0..upstream.blocks() * upstream.extent.height.div_ceil(winograd.group);
        // The groups that are transformed at a time make one band.
        let slabs = groups.len().div_ceil((BAND_PIXELS / self.filter.window.columns.output).max(1));
        let (count, unit) = (self.most_shards().min(slabs), self.sum_length() / winograd.points);
        // Each split reads all rows again, so there are as few as keep the threads evenly busy.
        let is_even = |splits: &usize| {
            let tasks = count * splits;
            winograd.points.is_multiple_of(*splits)
                && 7 * tasks.next_multiple_of(parallel::threads()) <= 8 * tasks
        };
        let splits = (1..winograd.points).find(is_even).unwrap_or(winograd.points);
        let split = Split { count: splits, unit, cycles: self.cycles(upstream) / 2 };
        let (total, others) = shards[..count * self.sum_length()].split_at_mut(self.sum_length());
        self.sum_shards(total, others, split, |shard, floats, sums| {
            for (order, slab) in part(&(0..slabs), count, shard).enumerate() {
                let (groups, points) = (part(&groups, slabs, slab), floats.start / unit..floats.end / unit);
                self.add_slab(winograd, [input, upstream], [groups, points], order == 0, sums);
            }
        });
        winograd.restore_filter(self.arithmetic, total, gradient);
    }

    fn add_slab(
        &self,
        winograd: &Winograd,
        [input, upstream]: [&Maps<A::Cell>; 2],
        [groups, points]: [Range<usize>; 2],
        is_new: bool,
        sums: &mut [f32],
    ) {
        let (a, mut filter, per_block) =
            (self.arithmetic, self.filter, upstream.extent.height.div_ceil(winograd.group));
        filter.window.rows = Axis::whole(winograd.chunks);
        let input_stride = Winograd::stride(groups.len() * winograd.chunks, input.pitch());
        let upstream_stride = Winograd::stride(groups.len(), upstream.pitch());
        parallel::with_scratch(
            winograd.points * (input_stride + upstream_stride),
            |scratch: &mut [A::Cell]| {
                let (inputs, upstreams) = scratch.split_at_mut(winograd.points * input_stride);
                for (index, group) in groups.clone().enumerate() {
                    let (block, y) = (group / per_block, group % per_block * winograd.group);
                    for chunk in 0..winograd.chunks {
                        let out =
                            (&mut inputs[(index * winograd.chunks + chunk) * input.pitch()..], input_stride);
                        winograd.transform(a, winograd.source_terms(input, block, y, chunk), &points, out);
                    }
                    let out = (&mut upstreams[index * upstream.pitch()..], upstream_stride);
                    winograd.transform(a, winograd.gradient_terms(upstream, block, y), &points, out);
                }
                for (point, sum) in points.clone().zip(sums.chunks_mut(filter.weights())) {
                    let views = [
                        View { cells: &inputs[point * input_stride..], pitch: input.pitch() },
                        View { cells: &upstreams[point * upstream_stride..], pitch: upstream.pitch() },
                    ];
                    let bands = Bands::new(a, filter, views, groups.len());
                    bands.accumulate(0..bands.count(), 0..filter.weights() / filter.maps, is_new, sum);
                }
            },
        )
    }
}
