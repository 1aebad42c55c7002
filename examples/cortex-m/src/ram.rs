//! The heap, and how much of it and of the stack was ever in use.
#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicUsize, Ordering};

use embedded_alloc::LlffHeap;

/// The stack has what this and the statics leave of the RAM.
pub const HEAP_BYTES: usize = 50 << 10;

struct Metered {
    heap: LlffHeap,
    peak: AtomicUsize,
}

#[global_allocator]
static ALLOCATOR: Metered = Metered { heap: LlffHeap::empty(), peak: AtomicUsize::new(0) };

// SAFETY: each call goes unchanged to a sound allocator.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the heap asks for.
        let block = unsafe { self.heap.alloc(layout) };
        self.peak.fetch_max(self.heap.used(), Ordering::Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { self.heap.dealloc(block, layout) }
    }
}

/// Panics if it is called twice.
pub fn init() {
    let bytes = cortex_m::singleton!(: [core::mem::MaybeUninit<u8>; HEAP_BYTES] = [const { core::mem::MaybeUninit::uninit() }; _]);
    // SAFETY: `singleton!` lends these bytes once and for good.
    unsafe { ALLOCATOR.heap.init(bytes.expect("the heap is set up once").as_mut_ptr() as usize, HEAP_BYTES) }
}

pub fn heap_peak() -> usize {
    ALLOCATOR.peak.load(Ordering::Relaxed)
}

/// The bytes of stack that were ever used, and those that there are. The start-up code has painted them all.
pub fn stack_peak() -> (usize, usize) {
    unsafe extern "C" {
        static _stack_start: u32;
    }
    let (bottom, top) = (cortex_m_rt::heap_start().cast_const(), &raw const _stack_start);
    let size = top.addr() - bottom.addr();
    // SAFETY: the words lie in RAM between the statics and the stack's top.
    let is_painted =
        |word: &usize| unsafe { bottom.add(*word).read_volatile() } == cortex_m_rt::STACK_PAINT_VALUE;
    (size - 4 * (0..size / 4).take_while(is_painted).count(), size)
}
