//! Training and scoring on a GPU. Parameters and statistics come and go as one vector each, in the order of [`Plan`].

use std::sync::Arc;

use bytemuck::cast_slice;

use super::Gpu;
use super::program::{Places, Program};
use super::region::{ALIGNMENT, Region};
use crate::Result;
use crate::data::{Batch, Change, Examples};
use crate::kernels::{Loss, Plan, Rule, Targets, Update};

/// About the words that scoring works in.
const SCORING_WORDS: usize = 1 << 22;

fn aligned(words: usize) -> usize {
    words.next_multiple_of(ALIGNMENT)
}

/// An image as `input` in `elements.wgsl` takes it: its first byte, and how it is changed.
fn pick(byte: usize, Change { origin, across, down, light }: Change) -> [u32; 9] {
    let ([origin, across, down], light) =
        ([origin, across, down].map(|it| it.map(i32::cast_unsigned)), light.unwrap_or([1.0, 0.0]));
    [
        byte as u32,
        origin[0],
        origin[1],
        across[0],
        across[1],
        down[0],
        down[1],
        light[0].to_bits(),
        light[1].to_bits(),
    ]
}

/// The training and validation images in the GPU's memory, where they stay for the next training.
struct Images(Arc<Region>);

impl Images {
    fn of(gpu: &Gpu, pools: [&Examples; 2]) -> Result<Self> {
        let [first, second] = pools.map(Examples::pixels);
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(first, xxhash_rust::xxh3::xxh3_64(second));
        let mut kept = gpu.images.lock().expect("no earlier panic");
        kept.take_if(|(own, _)| *own != hash);
        if kept.is_none() {
            let region = Region::new(&gpu.exchange, Self::second_pool(pools) + second.len().div_ceil(4))?;
            region.write(0, first)?;
            region.write(Self::second_pool(pools), second)?;
            // Other regions' commands do not wait for this one's.
            region.read(0..1)?.wait()?;
            *kept = Some((hash, Arc::new(region)));
        }
        Ok(Self(kept.as_ref().expect("just made").1.clone()))
    }

    /// In words.
    fn second_pool(pools: [&Examples; 2]) -> usize {
        aligned(pools[0].pixels().len().div_ceil(4))
    }
}

/// A network in training. Its region holds the parameters, their two moments, the statistics, each image's share of
/// the loss, and the workspace.
pub(crate) struct Training {
    gpu: &'static Gpu,
    region: Region,
    plan: Plan,
    parameters: usize,
    statistics: usize,
    capacity: usize,
    images: Option<Images>,
    /// Since the loss was last taken.
    images_seen: usize,
}

impl Training {
    /// `vectors` are the parameters, and any moments.
    pub fn new(
        gpu: &'static Gpu,
        plan: Plan,
        capacity: usize,
        vectors: &[Vec<f32>],
        statistics: &[f32],
    ) -> Result<Self> {
        let (stride, totals) =
            (aligned(vectors[0].len()), 3 * aligned(vectors[0].len()) + aligned(statistics.len()));
        let places = Places { parameters: 0, statistics: 0, workspace: totals + aligned(2 * capacity) };
        let mut sizing = Program::new(&plan, places, [capacity; 2], Some((0.0, 0)));
        let logits = sizing.forward(0, std::iter::empty());
        sizing.descend(
            logits,
            Targets { labels: &[], class_weights: None, smoothing: 0.0 },
            0,
            Update::still(Rule::Sgd, 1),
            0,
        );

        let region = Region::new(&gpu.exchange, sizing.end)?;
        (0..)
            .zip(vectors)
            .try_for_each(|(index, vector)| region.write(index * stride, cast_slice(vector)))?;
        region.write(3 * stride, cast_slice(statistics))?;
        region.write(totals, &vec![0; 8 * capacity])?;
        let (parameters, statistics) = (vectors[0].len(), statistics.len());
        Ok(Self { gpu, region, plan, parameters, statistics, capacity, images: None, images_seen: 0 })
    }

    fn stride(&self) -> usize {
        aligned(self.parameters)
    }

    fn totals(&self) -> usize {
        3 * self.stride() + aligned(self.statistics)
    }

    /// Queues a step, and reads nothing back. All batches must be of the same images.
    pub fn step(
        &mut self,
        batch: Batch,
        targets: Targets,
        (momentum, seed): (f32, u32),
        update: Update,
    ) -> Result<()> {
        assert!(batch.picks.len() <= self.capacity);
        let pixels = match &self.images {
            Some(images) => images.0.start,
            None => self.images.insert(Images::of(self.gpu, batch.pools)?).0.start,
        };
        let (start, totals, values) =
            (self.region.start, self.region.start + self.totals(), self.plan.input.values());
        let places = Places {
            parameters: start,
            statistics: start + 3 * self.stride(),
            workspace: totals + aligned(2 * self.capacity),
        };
        let picks = batch.picks.iter().enumerate().map(|(at, &index)| {
            let (pool, index) = Batch::locate(batch.pools, index);
            let change = batch.changes.get(at).copied().unwrap_or(Change::NONE);
            pick(4 * pool * Images::second_pool(batch.pools) + index * values, change)
        });
        let mut program =
            Program::new(&self.plan, places, [batch.picks.len(), self.capacity], Some((momentum, seed)));
        let logits = program.forward(pixels, picks);
        program.descend(logits, targets, totals, update, self.stride());
        self.images_seen += batch.picks.len();
        self.region.run(program.levels)
    }

    /// The loss since the last call.
    pub fn take_loss(&mut self) -> Result<Loss> {
        let totals = self.region.read(self.totals()..self.totals() + 2 * self.capacity)?;
        self.region.write(self.totals(), &vec![0; 8 * self.capacity])?;
        let mut loss = Loss { images: std::mem::take(&mut self.images_seen), ..Loss::default() };
        for [sum, mistakes] in totals.wait()?.as_chunks().0 {
            loss += Loss { sum: f64::from(*sum), mistakes: *mistakes as usize, images: 0 };
        }
        Ok(loss)
    }

    fn read(&self, vectors: [(usize, usize); 2]) -> Result<[Vec<f32>; 2]> {
        let [first, second] = vectors
            .map(|(index, length)| self.region.read(index * self.stride()..index * self.stride() + length));
        Ok([first?.wait()?, second?.wait()?])
    }

    /// The parameters and the statistics.
    pub fn network(&self) -> Result<[Vec<f32>; 2]> {
        self.read([(0, self.parameters), (3, self.statistics)])
    }

    pub fn moments(&self) -> Result<[Vec<f32>; 2]> {
        self.read([(1, self.parameters), (2, self.parameters)])
    }
}

impl Gpu {
    /// `[image][class]`, under the running statistics.
    pub(crate) fn logits(
        &self,
        plan: &Plan,
        parameters: &[f32],
        statistics: &[f32],
        images: &[&[u8]],
    ) -> Result<Vec<f32>> {
        let (values, classes) = (plan.input.values(), plan.classes());
        let an_image: usize =
            values + plan.stages.iter().map(|stage| 2 * stage.output.values()).sum::<usize>();
        let capacity = (SCORING_WORDS / an_image).clamp(1, 1024);
        let pixels = aligned(parameters.len()) + aligned(statistics.len());
        let program = |start: usize, count: usize| {
            let workspace = start + pixels + aligned((capacity * values).div_ceil(4));
            let places =
                Places { parameters: start, statistics: start + aligned(parameters.len()), workspace };
            let mut program = Program::new(plan, places, [count, capacity], None);
            let logits =
                program.forward(start + pixels, (0..count).map(|index| pick(index * values, Change::NONE)));
            (program, logits as usize - start)
        };
        let region = Region::new(&self.exchange, program(0, capacity).0.end)?;
        region.write(0, cast_slice(parameters))?;
        region.write(aligned(parameters.len()), cast_slice(statistics))?;
        let mut readings = Vec::new();
        for images in images.chunks(capacity) {
            let (program, logits) = program(region.start, images.len());
            region.write(pixels, &images.concat())?;
            region.run(program.levels)?;
            readings.push(region.read(logits..logits + images.len() * classes)?);
        }
        let sums = readings.into_iter().map(|reading| reading.wait()).collect::<Result<Vec<_>>>()?;
        let bias = parameters[parameters.len() - classes..].iter().cycle();
        Ok(sums.iter().flatten().zip(bias).map(|(sum, bias)| sum + bias).collect())
    }
}
