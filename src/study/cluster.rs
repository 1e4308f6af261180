//! A sweep's generations as Slurm job arrays. The nodes and the sweep share only its folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::job::Job;
use super::sweep::{SCORES, arena, hash};
use super::{Options, Progress, Quiet, RankBy, Sweeping};
use crate::data::{Table, json_bytes, read_json, write_atomically};
use crate::evaluate::Fingerprint;
use crate::executor::Array;
use crate::tensor::DeviceChoice;
use crate::tune::{Folds, Judge, Store, Task};
use crate::{Error, Result};

/// All that a node needs.
#[derive(Clone, Serialize, Deserialize)]
struct Order {
    source: PathBuf,
    data: String,
    options: Options,
    rank_by: Option<RankBy>,
    out: PathBuf,
    tasks: Vec<Task>,
}

pub(super) struct Cluster<'a> {
    order: Order,
    sbatch: &'a [String],
    progress: &'a dyn Progress,
}

impl<'a> Cluster<'a> {
    pub fn new(
        source: &Path,
        job: &Job<'a>,
        sweeping: &'a Sweeping,
        device: DeviceChoice,
        out: &Path,
    ) -> Result<Self> {
        let mut options = job.options.clone();
        options.compute.device = Some(device);
        let order = Order {
            // A built-in table has no path.
            source: source
                .canonicalize()
                .ok()
                .filter(|path| path.is_file())
                .unwrap_or(source.into()),
            data: hash(&job.data),
            options,
            rank_by: sweeping.rank_by,
            out: out.canonicalize().map_err(Error::reading(out))?,
            tasks: Vec::new(),
        };
        Ok(Self { order, sbatch: &sweeping.sbatch, progress: job.progress })
    }
}

impl Judge for Cluster<'_> {
    fn judge(&self, tasks: &[Task], store: &mut Store) -> Result<()> {
        let (folder, bytes) = (
            self.order.out.join("slurm"),
            json_bytes(&Order { tasks: tasks.into(), ..self.order.clone() })?,
        );
        let path =
            folder.join(format!("{}.json", Fingerprint::of_text(&String::from_utf8_lossy(&bytes))));
        write_atomically(&path, &bytes)?;
        let program =
            std::env::current_exe().map_err(Error::reading(Path::new("this program's path")))?;
        let undone = || {
            store.refresh()?;
            Ok((0..tasks.len())
                .filter(|&task| store.get(&tasks[task].configuration, tasks[task].folds).is_none())
                .collect())
        };
        Array {
            folder: &folder,
            command: vec![program.into(), "work".into(), path.into()],
            options: self.sbatch,
        }
        .run(undone, |text| self.progress.notice(text))
    }
}

/// Scores one task of an order, on a node.
pub fn work(path: &Path, task: usize) -> Result<()> {
    let order: Order = read_json(path)?;
    let task = order
        .tasks
        .get(task)
        .ok_or_else(|| Error::Usage(format!("{} has no task {task}", path.display())))?;
    order.options.compute.install(|| {
        let job = Job::on(
            &Table::open(&order.source, &order.options.reading)?,
            &order.options,
            Vec::new(),
            &Quiet,
        )?;
        if hash(&job.data) != order.data {
            return Err(Error::Usage(format!(
                "{} has changed since the sweep began",
                order.source.display()
            )));
        }
        let ((data, folds), device) = (arena(&job, order.rank_by)?, job.device(0)?);
        let judge =
            Folds { data: &data, folds: &folds, labels: None, seed: job.seed, device: &device };
        judge.judge(std::slice::from_ref(task), &mut Store::writing(&order.out.join(SCORES)))
    })
}
