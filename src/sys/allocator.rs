//! An allocator for a process that lives for microseconds.
//!
//! The first mebibyte comes from a static arena, at no system call. After that the C library's
//! allocator takes over, so that `doctor` reuses what it frees.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use nix::libc;

const SIZE: usize = 1 << 20;
/// The exit status of all of hpcshim's own errors.
const REFUSED: i32 = 125;

/// In this order, the bookkeeping and the first blocks share a page.
#[repr(C, align(16))]
struct Arena {
    /// All from here on is free.
    used: AtomicUsize,
    /// The largest stretch that was freed, as start and end. Each new page is a fault, so what
    /// the TOML parser leaves behind is used again.
    hole: AtomicU64,
    bytes: UnsafeCell<[u8; SIZE]>,
}

// SAFETY: `used` and `hole` hand each byte to one owner at a time.
unsafe impl Sync for Arena {}

static ARENA: Arena =
    Arena { used: AtomicUsize::new(0), hole: AtomicU64::new(0), bytes: UnsafeCell::new([0; SIZE]) };

impl Arena {
    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        let offset = block.addr().wrapping_sub(self.bytes.get().addr());
        if offset < SIZE { Some(offset) } else { None }
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let place = |from: usize| {
            let start = (from + layout.align() - 1) & !(layout.align() - 1);
            start..start + layout.size()
        };
        if layout.align() > align_of::<Self>() {
            return None;
        }
        let rest_of = |hole: Range<usize>| {
            let end = place(hole.start).end;
            if end <= hole.end { Some(end..hole.end) } else { None }
        };
        let from = match self.change_hole(rest_of) {
            Some(hole) => hole.start,
            None => {
                let used = self.used.load(Acquire);
                if !self.move_end(used, place(used).end) {
                    return None;
                }
                used
            }
        };
        Some(self.bytes.get().cast::<u8>().wrapping_add(place(from).start))
    }

    fn give_back(&self, block: Range<usize>) {
        if self.move_end(block.end, block.start) {
            return;
        }
        self.change_hole(|hole| {
            if block.end == hole.start {
                Some(block.start..hole.end)
            } else if hole.end == block.start {
                Some(hole.start..block.end)
            } else if block.len() > hole.len() {
                Some(block.clone())
            } else {
                None
            }
        });
    }

    /// Moves the end of the newest block, and fails if a newer one has been handed out.
    fn move_end(&self, from: usize, to: usize) -> bool {
        to <= SIZE && self.used.compare_exchange(from, to, AcqRel, Acquire).is_ok()
    }

    /// Returns the hole as it was, if `change` gave another.
    fn change_hole(
        &self,
        change: impl Fn(Range<usize>) -> Option<Range<usize>>,
    ) -> Option<Range<usize>> {
        let unpack = |bits: u64| (bits >> 32) as usize..bits as u32 as usize;
        let pack = |hole: Range<usize>| (hole.start as u64) << 32 | hole.end as u64;
        self.hole
            .fetch_update(AcqRel, Acquire, |bits| change(unpack(bits)).map(pack))
            .ok()
            .map(unpack)
    }
}

/// Rust would abort. A caller is better served by a message and hpcshim's own status.
fn or_exit(block: *mut u8) -> *mut u8 {
    const MESSAGE: &[u8] = b"hpcshim: out of memory. Fix: raise the limit (ulimit -v, ulimit -d)\n";
    if block.is_null() {
        // SAFETY: MESSAGE is readable for its length, and neither call allocates or unwinds.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(REFUSED)
        }
    }
    block
}

pub struct Allocator;

// SAFETY: a block in the arena is aligned, lies inside it, and overlaps no live block, because the
// free stretches only grow by a block that its owner gives up. Every other block is System's.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise about `layout` is the one that System needs.
        ARENA.take(layout).unwrap_or_else(|| or_exit(unsafe { System.alloc(layout) }))
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match ARENA.offset_of(block) {
            Some(start) => ARENA.give_back(start..start + layout.size()),
            // SAFETY: a block outside the arena came from System, with this layout.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(start) = ARENA.offset_of(block) else {
            // SAFETY: a block outside the arena came from System, with this layout.
            return or_exit(unsafe { System.realloc(block, layout, size) });
        };
        if ARENA.move_end(start + layout.size(), start + size) || size <= layout.size() {
            return block;
        }
        // SAFETY: the caller promises a valid size for this alignment. The new block is larger
        // than the old one, which is still live and so cannot overlap it.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            ptr::copy_nonoverlapping(block, moved, layout.size());
            self.dealloc(block, layout);
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_are_aligned_and_never_overlap() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut live: Vec<Range<usize>> = Vec::new();
        let mut reused = 0;
        for _ in 0..5000 {
            let layout =
                Layout::from_size_align(random.usize(1..300), 1 << random.u8(..5)).unwrap();
            let (used, block) = (ARENA.used.load(Acquire), ARENA.take(layout).unwrap());
            let start = ARENA.offset_of(block).unwrap();
            assert_eq!(block.addr() % layout.align(), 0);
            assert!(
                live.iter().all(|other| other.end <= start || start + layout.size() <= other.start)
            );
            reused += usize::from(start < used);
            live.push(start..start + layout.size());
            while live.len() > random.usize(..50) {
                ARENA.give_back(live.swap_remove(random.usize(..live.len())));
            }
        }
        assert!(reused > 1000);
        assert_eq!(ARENA.take(Layout::new::<[u8; SIZE + 1]>()), None);
    }
}
