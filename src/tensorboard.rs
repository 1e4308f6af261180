//! Training events as TensorBoard logs: a run per member, with its curves and hyperparameters.
//!
//! This is the only file that knows tensorboard-rs. It uses the record layer, since the crate's
//! `SummaryWriter` panics on I/O errors.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use protobuf::Message;
use tensorboard_proto::event::Event;
use tensorboard_proto::plugin_hparams::HParamsPluginData;
use tensorboard_proto::summary::Summary_Value;
use tensorboard_rs::record_writer::RecordWriter;

use crate::evaluate::Metrics;
use crate::models::{Configuration, EpochReport, Observer, Value};
use crate::{Error, Result};

/// Events wait in memory this long, so that no file stays open and a fast epoch costs no write.
const FLUSH_EVERY: Duration = Duration::from_secs(2);

struct Run {
    folder: PathBuf,
    pending: Vec<u8>,
}

struct Runs {
    runs: Vec<Run>,
    flushed: Instant,
    failure: Option<Error>,
}

/// The logs of one cohort.
pub struct Board {
    file_name: String,
    runs: Mutex<Runs>,
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Run {
    fn new(folder: PathBuf, configuration: &Configuration) -> Self {
        let (mut run, mut version) = (Self { folder, pending: Vec::new() }, Event::new());
        version.set_file_version("brain.Event:2".into());
        run.push(version);
        run.push(hyperparameters(configuration));
        run
    }

    fn score(&mut self, score: Metrics) {
        self.scalars(
            0,
            &[
                ("held_out/rmse", Some(score.rmse)),
                ("held_out/mae", Some(score.mae)),
                ("held_out/r2", score.r2),
            ],
        );
    }

    fn push(&mut self, mut event: Event) {
        event.set_wall_time(now());
        // Neither encoding a message without required fields nor writing to memory can fail.
        drop(
            RecordWriter::new(&mut self.pending).write(&event.write_to_bytes().unwrap_or_default()),
        );
    }

    fn scalars(&mut self, step: usize, scalars: &[(&str, Option<f64>)]) {
        let mut event = Event { step: step as i64, ..Event::new() };
        for (tag, number) in scalars.iter().filter_map(|&(tag, number)| Some((tag, number?))) {
            let mut value = Summary_Value { tag: tag.into(), ..Summary_Value::new() };
            value.set_simple_value(number as f32);
            event.mut_summary().value.push(value);
        }
        self.push(event);
    }
}

fn hyperparameters(configuration: &Configuration) -> Event {
    let mut data = HParamsPluginData::new();
    let model = Value::Text(configuration.model.clone());
    for (name, value) in configuration
        .params
        .iter()
        .map(|(name, value)| (name.as_str(), value))
        .chain([("model", &model)])
    {
        let entry = data.mut_session_start_info().hparams.entry(name.into()).or_default();
        match value {
            Value::Count(count) => entry.set_number_value(*count as f64),
            Value::Real(real) => entry.set_number_value(*real),
            Value::Text(text) => entry.set_string_value(text.clone()),
        }
    }
    let mut value =
        Summary_Value { tag: "_hparams_/session_start_info".into(), ..Summary_Value::new() };
    let plugin = value.mut_metadata().mut_plugin_data();
    (plugin.plugin_name, plugin.content) =
        ("hparams".into(), data.write_to_bytes().unwrap_or_default());
    let mut event = Event::new();
    event.mut_summary().value.push(value);
    event
}

/// A sweep's trial as a run of the HParams view. Writing it again replaces it.
pub fn write_trial(folder: &Path, configuration: &Configuration, score: Metrics) -> Result<()> {
    let (mut run, path) =
        (Run::new(folder.into(), configuration), folder.join("events.out.tfevents.0.subgrade"));
    run.score(score);
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(&path, run.pending))
        .map_err(Error::writing(&path))
}

impl Board {
    /// `folders` has one per member.
    pub fn new(folders: impl Iterator<Item = PathBuf>, configuration: &Configuration) -> Self {
        let start = |folder| Run::new(folder, configuration);
        let runs =
            Runs { runs: folders.map(start).collect(), flushed: Instant::now(), failure: None };
        Self {
            file_name: format!("events.out.tfevents.{}.subgrade", now() as u64),
            runs: Mutex::new(runs),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Runs> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn flush(&self, runs: &mut Runs) {
        let append = |run: &mut Run| {
            let path = run.folder.join(&self.file_name);
            std::fs::create_dir_all(&run.folder)
                .and_then(|()| std::fs::File::options().create(true).append(true).open(&path))
                .and_then(|mut file| file.write_all(&std::mem::take(&mut run.pending)))
                .map_err(Error::writing(&path))
        };
        if runs.failure.is_none() {
            runs.failure = runs
                .runs
                .iter_mut()
                .filter(|run| !run.pending.is_empty())
                .try_for_each(append)
                .err();
        }
        runs.flushed = Instant::now();
    }

    /// Adds each member's score on its held-out rows, and reports any write that failed.
    pub fn finish(&self, scores: impl Iterator<Item = Option<Metrics>>) -> Result<()> {
        let mut runs = self.lock();
        for (run, score) in
            runs.runs.iter_mut().zip(scores).filter_map(|(run, score)| Some((run, score?)))
        {
            run.score(score);
        }
        self.flush(&mut runs);
        runs.failure.take().map_or(Ok(()), Err)
    }
}

impl Observer for Board {
    /// The curves follow the first network of an ensemble.
    fn epoch(&self, reports: &[EpochReport]) {
        let mut runs = self.lock();
        for report in reports.iter().filter(|report| report.network == 0) {
            let scalars = [
                ("loss/train", Some(report.train_loss)),
                ("loss/valid", report.valid_loss),
                ("learning_rate", Some(report.learning_rate)),
            ];
            runs.runs[report.member].scalars(report.epoch, &scalars);
        }
        if runs.flushed.elapsed() > FLUSH_EVERY {
            self.flush(&mut runs);
        }
    }
}
