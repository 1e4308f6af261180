//! Choosing a device, and moving numbers to and from it.

use std::fmt;
use std::str::FromStr;

use burn::tensor::{Tensor, TensorData};

#[cfg(feature = "gpu")]
use super::connection::{Connection, Demands};
use super::{Adapter, adapters};
use crate::error::unknown;
use crate::{Error, Result};

/// `auto` takes a GPU for a job of at least this many members, or this many rows.
const GPU_WORTHY: JobSize = JobSize { members: 200, rows: 20_000 };

/// Bytes that one wave of members may take. A CPU gains nothing from more than its threads hold.
const CPU_MEMORY: usize = 48 << 20;
const GPU_MEMORY: usize = 1 << 30;

pub(super) const CUT_SHORT: &str =
    "its driver ended a kernel early, as old versions of Mesa's llvmpipe do";

/// The value of `--device`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DeviceChoice {
    #[default]
    Auto,
    Cpu,
    Gpu(usize),
    Ndarray,
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match (text, text.strip_prefix("gpu:").map(str::parse)) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("gpu", _) => Ok(Self::Gpu(0)),
            ("ndarray", _) => Ok(Self::Ndarray),
            (_, Some(Ok(index))) => Ok(Self::Gpu(index)),
            _ => Err(unknown("device", text, ["auto", "cpu", "gpu", "gpu:0", "ndarray"])),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => out.write_str("auto"),
            Self::Cpu => out.write_str("cpu"),
            Self::Gpu(0) => out.write_str("gpu"),
            Self::Gpu(index) => write!(out, "gpu:{index}"),
            Self::Ndarray => out.write_str("ndarray"),
        }
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

impl From<DeviceChoice> for String {
    fn from(choice: DeviceChoice) -> Self {
        choice.to_string()
    }
}

/// A kind of device that a model may have code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Path {
    Cpu,
    Gpu,
    Ndarray,
}

/// The rows of a command's table, and the members of its largest cohort that could run on a GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobSize {
    pub members: usize,
    pub rows: usize,
}

impl JobSize {
    fn is_gpu_worthy(self) -> bool {
        self.members >= GPU_WORTHY.members || (self.members > 0 && self.rows >= GPU_WORTHY.rows)
    }
}

/// An open device.
#[derive(Clone, Debug)]
pub struct Device {
    choice: DeviceChoice,
    /// Whether `auto` chose it, and not the user.
    automatic: bool,
    fused: bool,
    memory: usize,
    pub(super) burn: burn::tensor::Device,
}

impl Device {
    pub fn cpu() -> Self {
        Self {
            choice: DeviceChoice::Cpu,
            automatic: false,
            fused: true,
            memory: CPU_MEMORY,
            burn: burn::tensor::Device::flex(),
        }
    }

    pub fn open(choice: DeviceChoice, job: JobSize) -> Result<Self> {
        match choice {
            // The size is asked first, because loading drivers takes time.
            DeviceChoice::Auto
                if job.is_gpu_worthy() && adapters().first().is_some_and(|best| best.hardware) =>
            {
                Ok(Self {
                    automatic: true,
                    ..Self::open(DeviceChoice::Gpu(0), job).unwrap_or_else(|_| Self::cpu())
                })
            }
            DeviceChoice::Auto | DeviceChoice::Cpu => Ok(Self::cpu()),
            #[cfg(not(feature = "gpu"))]
            DeviceChoice::Gpu(_) => Err(Error::Usage(
                "this build has no GPU code; build it without `--no-default-features`, \
                 or use --device cpu"
                    .into(),
            )),
            #[cfg(feature = "gpu")]
            DeviceChoice::Gpu(index) => {
                Ok(Self::on_gpu(index, Adapter::numbered(index)?.connection(Demands::Portable)?))
            }
            #[cfg(feature = "ndarray")]
            DeviceChoice::Ndarray => {
                #[expect(
                    deprecated,
                    reason = "an independent back end is the point of this device"
                )]
                let burn = burn::tensor::Device::ndarray();
                Ok(Self { choice, automatic: false, fused: false, memory: CPU_MEMORY, burn })
            }
            #[cfg(not(feature = "ndarray"))]
            DeviceChoice::Ndarray => Err(Error::Usage(
                "this build has no ndarray device; build it with `--features ndarray`".into(),
            )),
        }
    }

    #[cfg(feature = "gpu")]
    pub(super) fn on_gpu(index: usize, (burn, handle): Connection) -> Self {
        let limits = handle.limits();
        let buffer = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Self {
            choice: DeviceChoice::Gpu(index),
            automatic: false,
            fused: true,
            memory: GPU_MEMORY.min(buffer as usize),
            burn,
        }
    }

    /// The same device running plain modules under autodiff: what the kernels are tested against.
    pub fn without_kernels(self) -> Self {
        Self { fused: false, ..self }
    }

    /// The same device, connected as Burn's own tensor ops need it.
    pub(super) fn for_plain_ops(&self) -> Result<Self> {
        #[cfg(feature = "gpu")]
        if let Some(adapter) = self.adapter() {
            return Ok(Self { burn: adapter.connection(Demands::Everything)?.0, ..self.clone() });
        }
        Ok(self.clone())
    }

    /// The same device, with cohorts split into waves of at most this many bytes.
    pub fn with_memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// The choice that opens this device again.
    pub fn choice(&self) -> DeviceChoice {
        self.choice
    }

    pub fn is_automatic(&self) -> bool {
        self.automatic
    }

    pub fn path(&self) -> Path {
        match self.choice {
            DeviceChoice::Auto | DeviceChoice::Cpu => Path::Cpu,
            DeviceChoice::Gpu(_) => Path::Gpu,
            DeviceChoice::Ndarray => Path::Ndarray,
        }
    }

    pub fn adapter(&self) -> Option<&'static Adapter> {
        if let DeviceChoice::Gpu(index) = self.choice { adapters().get(index) } else { None }
    }

    pub(super) fn is_fused(&self) -> bool {
        self.fused
    }

    pub(super) fn is_gpu(&self) -> bool {
        self.path() == Path::Gpu
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    pub(super) fn upload<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, shape), &self.burn)
    }

    /// Waits for a tensor. A lost device and a failed allocation both show here.
    pub(super) fn download<const D: usize>(&self, tensor: Tensor<D>) -> Result<Vec<f32>> {
        let data = tensor.try_into_data().map_err(|cause| self.failure(&cause.to_string()))?;
        data.try_into_vec().map_err(|cause| self.failure(&cause.to_string()))
    }

    pub(super) fn failure(&self, cause: &str) -> Error {
        let name = self.adapter().map_or_else(|| self.to_string(), |adapter| adapter.name.clone());
        let lines: Vec<&str> =
            cause.lines().map(str::trim).filter(|line| !line.is_empty()).take(6).collect();
        Error::Device(format!(
            "the device {name} was lost, ran out of memory or refused the work; \
             --device cpu does not need it. It reported: {}",
            lines.join(" ")
        ))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.choice.fmt(out)
    }
}
