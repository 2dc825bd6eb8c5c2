//! Finds the run that a command means when it is given no path.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evocnn::search::RunFolder;

use super::output::note;

/// `path`; or the newest run, for no path or for a bare `best.json` that the current folder lacks.
pub fn or_newest_run(path: Option<PathBuf>) -> Result<PathBuf> {
    if let Some(path) = path.filter(|path| path != Path::new(RunFolder::BEST) || path.exists()) {
        return Ok(path);
    }
    let run = RunFolder::newest(Path::new(RunFolder::RUNS)).context(
        "there is no run under runs/ here; name a path, or start with `evocnn evolve --dataset mnist-basic`",
    )?;
    note(format_args!("Using the newest run, {}.", run.path().display()));
    Ok(run.path().to_owned())
}

/// The file of a genome that is named by itself or by its run.
pub fn genome(path: Option<PathBuf>) -> Result<PathBuf> {
    let path = or_newest_run(path)?;
    Ok(if path.is_dir() { path.join(RunFolder::BEST) } else { path })
}
