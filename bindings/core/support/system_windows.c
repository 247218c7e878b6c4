#include "core/support/system.h"

#ifdef _WIN32

#include <stdlib.h>
#include <windows.h>

enum {
    LONGEST_TEXT = 2048
};

static _Thread_local DWORD loader_error;

/* Python spells Windows' file names in UTF-8. The text lasts until this thread's next call. */
static const char *as_utf8(const wchar_t *text, const char *otherwise) {
    static _Thread_local char bytes[3 * LONGEST_TEXT];
    bool converted = WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
    return converted && *bytes ? bytes : otherwise;
}

void *cb_open_library(const char *name, bool only_if_loaded) {
    wchar_t wide[LONGEST_TEXT];
    HMODULE library = NULL;
    if (MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, LONGEST_TEXT)) {
        /* As Python does, leave out PATH and the current folder. */
        DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                       (wcspbrk(wide, L"\\/") ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
        if (only_if_loaded)
            GetModuleHandleExW(0, wide, &library);
        else
            library = LoadLibraryExW(wide, NULL, search);
    }
    loader_error = GetLastError();
    return library;
}

const char *cb_loader_error(void) {
    wchar_t text[LONGEST_TEXT] = L"";
    DWORD one_line =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    FormatMessageW(one_line, NULL, loader_error, 0, text, LONGEST_TEXT, NULL);
    return as_utf8(text, "no reason given");
}

void *cb_find_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

const char *cb_library_file(void *library) {
    wchar_t path[LONGEST_TEXT] = L"";
    GetModuleFileNameW(library, path, LONGEST_TEXT);
    return as_utf8(path, "an unknown file");
}

const char *cb_environment(const char *name) {
    return getenv(name);
}

void cb_sleep_one_ms(void) {
    Sleep(1);
}

void cb_yield(void) {
    SwitchToThread();
}

uint64_t cb_nanoseconds(void) {
    LARGE_INTEGER ticks, each_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&each_second);
    return (uint64_t)((double)ticks.QuadPart / (double)each_second.QuadPart * 1e9);
}

void cb_run_in_forked_child(void (*action)(void)) {
    (void)action; /* Windows has no fork. */
}

void cb_lock_os_mutex(cb_os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

bool cb_try_os_mutex(cb_os_mutex *mutex) {
    return TryAcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void cb_unlock_os_mutex(cb_os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

#endif
