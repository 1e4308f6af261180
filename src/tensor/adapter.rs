//! Finding and opening graphics adapters.

use std::sync::OnceLock;

use burn::tensor::wgpu::WgpuSetup;
use cubecl::future::block_on;
use wgpu::DeviceType;

use crate::{Error, Result};

/// One API per platform, so that a card is listed once. OpenGL is left out on purpose.
const API: wgpu::Backends = if cfg!(target_vendor = "apple") {
    wgpu::Backends::METAL
} else if cfg!(windows) {
    wgpu::Backends::DX12
} else {
    wgpu::Backends::VULKAN
};

#[derive(Debug, serde::Serialize)]
pub struct Adapter {
    pub name: String,
    pub api: String,
    pub driver: String,
    /// False for a driver that emulates a GPU on the CPU.
    pub hardware: bool,
    #[serde(skip)]
    handles: (wgpu::Instance, wgpu::Adapter),
    #[serde(skip)]
    shared: [OnceLock<Result<Connection>>; 2],
}

/// What a connection asks of the card.
#[derive(Clone, Copy)]
pub(super) enum Demands {
    /// WebGPU's portable limits and no optional feature, whatever the card offers, so that wgpu
    /// refuses everywhere a kernel of ours that some card would not take. Only buffers are larger.
    Portable,
    /// All that the card offers, which Burn's own tensor ops count on.
    Everything,
}

/// An open adapter, as Burn and as wgpu know it.
pub(super) type Connection = (burn::tensor::Device, wgpu::Device);

/// The adapters that `gpu:N` counts: discrete cards first and software last.
pub fn adapters() -> &'static [Adapter] {
    static FOUND: OnceLock<Vec<Adapter>> = OnceLock::new();
    FOUND.get_or_init(|| {
        let descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor { backends: API, ..descriptor });
        let mut found = block_on(instance.enumerate_adapters(API));
        found.sort_by_key(|adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        });
        let describe = |adapter: wgpu::Adapter| {
            let info = adapter.get_info();
            Adapter {
                name: info.name,
                api: info.backend.to_string(),
                driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
                hardware: info.device_type != DeviceType::Cpu,
                handles: (instance.clone(), adapter),
                shared: Default::default(),
            }
        };
        found.into_iter().map(describe).collect()
    })
}

impl Adapter {
    pub(super) fn numbered(index: usize) -> Result<&'static Self> {
        adapters().get(index).ok_or_else(|| {
            Error::Usage(match adapters().len() {
                0 => {
                    "no GPU adapter was found; install a driver for your card, or use --device cpu"
                        .into()
                }
                count => {
                    format!("there is no gpu:{index}; `subgrade devices` lists the {count} found")
                }
            })
        })
    }

    /// The process's connection, which keeps its compiled kernels.
    pub(super) fn connection(&self, demands: Demands) -> Result<Connection> {
        self.shared[demands as usize].get_or_init(|| self.connect(demands)).clone()
    }

    pub(super) fn connect(&self, demands: Demands) -> Result<Connection> {
        let (instance, adapter) = self.handles.clone();
        let failed = |cause: String| Error::Device(format!("cannot open {}: {cause}", self.name));
        let mut request = wgpu::DeviceDescriptor {
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let offered = adapter.limits();
        match demands {
            Demands::Portable => {
                request.required_limits.max_buffer_size = offered.max_buffer_size;
                request.required_limits.max_storage_buffer_binding_size =
                    offered.max_storage_buffer_binding_size;
            }
            Demands::Everything => {
                let unwanted = wgpu::Features::all_experimental_mask()
                    | wgpu::Features::MAPPABLE_PRIMARY_BUFFERS;
                (request.required_limits, request.required_features) =
                    (offered, adapter.features() - unwanted);
            }
        }
        let (device, queue) = block_on(adapter.request_device(&request))
            .map_err(|cause| failed(cause.to_string()))?;
        let backend = adapter.get_info().backend;
        let setup = WgpuSetup { instance, adapter, device: device.clone(), queue, backend };
        let burn = burn::tensor::Device::wgpu_options()
            .setup(setup)
            .init()
            .map_err(|cause| failed(cause.to_string()))?;
        Ok((burn, device))
    }
}
