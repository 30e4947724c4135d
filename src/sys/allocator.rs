//! The global allocator, designed for a process that lives for microseconds.
//!
//! The main thread's first mebibyte comes from a static arena, which needs no system call and no
//! lock. After that, dlmalloc takes over and reuses freed memory. musl's own allocator is avoided
//! because it would map and unmap pages for each log line that `replay` reads.
//!
//! One lock guards dlmalloc. Each of `replay`'s threads therefore keeps the small blocks that it
//! has freed in a cache of its own, and reuses them without the lock.

mod cache;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use dlmalloc::Dlmalloc;
use nix::libc;

use cache::{FreeList, in_heap};

const SIZE: usize = 1 << 20;
/// The usual size of a page. Where pages are larger, `prefault` mostly fails, which only costs
/// time.
const PAGE: usize = 4096;
/// The size from which a block that does not fit in the arena comes from the C library instead of
/// dlmalloc. The C library can grow such a block without copying it.
const LARGE: usize = 256 << 10;
/// The exit status for hpcshim's own errors, which is also used when memory runs out.
const REFUSED: i32 = 125;

/// The static memory from which one thread allocates without a lock. `repr(C)` keeps the fields in
/// this order, so that the bookkeeping and the first blocks share a page.
#[repr(C)]
struct Arena {
    has_owner: AtomicBool,
    free_space: UnsafeCell<FreeSpace>,
    bytes: Aligned,
}

/// The allocator for blocks that do not come from the arena. dlmalloc is set up on first use.
struct Heap {
    is_locked: AtomicBool,
    dlmalloc: UnsafeCell<Option<Dlmalloc>>,
}

#[repr(align(16))]
struct Aligned(UnsafeCell<[u8; SIZE]>);

/// Tracks which bytes of the arena are free.
#[derive(Default)]
struct FreeSpace {
    /// The offset from which all remaining bytes are free.
    used: usize,
    /// The largest freed range below `used`. Touching a new page costs a page fault, so the memory
    /// that the TOML parser frees is worth reusing.
    hole: Range<usize>,
}

// SAFETY: only the one thread that owns the arena accesses `free_space`, which gives each byte to
// one block at a time.
unsafe impl Sync for Arena {}
// SAFETY: `dlmalloc` is only accessed through `locked`.
unsafe impl Sync for Heap {}

static ARENA: Arena = Arena {
    has_owner: AtomicBool::new(false),
    free_space: UnsafeCell::new(FreeSpace { used: 0, hole: 0..0 }),
    bytes: Aligned(UnsafeCell::new([0; SIZE])),
};
static HEAP: Heap = Heap { is_locked: AtomicBool::new(false), dlmalloc: UnsafeCell::new(None) };

thread_local! {
    /// Whether this thread allocates from the arena. It is true for at most one thread.
    static OWNS_ARENA: Cell<bool> = const { Cell::new(false) };
}

impl Heap {
    /// Runs `work` with exclusive access to dlmalloc. Most allocations of `replay`'s threads come
    /// from their own caches, so contention is rare and a spin lock is enough.
    fn locked<T>(&self, work: impl FnOnce(&mut Dlmalloc) -> T) -> T {
        while self.is_locked.swap(true, Acquire) {
            std::thread::yield_now();
        }
        // SAFETY: this thread holds the lock, and no `work` closure calls the global allocator.
        let result = work(unsafe { &mut *self.dlmalloc.get() }.get_or_insert_with(Dlmalloc::new));
        self.is_locked.store(false, Release);
        result
    }
}

impl Arena {
    /// Runs `work` on the arena's free space, or returns `None` if this thread is not the owner.
    fn if_owned<T>(&self, work: impl FnOnce(&mut FreeSpace) -> T) -> Option<T> {
        // SAFETY: only the owning thread runs `work`, which never calls the global allocator.
        OWNS_ARENA.get().then(|| work(unsafe { &mut *self.free_space.get() }))
    }

    fn start(&self) -> *mut u8 {
        self.bytes.0.get().cast()
    }

    /// Returns the offset of `block` in the arena, or `None` if another allocator owns the block.
    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.start().addr())).filter(|&offset| offset < SIZE)
    }
}

impl FreeSpace {
    /// Reserves a block, preferably in the hole, and returns its offset. Returns `None` if the
    /// block does not fit or needs a larger alignment than the arena has.
    fn reserve(&mut self, layout: Layout) -> Option<usize> {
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

    /// Frees a block. Only one hole is tracked, so a block that adjoins no free range either
    /// replaces a smaller hole or is never reused.
    fn release(&mut self, block: Range<usize>) {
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

    /// Tries to resize a block in place, and returns whether that succeeded. Any block can shrink,
    /// but only the block that ends at `used` can grow.
    fn resize(&mut self, block: &Range<usize>, size: usize) -> bool {
        let is_end_moved = block.end == self.used && block.start + size <= SIZE;
        if is_end_moved {
            self.used = block.start + size;
        }
        is_end_moved || size <= block.len()
    }
}

/// Returns `block`, or exits if the allocation failed. Rust would abort, but a message and
/// hpcshim's own exit status are more useful to the caller.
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

/// The allocator that `entry_point!` installs as the global one.
pub struct Allocator;

impl Allocator {
    /// Gives the arena to this thread, unless a thread has claimed it before.
    pub fn claim_arena() {
        if !ARENA.has_owner.swap(true, Acquire) {
            OWNS_ARENA.set(true);
        }
    }

    /// Asks the kernel to map the next `bytes` of the arena in one system call, which is cheaper
    /// than a page fault for each page. Linux before 5.14 rejects the request, and then each page
    /// is faulted in on first use as usual.
    pub fn prefault(bytes: usize) {
        ARENA.if_owned(|free_space| {
            let next = ARENA.start().wrapping_add(free_space.used);
            let page = next.map_addr(|address| address & !(PAGE - 1));
            let length = bytes.min(SIZE - free_space.used);
            // SAFETY: this advice changes no byte, and fails cleanly on a range that is not valid.
            unsafe { libc::madvise(page.cast(), length, libc::MADV_POPULATE_WRITE) }
        });
    }

    /// Runs `work`, during which this thread reuses its own small blocks without taking the lock.
    /// The thread does not use the arena meanwhile, because the arena's blocks have no size classes
    /// and so cannot be cached.
    pub fn with_thread_cache<T>(work: impl FnOnce() -> T) -> T {
        let owned_arena = OWNS_ARENA.replace(false);
        // SAFETY: the cache gives back only blocks that were freed into it. Each comes with the
        // layout of its size class, under which dlmalloc knows the block.
        let result = cache::with(work, |block, layout| unsafe { free_uncached(block, layout) });
        OWNS_ARENA.set(owned_arena);
        result
    }
}

#[inline(never)]
fn allocate_in_heap(layout: Layout) -> *mut u8 {
    let (size, align) = in_heap(layout);
    // SAFETY: both allocators get a valid layout, and the global allocator's is never empty.
    let uncached = || unsafe {
        match size {
            LARGE.. => System.alloc(layout),
            _ => HEAP.locked(|dlmalloc| dlmalloc.malloc(size, align)),
        }
    };
    FreeList::of(layout).and_then(FreeList::pop).unwrap_or_else(|| or_exit(uncached()))
}

/// # Safety
/// The block must come from `allocate_in_heap` with this layout, and be no longer in use.
#[inline(never)]
unsafe fn free_in_heap(block: *mut u8, layout: Layout) {
    // SAFETY: a block that is small enough for a free list is dlmalloc's.
    unsafe {
        match FreeList::of(layout).filter(|list| list.has_room()) {
            Some(list) => list.push(block),
            None => free_uncached(block, layout),
        }
    }
}

/// Returns a block to dlmalloc or the C library, and not to this thread's cache.
///
/// # Safety
/// As for `free_in_heap`, except that `layout` may also be that of the block's size class.
unsafe fn free_uncached(block: *mut u8, layout: Layout) {
    let (size, align) = in_heap(layout);
    // SAFETY: the size tells which allocator the block came from.
    unsafe {
        match size {
            LARGE.. => System.dealloc(block, layout),
            _ => HEAP.locked(|dlmalloc| dlmalloc.free(block, size, align)),
        }
    }
}

// SAFETY: a block from the arena is aligned, lies inside the arena, and overlaps no live block,
// because the free ranges only grow by blocks that their owners have freed. Every other block is
// managed by dlmalloc or the C library, and is in at most one thread's cache after it is freed.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match ARENA.if_owned(|free_space| free_space.reserve(layout)).flatten() {
            Some(offset) => ARENA.start().wrapping_add(offset),
            None => allocate_in_heap(layout),
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match ARENA.offset_of(block) {
            // A block of the arena is never reused if it is freed while `OWNS_ARENA` is false, as
            // in another thread or inside `with_thread_cache`.
            Some(start) => _ = ARENA.if_owned(|it| it.release(start..start + layout.size())),
            // SAFETY: the caller gives the block up, and it is not the arena's.
            None => unsafe { free_in_heap(block, layout) },
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match ARENA.offset_of(block).map(|start| start..start + layout.size()) {
            Some(old) if ARENA.if_owned(|it| it.resize(&old, size)) == Some(true) => block,
            None if layout.size().min(size) >= LARGE => {
                // SAFETY: the block came from System with this layout, and its new size is also at
                // least LARGE.
                or_exit(unsafe { System.realloc(block, layout, size) })
            }
            // SAFETY: the caller guarantees that the size is valid for this alignment. The old
            // block is still live during the copy, so it cannot overlap the new one.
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
        let (mut free_space, mut reused) = (FreeSpace::default(), 0);
        for _ in 0..5000 {
            let layout =
                Layout::from_size_align(random.usize(1..300), 1 << random.u8(..5)).unwrap();
            let (used, start) = (free_space.used, free_space.reserve(layout).unwrap());
            assert_eq!(start % layout.align(), 0);
            assert!(
                live.iter().all(|other| other.end <= start || start + layout.size() <= other.start)
            );
            reused += usize::from(start < used);
            live.push(start..start + layout.size());
            while live.len() > random.usize(..50) {
                free_space.release(live.swap_remove(random.usize(..live.len())));
            }
        }
        assert!(reused > 1000);
        assert_eq!(free_space.reserve(Layout::new::<[u8; SIZE + 1]>()), None);
    }

    #[test]
    fn blocks_keep_their_bytes_when_they_pass_between_threads_with_caches() {
        let passed = std::sync::Mutex::new(Vec::<(usize, Layout, u8)>::new());
        let churn = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..5000 {
                let size = random.usize(1..cache::MAX_CACHED + 100) >> random.u8(..6) | 1;
                let layout = Layout::from_size_align(size, 1 << random.u8(..7)).unwrap();
                let (mut live, byte) = (passed.lock().unwrap(), random.u8(..));
                // SAFETY: each block is used within its size, and is freed once, with its layout.
                unsafe {
                    let block = Allocator.alloc(layout);
                    assert_eq!(block.addr() % layout.align(), 0);
                    block.write_bytes(byte, size);
                    live.push((block.expose_provenance(), layout, byte));
                    while live.len() > random.usize(..200) {
                        let index = random.usize(..live.len());
                        let (address, layout, byte) = live.swap_remove(index);
                        let block = ptr::with_exposed_provenance_mut::<u8>(address);
                        let bytes = std::slice::from_raw_parts(block, layout.size());
                        assert!(bytes.iter().all(|&it| it == byte));
                        Allocator.dealloc(block, layout);
                    }
                }
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| Allocator::with_thread_cache(|| churn(1)));
            scope.spawn(|| Allocator::with_thread_cache(|| churn(2)));
            Allocator::claim_arena();
            churn(3);
        });
    }
}
