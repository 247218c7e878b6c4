#include "core/support/threads.h"

#include "core/support/system.h"

#ifdef Py_GIL_DISABLED

/* A PyMutex would not do: it may be handed to a sleeping daemon thread that never wakes, because
 * Python is exiting. This thread takes the lock only once it runs again. */
void cb_wait_for_unlock(const cb_mutex *lock) {
    enum {
        SPINS = 200,
        YIELDS = 100
    };
    for (int i = 0; i < SPINS; i++)
        if (!__atomic_load_n(lock, __ATOMIC_RELAXED))
            return;
    /* Detach, so that a collection need not wait for this thread. */
    PyThreadState *thread = PyThreadState_GetUnchecked() ? PyEval_SaveThread() : NULL;
    for (int i = 0; __atomic_load_n(lock, __ATOMIC_RELAXED); i += i < YIELDS)
        (i < YIELDS ? cb_yield : cb_sleep_one_ms)();
    if (thread)
        PyEval_RestoreThread(thread);
}

#endif
