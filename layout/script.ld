/* A page fault maps 64 KiB and costs as much as thousands of instructions, so what a wrapped call
   touches lies together. build.rs puts the functions and constants of each list in place of its name.
   benches/layout writes the lists. A stale name only costs speed. */
SECTIONS {
  .text.hot : {
    /* The .lo files are musl's. */
    *crt*.o(.text*) *.lo(.text .text.*libc_start_main* .text.*init_tls* .text.execve .rodata.*str1.1)
    every-call.txt
    *(.rodata.cst*)
    /* Calls with includes, list edits, a log, forwarding or rules. */
    many-calls.txt
  }
} INSERT AFTER .init;

/* The allocator's arena begins in the page that the kernel has had to write to already. */
SECTIONS {
  .bss.hot : {
    *crt*.o(.bss*) EXCLUDE_FILE(*malloc.lo *pthread_key_create.lo) *.lo(.bss*)
    *(.bss.*MAX_LEVEL* .bss.*ARENA*)
  }
} INSERT BEFORE .bss;
