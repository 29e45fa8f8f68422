//! HIP's many ways to describe a launch, and the configuration that `<<<>>>` leaves for the kernel's stub.

use std::cell::Cell;
use std::ptr;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Arguments, Entry, Extras, Grid, Handle, Runtime, Shape};

use super::argument::{In, Pointer, require};
use super::layout::{Dim3, LaunchAttribute};

pub const COOPERATIVE_ATTRIBUTE: i32 = 2;
const ANY_ORDER: u32 = 1;
/// Launches nest only where an argument of one makes another.
const MOST_NESTED: usize = 16;

#[derive(Clone, Copy)]
pub struct Call {
    pub entry: Entry,
    pub shape: Shape,
    pub arguments: Arguments,
    extras: Extras,
}

impl Call {
    pub fn new(
        entry: Entry,
        grid: Dim3,
        block: Dim3,
        shared_bytes: impl Into<u64>,
        pointers: Pointer,
    ) -> Self {
        let shape = Shape {
            grid: Grid::Blocks(grid.0),
            block: block.0,
            dynamic_shared_bytes: shared_bytes.into(),
            cooperative: false,
        };
        Self {
            entry,
            shape,
            arguments: Arguments { pointers: pointers as *const _, extra: ptr::null() },
            extras: Extras::default(),
        }
    }

    pub fn with_extra(mut self, extra: Pointer) -> Self {
        self.arguments.extra = extra as *const _;
        self
    }

    pub fn cooperative(mut self, cooperative: bool) -> Self {
        self.shape.cooperative = cooperative;
        self
    }

    pub fn in_work_items(mut self) -> Self {
        let (Grid::Blocks(grid) | Grid::WorkItems(grid)) = self.shape.grid;
        self.shape.grid = Grid::WorkItems(grid);
        self
    }

    pub fn extended(self, start_event: Handle, stop_event: Handle, flags: u32) -> Self {
        Self { extras: Extras { start_event, stop_event, any_order: flags & ANY_ORDER != 0 }, ..self }
    }

    /// The attributes other than the cooperative one are hints.
    pub fn with_attributes(self, attributes: Pointer, count: u32) -> Result<Self> {
        // SAFETY: the address is a launch configuration's array of attributes.
        let attributes = unsafe { In::<LaunchAttribute>::nested(attributes) }.array(count.into())?;
        Ok(self.cooperative(
            attributes
                .iter()
                .any(|attribute| attribute.id == COOPERATIVE_ATTRIBUTE && attribute.value[0] as i32 != 0),
        ))
    }

    pub fn run(self, runtime: &Runtime, stream: Handle) -> Result<()> {
        // SAFETY: every call is made from a C caller's arguments, who vouches for them.
        unsafe { runtime.launch(self.entry, self.shape, self.arguments, stream, self.extras) }
    }
}

#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u64,
    pub stream: Handle,
}

// Fixed arrays: a thread-local with a destructor would keep the library mapped.
thread_local! {
    static PUSHED: [Cell<Option<Configuration>>; MOST_NESTED] = const { [const { Cell::new(None) }; MOST_NESTED] };
}

impl Configuration {
    pub fn push(self) -> Result<()> {
        let pushed = PUSHED
            .with(|stack| stack.iter().find(|slot| slot.get().is_none()).map(|slot| slot.set(Some(self))));
        require(pushed.is_some(), "launch configurations nest more than 16 deep")
    }

    pub fn pop() -> Result<Self> {
        let top = PUSHED
            .with(|stack| stack.iter().take_while(|slot| slot.get().is_some()).last().and_then(Cell::take));
        top.ok_or_else(|| Status::MissingConfiguration.because("no launch has been configured"))
    }
}
