//! An allocator for a process that lives for microseconds.
//!
//! The first mebibyte is handed out in order from a static arena, at no system call. After that
//! the C library's allocator takes over, so that `doctor` reuses what it frees.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use nix::libc;

use crate::error::Status;

const SIZE: usize = 1 << 20;

#[repr(align(4096))]
struct Arena(UnsafeCell<[u8; SIZE]>);

// SAFETY: USED hands each byte to one owner at a time.
unsafe impl Sync for Arena {}

static ARENA: Arena = Arena(UnsafeCell::new([0; SIZE]));
static USED: AtomicUsize = AtomicUsize::new(0);

pub struct Allocator;

fn arena() -> *mut u8 {
    ARENA.0.get().cast()
}

fn offset_in_arena(block: *mut u8) -> Option<usize> {
    Some(block.addr().wrapping_sub(arena().addr())).filter(|&offset| offset < SIZE)
}

/// Moves the end of the newest block, and fails if a newer one has been handed out.
fn move_end(from: usize, to: usize) -> bool {
    to <= SIZE && USED.compare_exchange(from, to, AcqRel, Acquire).is_ok()
}

/// Rust would abort. A caller is better served by a message and hpcshim's own status.
fn or_exit(block: *mut u8) -> *mut u8 {
    const MESSAGE: &[u8] = b"hpcshim: out of memory. Fix: raise the limit (ulimit -v, ulimit -d)\n";
    if block.is_null() {
        // SAFETY: MESSAGE is readable for its length, and neither call allocates or unwinds.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(Status::Refused as i32)
        }
    }
    block
}

// SAFETY: a block in the arena is aligned, lies inside it, and overlaps no live block, because USED
// only moves back over the block that its owner gives up. Every other block is System's.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let used = USED.load(Acquire);
        let start = (used + layout.align() - 1) & !(layout.align() - 1);
        if layout.align() <= align_of::<Arena>() && move_end(used, start + layout.size()) {
            return arena().wrapping_add(start);
        }
        // SAFETY: the caller's promise about `layout` is the one that System needs.
        or_exit(unsafe { System.alloc(layout) })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match offset_in_arena(block) {
            Some(start) => _ = move_end(start + layout.size(), start),
            // SAFETY: a block outside the arena came from System, with this layout.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(start) = offset_in_arena(block) else {
            // SAFETY: a block outside the arena came from System, with this layout.
            return or_exit(unsafe { System.realloc(block, layout, size) });
        };
        if move_end(start + layout.size(), start + size) || size <= layout.size() {
            return block;
        }
        // SAFETY: the caller promises a valid size for this alignment. The new block is larger
        // than the old one, which is still live and so cannot overlap it.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            ptr::copy_nonoverlapping(block, moved, layout.size());
            moved
        }
    }
}
