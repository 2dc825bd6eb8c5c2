//! What a node does.

use std::ffi::OsStr;
use std::path::Path;

use super::mailbox::{Batch, Receipt};
use super::{Mailbox, run_alone, score_all};
use crate::data::Dataset;
use crate::search::RunFolder;
use crate::search::order::{Order, Purpose};
use crate::stored::{self, Version};
use crate::training::{Checkpoint, train};
use crate::{Error, Result};

/// Does one task of the job array that the file `batch` describes, on the threads of the current rayon pool.
pub fn run_task(batch: &Path, index: usize) -> Result<()> {
    let Batch { program, compute, tasks, .. } = stored::read_json(batch)?;
    if program != crate::VERSION {
        return Err(Error::Cluster(format!(
            "the driver is evocnn {program}, but this node runs {}",
            crate::VERSION
        )));
    }
    let orders = tasks.get(index).ok_or_else(|| Error::file(batch, format!("has no task {index}")))?;
    let (mailbox, engine) = (Mailbox(batch.with_file_name(".")), compute.engine()?);
    let (data, arrivals) = (Dataset::read_snapshot(&mailbox.snapshot())?, mailbox.arrivals());
    let open: Vec<_> = orders.iter().filter(|order| !arrivals.contains(OsStr::new(&order.key()))).collect();
    let deliver = |order: &Order, score| {
        mailbox
            .deliver(&order.key(), &Receipt { version: Version::CURRENT, engine: engine.to_string(), score })
    };
    match open[..] {
        [order @ Order { genome, recipe, purpose: Purpose::Model }] => {
            let path = mailbox.0.join("..").join(RunFolder::CHECKPOINT);
            let checkpoint = Some(Checkpoint { path: &path, includes_end: true });
            run_alone(engine, || train(genome, &data, recipe, engine, checkpoint, &mut |_| {}))?;
            deliver(order, None)
        }
        _ => score_all(&open, &data, engine, &|index, score| deliver(open[index], Some(score))),
    }
}
