// Takes one protection out of the extension. mutants.py links it in with `--wrap`.
#include "safe/resources.h"

#include "core/support/system.h"

#if defined(NO_IMPORT_LOCK)

void __wrap_cb_lock_os_mutex(cb_os_mutex *Py_UNUSED(mutex)) {}
void __wrap_cb_unlock_os_mutex(cb_os_mutex *Py_UNUSED(mutex)) {}

#elif defined(LOCK_WITH_GIL)

void __wrap_cb_lock_os_mutex(cb_os_mutex *mutex) {
    PyGILState_STATE gil = PyGILState_Ensure();
    pthread_mutex_lock(mutex);
    PyGILState_Release(gil);
}

#elif defined(NO_PARENTS)

bool __wrap_cb_add_parent(cb_resource *Py_UNUSED(child), cb_resource *parent) {
    return cb_release(parent, CB_WARN);
}

#elif defined(NO_CONTEXT)

void *__wrap_cb_current_context(void) {
    return NULL;
}

#endif
