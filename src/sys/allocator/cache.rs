//! One thread's cache of the small blocks that it has freed.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr;

/// dlmalloc's blocks up to `MAX_CACHED` have a multiple of this size, and this alignment, so that
/// any block of a size class can stand in for any other.
const STEP: usize = 16;
pub const MAX_CACHED: usize = 4 << 10;
/// The most blocks of one size class in a thread's cache. Without a limit, a thread that frees what
/// another has allocated would hoard memory.
const MAX_IN_CLASS: usize = 256;

/// Returns the index of a block's size class, or `None` if such blocks are not cached.
fn class_of(layout: Layout) -> Option<usize> {
    (layout.size() <= MAX_CACHED && layout.align() <= STEP).then(|| layout.size().div_ceil(STEP))
}

/// Returns the size and the alignment under which dlmalloc knows a block.
pub fn in_heap(layout: Layout) -> (usize, usize) {
    class_of(layout).map_or((layout.size(), layout.align()), |class| (class * STEP, STEP))
}

/// The free blocks of one size class. Each begins with the address of the next.
pub struct FreeList {
    first: Cell<*mut u8>,
    length: Cell<usize>,
}

type ThreadCache = [FreeList; MAX_CACHED / STEP + 1];

thread_local! {
    /// This thread's cache, or null outside `with`. It is only a pointer, because the C library
    /// would have to map memory for a larger thread-local variable whenever the program starts.
    static CACHE: Cell<*const ThreadCache> = const { Cell::new(ptr::null()) };
}

impl FreeList {
    /// Returns this thread's list for such blocks. It must not be kept beyond one allocator call.
    pub fn of<'c>(layout: Layout) -> Option<&'c Self> {
        // SAFETY: `with` resets the pointer before the cache ceases to exist.
        Some(&unsafe { CACHE.get().as_ref() }?[class_of(layout)?])
    }

    pub fn has_room(&self) -> bool {
        self.length.get() < MAX_IN_CLASS
    }

    pub fn pop(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: `push` has written an address to the start of the block, which the list owns.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.length.set(self.length.get() - 1);
        Some(block)
    }

    /// # Safety
    /// The block must be dlmalloc's, of this list's size class, and no longer in use.
    pub unsafe fn push(&self, block: *mut u8) {
        // SAFETY: such a block has the size and the alignment of an address at least.
        unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
        self.length.set(self.length.get() + 1);
    }
}

/// A guard that uninstalls and empties this thread's cache on drop, even if the thread panics.
struct CacheInUse<'c> {
    cache: &'c ThreadCache,
    release: fn(*mut u8, Layout),
}

impl Drop for CacheInUse<'_> {
    fn drop(&mut self) {
        CACHE.set(ptr::null());
        for (class, list) in self.cache.iter().enumerate() {
            let layout = Layout::from_size_align(class * STEP, STEP).expect("the size is small");
            std::iter::from_fn(|| list.pop()).for_each(|block| (self.release)(block, layout));
        }
    }
}

/// Runs `work` with a cache, and then passes each block left in the cache to `release`.
pub fn with<T>(work: impl FnOnce() -> T, release: fn(*mut u8, Layout)) -> T {
    let empty = |_| FreeList { first: Cell::new(ptr::null_mut()), length: Cell::new(0) };
    let in_use = CacheInUse { cache: &std::array::from_fn(empty), release };
    CACHE.set(in_use.cache);
    work()
}
