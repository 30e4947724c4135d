//! An allocator for a process that lives for microseconds.
//!
//! The first mebibyte comes from a static arena, at no system call. After that dlmalloc takes
//! over, and reuses what is freed. musl's own allocator would map and unmap pages for each line
//! that `replay` reads.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use dlmalloc::Dlmalloc;
use nix::libc;

const SIZE: usize = 1 << 20;
/// Outside the arena, such a block comes from the C library, which can grow it without a copy.
const LARGE: usize = 256 << 10;
/// The exit status of all of hpcshim's own errors.
const REFUSED: i32 = 125;

/// In this order, the bookkeeping and the first blocks share a page.
#[repr(C)]
struct Arena {
    is_locked: AtomicBool,
    books: UnsafeCell<Books>,
    bytes: Aligned,
    heap: UnsafeCell<Option<Dlmalloc>>,
}

#[repr(align(16))]
struct Aligned(UnsafeCell<[u8; SIZE]>);

/// Which of the arena's bytes are free.
#[derive(Default)]
struct Books {
    /// All from here on.
    used: usize,
    /// The largest stretch that was freed. Each new page is a fault, so what the TOML parser leaves
    /// behind is used again.
    hole: Range<usize>,
}

// SAFETY: `books` and `heap` are only reached through `locked`, and they hand each byte to one
// owner at a time.
unsafe impl Sync for Arena {}

static ARENA: Arena = Arena {
    is_locked: AtomicBool::new(false),
    books: UnsafeCell::new(Books { used: 0, hole: 0..0 }),
    bytes: Aligned(UnsafeCell::new([0; SIZE])),
    heap: UnsafeCell::new(None),
};

impl Arena {
    /// Only the unit tests have threads, so the cheapest lock will do.
    fn locked<T>(&self, work: impl FnOnce(&mut Books, &mut Option<Dlmalloc>) -> T) -> T {
        while self.is_locked.swap(true, Acquire) {
            std::thread::yield_now();
        }
        // SAFETY: this thread holds the lock, and no `work` allocates.
        let result = unsafe { work(&mut *self.books.get(), &mut *self.heap.get()) };
        self.is_locked.store(false, Release);
        result
    }

    fn start(&self) -> *mut u8 {
        self.bytes.0.get().cast()
    }

    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.start().addr())).filter(|&offset| offset < SIZE)
    }
}

impl Books {
    /// Returns the block's offset.
    fn take(&mut self, layout: Layout) -> Option<usize> {
        let take_from = |free: &mut usize, end: usize| {
            let start = (*free + layout.align() - 1) & !(layout.align() - 1);
            let fits = start + layout.size() <= end && layout.align() <= align_of::<Aligned>();
            fits.then(|| {
                *free = start + layout.size();
                start
            })
        };
        take_from(&mut self.hole.start, self.hole.end).or_else(|| take_from(&mut self.used, SIZE))
    }

    fn give_back(&mut self, block: Range<usize>) {
        if block.end == self.used {
            self.used = block.start;
        } else if block.end == self.hole.start {
            self.hole.start = block.start;
        } else if block.start == self.hole.end {
            self.hole.end = block.end;
        } else if block.len() > self.hole.len() {
            self.hole = block;
        }
    }

    /// Whether the block can have that size where it is. Only the newest can grow.
    fn resize(&mut self, block: &Range<usize>, size: usize) -> bool {
        let is_moved = block.end == self.used && block.start + size <= SIZE;
        if is_moved {
            self.used = block.start + size;
        }
        is_moved || size <= block.len()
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

fn in_use(heap: &mut Option<Dlmalloc>) -> &mut Dlmalloc {
    heap.get_or_insert_with(Dlmalloc::new)
}

pub struct Allocator;

// SAFETY: a block in the arena is aligned, lies inside it, and overlaps no live block, because the
// free stretches only grow by a block that its owner gives up. Every other block is another
// allocator's.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise about `layout` is the one that both allocators need.
        or_exit(ARENA.locked(|books, heap| unsafe {
            match books.take(layout) {
                Some(offset) => ARENA.start().wrapping_add(offset),
                None if layout.size() >= LARGE => System.alloc(layout),
                None => in_use(heap).malloc(layout.size(), layout.align()),
            }
        }))
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: outside the arena a block's size tells which allocator it came from.
        ARENA.locked(|books, heap| unsafe {
            match ARENA.offset_of(block) {
                Some(start) => books.give_back(start..start + layout.size()),
                None if layout.size() >= LARGE => System.dealloc(block, layout),
                None => in_use(heap).free(block, layout.size(), layout.align()),
            }
        })
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match ARENA.offset_of(block).map(|start| start..start + layout.size()) {
            Some(old) if ARENA.locked(|books, _| books.resize(&old, size)) => block,
            None if layout.size().min(size) >= LARGE => {
                // SAFETY: the block came from System, with this layout, and it stays large.
                or_exit(unsafe { System.realloc(block, layout, size) })
            }
            // SAFETY: the caller promises a valid size for this alignment. The old block is still
            // live, and so cannot overlap the new one.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
                moved
            },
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
        let (mut books, mut reused) = (Books::default(), 0);
        for _ in 0..5000 {
            let layout =
                Layout::from_size_align(random.usize(1..300), 1 << random.u8(..5)).unwrap();
            let (used, start) = (books.used, books.take(layout).unwrap());
            assert_eq!(start % layout.align(), 0);
            assert!(
                live.iter().all(|other| other.end <= start || start + layout.size() <= other.start)
            );
            reused += usize::from(start < used);
            live.push(start..start + layout.size());
            while live.len() > random.usize(..50) {
                books.give_back(live.swap_remove(random.usize(..live.len())));
            }
        }
        assert!(reused > 1000);
        assert_eq!(books.take(Layout::new::<[u8; SIZE + 1]>()), None);
    }
}
