/* mimalloc's settings. Built into each program that links it, and into no library. */
#include <mimalloc.h>

/* Every batch frees and takes tens of megabytes. By default they go back to the kernel within
 * milliseconds, and faulting them in again costs a fifth of an order's time. A second spans several
 * batches; a longer wait only raises the peak. */
enum {
    RETURN_DELAY_MS = 1000
};

__attribute__((constructor)) static void configure_allocator(void) {
#if MI_MALLOC_VERSION < 210
    mi_option_set(mi_option_decommit_delay, RETURN_DELAY_MS);
    mi_option_set(mi_option_segment_decommit_delay, RETURN_DELAY_MS);
#else
    mi_option_set(mi_option_purge_delay, RETURN_DELAY_MS);
#endif
}
