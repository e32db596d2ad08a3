use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::sync::Once;

use mimalloc::MiMalloc;

// A build makes many small, short-lived values on every core, which the system allocator handles slowly.
#[global_allocator]
static ALLOCATOR: NamesItsLimit = NamesItsLimit;

/// Ends the run with an error where the system grants no more memory. Rust would abort, and has no stable hook for it.
struct NamesItsLimit;

// SAFETY: each method hands its arguments to mimalloc and gives back its answer unchanged, and none unwinds.
#[expect(unsafe_code)]
unsafe impl GlobalAlloc for NamesItsLimit {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline(always)]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { out_of_memory() } else { block }
}

/// Takes no memory itself. Files are left as after a kill: each is whole.
#[cold]
fn out_of_memory() -> ! {
    static TOLD: Once = Once::new();
    TOLD.call_once(|| {
        let _ = io::stderr().write_all(
            b"error[limit]: this run is past the memory limit that the system sets for it\n  \
              help: name fewer files at once, or raise that limit\n",
        );
    });
    process::exit(1)
}

fn main() -> ExitCode {
    recipec::run()
}
