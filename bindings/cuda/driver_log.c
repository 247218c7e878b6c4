/* The driver's log has only its latest 100 lines. So a failed call copies those that are new to its
 * thread, and _explain/driver_log.py makes sense of them if the program asks for the cause. */
#include "core/calls/failures.h"
#include "cuda/driver.h"

#include <stdlib.h>
#include <sys/time.h>

enum {
    LONGEST_LOG = 25600
};

/* The headers before CUDA 12.9 lack both functions. */
typedef CUresult find_end(unsigned *position, unsigned flags);
typedef CUresult dump(unsigned *position, char *buffer, size_t *size, unsigned flags);

/* An excerpt starts with this, as driver_log.py expects. */
typedef struct {
    double seconds;
    uint64_t thread, native_thread;
} heading;

static _Thread_local struct {
    bool has_read;
    unsigned position;
    uint64_t native_thread;
} this_thread;

/* In a forked child, reading a log that the parent has read crashes the driver. */
static bool was_read_before_fork(void) {
    static _Atomic unsigned first_generation; /* plus 1 */
    if (!first_generation)
        first_generation = cb_generation + 1;
    return first_generation != cb_generation + 1;
}

static size_t read_new_lines(char lines[LONGEST_LOG]) {
    find_end *find = CB_DRIVER_AS(find_end, "cuLogsCurrent", NULL);
    dump *copy = find ? CB_DRIVER_AS(dump, "cuLogsDumpToMemory", NULL) : NULL;
    size_t size = LONGEST_LOG;
    if (!copy || was_read_before_fork() ||
        copy(this_thread.has_read ? &this_thread.position : NULL, lines, &size, 0))
        return 0;
    if (!this_thread.has_read) {
        this_thread.has_read = !find(&this_thread.position, 0);
        this_thread.native_thread = PyThread_get_thread_native_id();
    }
    return size < LONGEST_LOG ? size : LONGEST_LOG;
}

static cb_log_excerpt *excerpt_log(const cb_library *library, int status) {
    if (!cb_runs_on_driver(library) || status == CUDA_ERROR_NOT_INITIALIZED)
        return NULL;
    char lines[LONGEST_LOG];
    size_t size = read_new_lines(lines);
    cb_log_excerpt *excerpt = size ? malloc(sizeof *excerpt + sizeof(heading) + size) : NULL;
    if (!excerpt)
        return NULL;
    struct timeval now;
    gettimeofday(&now, NULL);
    heading start = {(double)now.tv_sec + 1e-6 * (double)now.tv_usec, PyThread_get_thread_ident(),
                     this_thread.native_thread};
    excerpt->size = sizeof start + size;
    memcpy(excerpt->bytes, &start, sizeof start);
    memcpy(excerpt->bytes + sizeof start, lines, size);
    return excerpt;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.excerpt_log = excerpt_log;
}
