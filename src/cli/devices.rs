use serde::Serialize;

use super::output;
use crate::models::neural;
use crate::tensor::check::{self, Finding};
use crate::tensor::{self, Adapter, Device, DeviceChoice, JobSize};
use crate::{Error, Result};

/// List the devices, and check every op on each against a plain definition or the CPU
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade devices --device gpu:1")]
pub struct Arguments {
    /// Only this device
    #[arg(long)]
    device: Option<DeviceChoice>,
    /// List without checking
    #[arg(long)]
    no_check: bool,
}

#[derive(Serialize)]
struct Entry {
    device: String,
    name: String,
    adapter: Option<&'static Adapter>,
    /// `None` if not checked.
    passed: Option<bool>,
    checks: Vec<Finding>,
    error: Option<String>,
}

impl Entry {
    fn new(choice: DeviceChoice, checked: bool) -> Self {
        let (device, adapter) = match choice {
            DeviceChoice::Gpu(index) => (format!("gpu:{index}"), tensor::adapters().get(index)),
            _ => (choice.to_string(), None),
        };
        let name = match (choice, adapter) {
            (_, Some(Adapter { name, api, driver, hardware, .. })) => {
                format!("{name} ({api}, {driver}{})", if *hardware { "" } else { ", software" })
            }
            (DeviceChoice::Ndarray, _) => "plain modules on burn-ndarray".into(),
            _ => format!("{} threads, {}", rayon::current_num_threads(), tensor::instruction_set()),
        };
        let reference = if choice == DeviceChoice::Cpu {
            Device::cpu().without_kernels()
        } else {
            Device::cpu()
        };
        let outcome = checked.then(|| -> Result<Vec<Finding>> {
            let device = Device::open(choice, JobSize::default())?;
            let others = if choice == DeviceChoice::Ndarray {
                Vec::new()
            } else {
                check::against_definitions(&device)?
            };
            Ok([neural::check::compare(&device, &reference)?, others].concat())
        });
        let passed = outcome.as_ref().map(|outcome| {
            outcome.as_ref().is_ok_and(|checks| checks.iter().all(|check| check.passed))
        });
        let error =
            outcome.as_ref().and_then(|outcome| outcome.as_ref().err()).map(Error::to_string);
        Self {
            device,
            name,
            adapter,
            passed,
            checks: outcome.and_then(Result::ok).unwrap_or_default(),
            error,
        }
    }

    fn verdict(&self) -> String {
        let worst = self.checks.iter().map(|check| check.difference).fold(0.0, f64::max);
        let failed = self
            .checks
            .iter()
            .filter(|check| !check.passed)
            .map(|check| format!("{} {}", check.model, check.op));
        match (self.passed, &self.error) {
            (None, _) => "not checked".into(),
            (_, Some(error)) => format!("FAILED: {error}"),
            (Some(true), _) => {
                format!("passed {} checks, largest difference {worst:.1e}", self.checks.len())
            }
            (Some(false), _) => format!("FAILED: {}", failed.collect::<Vec<_>>().join(", ")),
        }
    }
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let choices: Vec<DeviceChoice> =
            match self.device.filter(|&choice| choice != DeviceChoice::Auto) {
                Some(choice) => vec![Device::open(choice, JobSize::default())?.choice()],
                None => {
                    let gpus = (0..tensor::adapters().len()).map(DeviceChoice::Gpu);
                    [DeviceChoice::Cpu]
                        .into_iter()
                        .chain(gpus)
                        .chain(cfg!(feature = "ndarray").then_some(DeviceChoice::Ndarray))
                        .collect()
                }
            };
        if self.device.is_none() && tensor::adapters().is_empty() {
            output::remark("note", "no GPU adapter was found");
        }
        let entries: Vec<Entry> =
            choices.into_iter().map(|choice| Entry::new(choice, !self.no_check)).collect();
        if json {
            output::print_json(&serde_json::json!({ "devices": entries }))?;
        } else {
            let rows = entries
                .iter()
                .map(|entry| vec![entry.device.clone(), entry.name.clone(), entry.verdict()]);
            output::print(output::table(&["device", "what it is", "self-check"], rows, 3))?;
        }
        match entries.iter().find(|entry| entry.passed == Some(false)) {
            Some(entry) => Err(Error::Failed(format!(
                "{} failed its self-check; do not trust its results",
                entry.device
            ))),
            None => Ok(()),
        }
    }
}
