//! The cohort learner: burn-train, launched once for all networks of a wave.
//!
//! Burn's stock loop steps one model at one rate and logs each step, which costs more than our
//! steps do. So the strategy is ours, and its item is one epoch of every network still running.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::data::dataloader::{DataLoaderBuilder, batcher::Batcher};
use burn::data::dataset::InMemDataset;
use burn::module::Module;
use burn::optim::lr_scheduler::module_lr_scheduler::ModuleLearningRate;
use burn::optim::{AdamWConfig, GradientsParams, ModuleOptimizer};
use burn::tensor::{ExecutionError, Tensor};
use burn::train::logger::{EvaluationProgressLogger, InMemoryMetricLogger, TrainingProgressLogger};
use burn::train::metric::MetricDefinition;
use burn::train::renderer::{
    EvaluationName, MetricState, MetricsRenderer, MetricsRendererEvaluation,
    MetricsRendererTraining,
};
use burn::train::{
    InferenceStep, ItemLazy, Learner, SupervisedLearningStrategy, SupervisedTraining,
    SupervisedTrainingEventProcessor, TrainLoader, TrainOutput, TrainStep, TrainingComponents,
    TrainingStrategy, ValidLoader,
};

use super::schedule::Course;
use crate::Result;
use crate::models::{EpochReport, Observer};
use crate::tensor::Trainer;

/// Trains each trainee by its course, and gives its weights unless it diverged. `share` is the
/// part of the cohort's work that each stands for.
pub(super) fn learn(
    trainer: Box<dyn Trainer>,
    courses: Vec<Course>,
    observer: &Arc<dyn Observer>,
    share: f64,
) -> Result<Vec<Result<Vec<f32>>>> {
    let epochs = courses.iter().map(|course| course.epochs).max().unwrap_or(0);
    let class = Class { trainer, courses, failure: None };
    let host = burn::tensor::Device::flex();
    let wave = Wave { class: Arc::new(Mutex::new(class)), anchor: Tensor::zeros([1], &host) };
    // The samples already lie on the device, so the loaders have nothing to carry.
    let loader = || {
        DataLoaderBuilder::new(Resident)
            .batch_size(1)
            .set_device(host.clone())
            .build(InMemDataset::new(vec![()]))
    };
    let outcome = SupervisedTraining::new("", loader(), loader())
        .num_epochs(epochs)
        .with_training_strategy(TrainingStrategy::Custom(Arc::new(Lockstep {
            observer: observer.clone(),
            share,
        })))
        .with_application_logger(None)
        .with_metric_logger(InMemoryMetricLogger::new())
        .renderer(Box::new(Mute))
        .launch(Learner::new(wave, AdamWConfig::new().init(), 1.0));
    let mut class = outcome.model.class();
    if let Some(failure) = class.failure.take() {
        return Err(failure);
    }
    let trained = class.trainer.finish()?;
    Ok(class
        .courses
        .iter()
        .zip(trained)
        .map(|(course, trained)| course.verdict(trained.weights))
        .collect())
}

struct Class {
    trainer: Box<dyn Trainer>,
    courses: Vec<Course>,
    failure: Option<crate::Error>,
}

impl std::fmt::Debug for Class {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} networks", self.courses.len())
    }
}

impl Class {
    /// One epoch of every network that is still running.
    fn advance(&mut self) -> Lesson {
        let epochs: Vec<_> = self
            .courses
            .iter()
            .enumerate()
            .filter_map(|(index, course)| course.next(index))
            .collect();
        let mut lesson = Lesson::default();
        if epochs.is_empty() {
            return lesson;
        }
        match self.trainer.run(&epochs) {
            Ok(losses) => {
                for (epoch, losses) in epochs.iter().zip(losses) {
                    let course = &mut self.courses[epoch.trainee];
                    let before = course.progress();
                    lesson.reports.push(course.record(losses));
                    lesson.progress += course.progress() - before;
                }
            }
            Err(failure) => self.failure = Some(failure),
        }
        lesson
    }
}

/// What an epoch yielded. No reports means that training is over.
#[derive(Default)]
struct Lesson {
    reports: Vec<EpochReport>,
    progress: f64,
}

impl ItemLazy for Lesson {
    fn sync(self) -> std::result::Result<Self, ExecutionError> {
        Ok(self)
    }
}

/// The networks as the one module that burn-train expects. They are shared and not parameters,
/// because a learner clones its module at each step, and the kernels work in place.
#[derive(Module, Debug)]
struct Wave {
    #[module(skip)]
    class: Arc<Mutex<Class>>,
    /// A learner asks its module for a device.
    anchor: Tensor<1>,
}

impl Wave {
    fn class(&self) -> MutexGuard<'_, Class> {
        self.class.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TrainStep for Wave {
    type Input = ();
    type Output = Lesson;

    fn step(&self, (): ()) -> TrainOutput<Lesson> {
        TrainOutput { grads: GradientsParams::new(), item: self.class().advance() }
    }

    /// The step has already applied AdamW, at each network's own rate.
    fn optimize(self, _: &mut ModuleOptimizer, _: ModuleLearningRate, _: GradientsParams) -> Self {
        self
    }
}

/// Validation is part of the step, which saves a GPU a second read per epoch.
impl InferenceStep for Wave {
    type Input = ();
    type Output = ();

    fn step(&self, (): ()) {}
}

struct Lockstep {
    observer: Arc<dyn Observer>,
    share: f64,
}

impl SupervisedLearningStrategy<Wave> for Lockstep {
    fn fit(
        &self,
        components: TrainingComponents<Wave>,
        learner: Learner<Wave>,
        _: TrainLoader<Wave>,
        _: ValidLoader<Wave>,
        first_epoch: usize,
    ) -> (Wave, SupervisedTrainingEventProcessor<Wave>) {
        let lessons = (first_epoch..=components.num_epochs).map(|_| learner.train_step(()).item);
        for lesson in lessons.take_while(|lesson| !lesson.reports.is_empty()) {
            self.observer.epoch(&lesson.reports);
            self.observer.advance(lesson.progress * self.share);
        }
        (learner.model(), components.event_processor)
    }
}

struct Resident;

impl Batcher<(), ()> for Resident {
    fn batch(&self, _: Vec<()>, _: &burn::tensor::Device) {}
}

/// Without a renderer burn-train prints to stdout.
struct Mute;

impl MetricsRenderer for Mute {
    fn manual_close(&mut self) {}
    fn register_metric(&mut self, _: MetricDefinition) {}
}

impl MetricsRendererTraining for Mute {
    fn update_train(&mut self, _: MetricState) {}
    fn update_valid(&mut self, _: MetricState) {}
}

impl MetricsRendererEvaluation for Mute {
    fn update_test(&mut self, _: EvaluationName, _: MetricState) {}
}

impl TrainingProgressLogger for Mute {
    fn start(&mut self, _: usize, _: usize, _: Option<usize>, _: Option<&str>) {}
    fn update_epoch(&mut self, _: usize) {}
    fn start_split(&mut self, _: &str, _: usize) {}
    fn update_split(&mut self, _: usize) {}
    fn end_split(&mut self) {}
    fn end(&mut self) {}
    fn log_event_training(&mut self, _: String) {}
}

impl EvaluationProgressLogger for Mute {
    fn start_global_progress(&mut self, _: usize) {}
    fn start_test(&mut self, _: &str, _: usize) {}
    fn update_test_progress(&mut self, _: usize) {}
    fn end_test(&mut self) {}
    fn end_global_progress(&mut self) {}
    fn log_event_evaluation(&mut self, _: String) {}
}
