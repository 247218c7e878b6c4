#define _GNU_SOURCE /* NOLINT: the C library reserves the name for this use */
#include "core/support/system.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include <stdlib.h>
#include <time.h>

void *cb_open_library(const char *name, bool only_if_loaded) {
    return dlopen(name, RTLD_NOW | (only_if_loaded ? RTLD_NOLOAD : 0));
}

const char *cb_loader_error(void) {
    const char *error = dlerror();
    return error ? error : "no reason given";
}

void *cb_find_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

const char *cb_library_file(void *library) {
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "an unknown file";
}

const char *cb_environment(const char *name) {
    return getenv(name);
}

void cb_sleep_one_ms(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

void cb_yield(void) {
    sched_yield();
}

uint64_t cb_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void cb_run_in_forked_child(void (*action)(void)) {
    pthread_atfork(NULL, NULL, action);
}

void cb_lock_os_mutex(cb_os_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

bool cb_try_os_mutex(cb_os_mutex *mutex) {
    return !pthread_mutex_trylock(mutex);
}

void cb_unlock_os_mutex(cb_os_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

#endif
