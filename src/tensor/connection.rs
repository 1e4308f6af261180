//! Finding and opening adapters through wgpu.

use std::sync::OnceLock;

use burn::tensor::wgpu::WgpuSetup;
use cubecl::future::block_on;
use wgpu::DeviceType;

use super::Adapter;
use crate::{Error, Result};

/// One API per platform, so that a card is listed once. OpenGL is left out on purpose.
const API: wgpu::Backends = if cfg!(target_vendor = "apple") {
    wgpu::Backends::METAL
} else if cfg!(windows) {
    wgpu::Backends::DX12
} else {
    wgpu::Backends::VULKAN
};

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

#[derive(Debug)]
pub(super) struct Link {
    handles: (wgpu::Instance, wgpu::Adapter),
    shared: [OnceLock<Result<Connection>>; 2],
}

pub(super) fn find() -> Vec<Adapter> {
    let descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends: API, ..descriptor });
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
            link: Link { handles: (instance.clone(), adapter), shared: Default::default() },
        }
    };
    found.into_iter().map(describe).collect()
}

impl Adapter {
    /// The process's connection, which keeps its compiled kernels.
    pub(super) fn connection(&self, demands: Demands) -> Result<Connection> {
        self.link.shared[demands as usize].get_or_init(|| self.connect(demands)).clone()
    }

    pub(super) fn connect(&self, demands: Demands) -> Result<Connection> {
        let (instance, adapter) = self.link.handles.clone();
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
