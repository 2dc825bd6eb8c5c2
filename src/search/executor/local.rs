//! Scores orders side by side on this machine, as many as its memory holds.

use std::sync::OnceLock;

use super::run_all;
use crate::Result;
use crate::data::{Dataset, limits};
use crate::genome::Blueprint;
use crate::network::{Engine, GPU_LANES};
use crate::search::order::{Order, Score};

/// On a GPU, the bytes of a training's partial sums and of its scoring. The rest counts twice, for gaps.
const GPU_OVERHEAD: u64 = 40 << 20;

/// Refuses a training that this machine has too little memory for, and returns its bytes.
pub fn check_memory(blueprint: &Blueprint, batch_size: usize) -> Result<u64> {
    let advice = "choose a smaller network, --batch-size or --image-size; in a search, set space.max_memory";
    let needer = format_args!("{} parameters in batches of {batch_size}", blueprint.parameters());
    let bytes = blueprint.training_bytes(batch_size);
    limits::check_memory("the network", bytes, needer, advice)?;
    Ok(bytes)
}

/// How many trainings of so many `bytes` can run side by side.
pub fn trainings_at_once(engine: Engine, data: &Dataset, bytes: u64) -> usize {
    // The other half is for the data, and for whatever else the machine is doing.
    let here = *limits::MEMORY / 2 / bytes.max(1);
    let images = (data.train.pixels().len() + data.validation.pixels().len()) as u64;
    let (most, room) = match engine.gpu_bytes() {
        Some(all) => (GPU_LANES, here.min(all.saturating_sub(images) / (2 * bytes + GPU_OVERHEAD))),
        None => (rayon::current_num_threads(), here),
    };
    (room as usize).clamp(1, most)
}

/// Hands each score to `done` with the index of its order. After a failure no further training begins.
pub fn score_all(
    orders: &[&Order],
    data: &Dataset,
    engine: Engine,
    done: &(dyn Fn(usize, Score) -> Result<()> + Sync),
) -> Result<()> {
    let mut largest = 0;
    for order in orders {
        largest = check_memory(&order.blueprint(data)?, order.batch_size(data))?.max(largest);
    }
    let (jobs, failure) = (Vec::from_iter(orders.iter().enumerate()), OnceLock::new());
    let work = |&(index, order): &(usize, &&Order)| {
        if failure.get().is_none()
            && let Err(error) = order.score(data, engine).and_then(|score| done(index, score))
        {
            failure.get_or_init(|| error);
        }
    };
    run_all(
        engine,
        &jobs,
        trainings_at_once(engine, data, largest),
        |(_, order)| order.work(data) as u64,
        work,
    );
    failure.into_inner().map_or(Ok(()), Err)
}
