//! An open GPU.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use burn::backend::wgpu::graphics::AutoGraphicsApi;
use burn::backend::wgpu::{RuntimeOptions, WgpuSetup, try_init_setup};

use super::adapters::{Adapter, choose};
use super::op::Op;
use super::region::{Exchange, Region};
use super::worker;
use crate::{Error, Result};

/// The shader counts the bytes of its memory in 32 bits.
const MOST_BYTES: u64 = (1 << 32) - (1 << 20);

pub struct Gpu {
    pub adapter: Adapter,
    /// How long the shader took to compile.
    pub compile_time: Duration,
    setup: WgpuSetup,
    pub(super) exchange: Arc<Exchange>,
    /// The images that were last trained on, with their hash.
    pub(super) images: Mutex<Option<(u128, Arc<Region>)>>,
}

impl Gpu {
    /// Opens `gpu:<number>`, once for the whole process.
    pub fn open(number: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<(usize, &Gpu)>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().expect("no earlier panic");
        if let Some((_, gpu)) = open.iter().find(|(own, _)| *own == number) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::start(choose(number)?)?));
        open.push((number, gpu));
        Ok(gpu)
    }

    fn start(adapter: Adapter) -> Result<Self> {
        let options = RuntimeOptions::with_tasks_max(Some(worker::LAUNCHES_A_SUBMISSION));
        let setup = options.and_then(|options| try_init_setup::<AutoGraphicsApi>(&adapter.device, options));
        let setup =
            setup.map_err(|cause| Error::Device(format!("{} cannot be opened: {cause}", adapter.name)))?;
        let client = burn::cubecl::Device::from(adapter.device.clone()).client();
        let exchange =
            Arc::new(Exchange::new(client.properties().memory.max_page_size.min(MOST_BYTES) as usize / 4));
        // Without a handler wgpu panics.
        let failed = exchange.clone();
        setup.device.on_uncaptured_error(Arc::new(move |error| failed.fail(&error)));
        worker::spawn(client, exchange.clone());

        let region = Region::new(&exchange, 1)?;
        region.read(0..1)?.wait()?;
        let started = Instant::now();
        region.run(vec![vec![Op { groups: 1, ..Op::default() }.into()]])?;
        region.read(0..1)?.wait()?;
        Ok(Self { adapter, compile_time: started.elapsed(), setup, exchange, images: Mutex::new(None) })
    }

    /// The most memory that can be used: one storage buffer of the adapter.
    pub fn bytes(&self) -> u64 {
        4 * self.exchange.capacity as u64
    }

    /// How often this process has compiled a shader of its own.
    pub fn shaders_compiled() -> usize {
        worker::shaders_compiled()
    }

    /// The same device, for Burn's plain operations.
    pub fn burn_device(&self) -> burn::tensor::Device {
        burn::tensor::Device::new(self.adapter.device.clone())
    }

    /// Gives the device up, as a driver does that resets. All work on it then fails.
    pub fn destroy(&self) {
        self.setup.device.destroy();
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({}{}) f32",
            self.adapter.name,
            self.adapter.api,
            if self.adapter.software { ", software" } else { "" }
        )
    }
}
