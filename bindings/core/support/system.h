/* Every call to the operating system: system_linux.c and system_windows.c define these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A mutex for code that runs without the GIL. Never wait for the GIL while holding one. */
#ifdef _WIN32
typedef void *cb_os_mutex; /* an SRWLOCK */
#define CB_UNLOCKED 0
#else
#include <pthread.h>
typedef pthread_mutex_t cb_os_mutex;
#define CB_UNLOCKED PTHREAD_MUTEX_INITIALIZER
#endif

/* Null if it fails, or if `only_if_loaded` and the process does not have the library yet. */
void *cb_open_library(const char *name, bool only_if_loaded);
/* Why this thread's last cb_open_library failed. */
const char *cb_loader_error(void);
void *cb_find_symbol(void *library, const char *name);
const char *cb_library_file(void *library);

const char *cb_environment(const char *name);
void cb_sleep_one_ms(void);
void cb_yield(void);
/* The time on a monotonic clock. */
uint64_t cb_nanoseconds(void);

void cb_lock_os_mutex(cb_os_mutex *mutex);
bool cb_try_os_mutex(cb_os_mutex *mutex);
void cb_unlock_os_mutex(cb_os_mutex *mutex);
void cb_run_in_forked_child(void (*action)(void));
