//! What only this module can see of the GPU path: its limits and its failures.

use burn::backend::DispatchDevice;
use cubecl::prelude::*;

use crate::tensor::connection::Demands;
use crate::tensor::{Adapter, Device, adapters};

/// A connection of its own, or `None` after saying that the test is skipped.
fn private_device() -> Option<(Device, wgpu::Device)> {
    if adapters().is_empty() {
        assert!(std::env::var_os("SUBGRADE_REQUIRE_GPU").is_none(), "no GPU adapter was found");
        std::io::Write::write_all(&mut std::io::stderr(), b"skipped: no GPU adapter\n").unwrap();
        return None;
    }
    let connection = Adapter::numbered(0).unwrap().connect(Demands::Portable).unwrap();
    Some((Device::on_gpu(0, connection.clone()), connection.1))
}

#[cube(launch)]
fn hoard(output: &mut [f32], #[comptime] floats: usize) {
    let mut shared = Shared::<[f32]>::new_slice(floats);
    shared[UNIT_POS as usize] = output[0];
    sync_cube();
    output[0] = shared[output[1] as usize];
}

/// Every kernel runs on a device opened like this one, so each test of a kernel holds it to these.
#[test]
fn devices_are_opened_with_the_portable_limits() {
    let Some((device, handle)) = private_device() else { return };
    let limits = handle.limits();
    assert_eq!(limits.max_storage_buffers_per_shader_stage, 8);
    assert_eq!(limits.max_compute_workgroup_storage_size, 16 << 10);
    assert_eq!(limits.max_compute_invocations_per_workgroup, 256);
    // Without features there is no f64 and no float atomic.
    assert!(handle.features().is_empty(), "{:?}", handle.features());

    let DispatchDevice::Cube(cube) = device.burn.as_dispatch() else {
        panic!("not a CubeCL device")
    };
    let client = cube.client();
    let runs = |threads: u32, floats: usize| {
        let output = client.create_from_slice(&[0; 8]);
        // SAFETY: the buffer holds two floats.
        let argument = unsafe { BufferArg::from_raw_parts(output.clone(), 2) };
        hoard::launch(&client, CubeCount::new_single(), CubeDim::new_1d(threads), argument, floats);
        client.read_one(output).is_ok()
    };
    assert!(runs(256, 4096));
    assert!(!runs(256, 4100), "more than 16 KiB of shared memory was accepted");
    assert!(!runs(512, 4096), "more than 256 threads were accepted");
}

fn train(device: &Device) -> crate::Result<()> {
    use crate::tensor::{Activation, Epoch, Form, Network, Samples, Settings, Trainee};
    let shapes = vec![("layer".into(), [2, 4]), ("head".into(), [1, 5])];
    let network =
        Network::new(1, Form::Ann { activation: Activation::Relu }, shapes, |_, _, inputs, _| {
            inputs
        });
    let trainee = Trainee {
        weights: vec![0.1; network.size()],
        network: network.into(),
        samples: Samples::new(3, 1, |row, _| row as f32).into(),
        train: vec![0, 1, 2],
        valid: Vec::new(),
        settings: Settings { batch_size: 2, ..Settings::default() },
    };
    let epoch = Epoch { trainee: 0, index: 0, key: 0, rates: [0.1; 2] };
    crate::tensor::trainer(device, vec![trainee])?.run(&[epoch]).map(drop)
}

#[test]
fn a_lost_device_is_an_error() {
    let Some((device, handle)) = private_device() else { return };
    train(&device).unwrap();
    handle.destroy();
    let message = train(&device).unwrap_err().to_string();
    assert!(message.contains("was lost") && message.contains("--device cpu"), "{message}");
}

#[test]
fn a_failed_allocation_is_an_error() {
    let Some((device, handle)) = private_device() else { return };
    let floats = handle.limits().max_buffer_size as usize / 4 + 1024;
    let huge = burn::tensor::Tensor::<1>::empty([floats], &device.burn);
    let message = device.download(huge).unwrap_err().to_string();
    assert!(message.contains("out of memory"), "{message}");
}
