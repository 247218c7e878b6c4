// What every stub of the stand-in libraries enters. It notes whether the caller holds the GIL and
// hands the call to the Python recorder. With no recorder it answers by itself, taking no lock, for
// tests that count allocations or look for races.

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

enum {
    MOST_SYMBOLS = 4096,
    MOST_CALLBACK_ARGUMENTS = 5,
    HANDLE_STEP = 16
};

typedef int (*GilCheck)(void);
typedef int (*Recorder)(int symbol, void **arguments, int gil_held);
typedef intptr_t (*Callback)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

typedef struct {
    Callback callback;
    intptr_t arguments[MOST_CALLBACK_ARGUMENTS];
    intptr_t result;
} Firing;

// Python sets these while no call is running.
GilCheck standin_gil_check;
Recorder standin_recorder;
int standin_status;
uint32_t standin_handle_outputs[MOST_SYMBOLS]; // a bit for each argument that receives a handle

atomic_long standin_count;

// The pipes to and from this thread's twin, or zeroes: see twins.py.
static _Thread_local int to_twin, from_twin;

void standin_use_twin(int requests, int answers) {
    to_twin = requests;
    from_twin = answers;
}

static int ask_twin(int symbol, void **arguments) {
    struct {
        void **arguments;
        int symbol, gil_held;
    } request = {arguments, symbol, standin_gil_check()};
    int status;
    if (write(to_twin, &request, sizeof request) != sizeof request ||
        read(from_twin, &status, sizeof status) != sizeof status) {
        abort();
    }
    return status;
}

int standin_enter(int symbol, void **arguments) {
    if (to_twin) {
        return ask_twin(symbol, arguments);
    }
    if (standin_recorder) {
        return standin_recorder(symbol, arguments, standin_gil_check());
    }
    long serial = atomic_fetch_add_explicit(&standin_count, 1, memory_order_relaxed) + 1;
    uint32_t outputs = standin_status == 0 ? standin_handle_outputs[symbol] : 0;
    for (int i = 0; outputs != 0; i++, outputs >>= 1) {
        intptr_t *handle = outputs & 1 ? *(intptr_t **)arguments[i] : NULL;
        if (handle) {
            *handle = serial * HANDLE_STEP;
        }
    }
    return standin_status;
}

// Every CUDA callback takes only integers and pointers, so one type can call them all.
static void *fire_once(void *data) {
    Firing *firing = data;
    const intptr_t *words = firing->arguments;
    firing->result = firing->callback(words[0], words[1], words[2], words[3], words[4]);
    return NULL;
}

static void *fire_forever(void *data) {
    for (;;) {
        fire_once(data);
    }
    return NULL;
}

static void run_on_new_thread(void *(*run)(void *), Firing *firing, bool wait) {
#ifdef _WIN32
    HANDLE thread = CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)run, firing, 0, NULL);
    bool ran = thread && (!wait || WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0);
#else
    pthread_t thread;
    bool ran = pthread_create(&thread, NULL, run, firing) == 0 &&
               (wait ? pthread_join(thread, NULL) : pthread_detach(thread)) == 0;
#endif
    if (!ran) {
        abort();
    }
}

// Calls back from a new thread that Python has never seen, and waits for it.
void standin_fire(Firing *firing) {
    run_on_new_thread(fire_once, firing, true);
}

// Keeps calling back until the process ends.
void standin_fire_forever(const Firing *firing) {
    static Firing kept;
    kept = *firing;
    run_on_new_thread(fire_forever, &kept, false);
}

static Firing last_firing;

static void fire_last(void) {
#ifdef _WIN32
    fire_once(&last_firing); // No thread can start while Windows unloads libraries.
#else
    standin_fire(&last_firing);
#endif
}

// Calls back after the interpreter has been finalized.
void standin_fire_at_exit(const Firing *firing) {
    last_firing = *firing;
    if (atexit(fire_last) != 0) {
        abort();
    }
}

size_t standin_heap_in_use(void) {
#ifdef _WIN32
    return 0; // The leak tests see only Python's objects here.
#else
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
#endif
}
