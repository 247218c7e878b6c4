/* Reading an array through DLPack's C table, __dlpack__ or __cuda_array_interface__. */
#include "core/arrays/tensors.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/support/python.h"

/* The table keeps the classes alive, so it has a limit. */
enum {
    MOST_CLASSES = 256
};
cb_table cb_array_classes = {.has_unlocked_readers = true};
static cb_mutex classes_lock;

static bool class_has(PyTypeObject *class, const char *name) {
    PyObject *attribute = cb_optional_attribute((PyObject *)class, name);
    Py_XDECREF(attribute);
    cb_dismiss_error();
    return attribute && attribute != Py_None;
}

static const cb_dl_exchange *exchange_of(PyTypeObject *class) {
    PyObject *capsule = cb_optional_attribute((PyObject *)class, "__dlpack_c_exchange_api__");
    const cb_dl_exchange *exchange =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    cb_dismiss_error();
    while (exchange && exchange->major != CB_DLPACK_MAJOR)
        exchange = exchange->older;
    return exchange;
}

static bool has_text(PyTypeObject *class, const char *name, const char *text) {
    PyObject *value = cb_optional_attribute((PyObject *)class, name);
    bool is_equal =
        value && PyUnicode_Check(value) && !PyUnicode_CompareWithASCIIString(value, text);
    Py_XDECREF(value);
    cb_dismiss_error();
    return is_equal;
}

cb_array_class cb_learn_array_class(PyTypeObject *class) {
    cb_array_class found = {.exchange = exchange_of(class),
                            .has_dlpack = class_has(class, "__dlpack__"),
                            .has_interface = class_has(class, "__cuda_array_interface__")};
    found.is_of_cupy = found.has_interface && has_text(class, "__module__", "cupy") &&
                       has_text(class, "__name__", "ndarray");
    found.has_lazy_views = class_has(class, "is_neg");
    found.hides_pinning = class_has(class, "is_pinned");
    found.is_of_torch = found.exchange && class_has(class, "untyped_storage");
    found.is_of_cubind = found.has_interface && has_text(class, "__module__", "cubind.safe.driver");
    /* An immutable class with a buffer, such as NumPy's array, is read as a buffer. Instances of
     * other classes may have the protocols as attributes of their own. */
    found.is_never_array = !found.exchange && !found.has_interface &&
                           PyType_GetSlot(class, Py_bf_getbuffer) &&
                           PyType_GetFlags(class) & Py_TPFLAGS_IMMUTABLETYPE;
    cb_lock(&classes_lock);
    cb_array_class *kept =
        cb_array_classes.count < MOST_CLASSES && !cb_table_get(&cb_array_classes, (uintptr_t) class)
            ? PyMem_Malloc(sizeof *kept)
            : NULL;
    if (kept)
        *kept = found;
    if (kept && cb_table_put(&cb_array_classes, (uintptr_t) class, kept))
        Py_INCREF((PyObject *)class);
    else
        PyMem_Free(kept);
    cb_unlock(&classes_lock);
    return found;
}

void cb_end_export(PyObject *capsule) {
    PyObject *pending = capsule ? cb_take_error() : NULL;
    Py_XDECREF(capsule);
    cb_restore_error(pending);
}

static void drop_keeper(PyObject *keeper) {
    cb_end_export(PyCapsule_GetPointer(keeper, NULL));
}

PyObject *cb_keep_export(PyObject *capsule) {
    PyObject *keeper = PyCapsule_New(capsule, NULL, drop_keeper);
    if (keeper)
        Py_INCREF(capsule);
    return keeper;
}

static int malformed(const char *problem) {
    PyErr_Format(PyExc_TypeError, "the array's protocol %s", problem);
    return -1;
}

static int read_tensor(const cb_dl_tensor *tensor, uint64_t flags, cb_array *array) {
    int32_t device = tensor->device_type;
    bool is_shared = device == CB_DL_CUDA_HOST || device == CB_DL_CUDA_MANAGED;
    if (tensor->ndim < 0 || (tensor->ndim && !tensor->shape))
        return malformed("gives no shape");
    if (flags & CB_DL_COPIED)
        return cb_refuse_array("its library hands over a copy of it, not the array itself");
    size_t bits =
        (size_t)(flags & CB_DL_PADDED && tensor->bits < 8 ? 8 : tensor->bits) * tensor->lanes;
    array->address = (uintptr_t)tensor->data + tensor->byte_offset;
    array->layout = cb_layout_of(tensor->ndim, tensor->shape, tensor->strides, bits, bits);
    array->item = cb_item_of_tensor(tensor);
    array->on_host = is_shared || device == CB_DL_CPU;
    array->on_device = is_shared || device == CB_DL_CUDA;
    array->device = tensor->device_id;
    array->is_read_only = flags & CB_DL_READ_ONLY;
    array->is_one_integer = tensor->code <= CB_DL_UINT && array->layout.size * 8 == bits;
    return tensor->data || !array->layout.size || !(array->on_host || array->on_device)
               ? 1
               : cb_refuse_array(cb_has_no_memory);
}

static void delete_managed(PyObject *capsule) {
    cb_dl_managed *managed = PyCapsule_GetPointer(capsule, NULL);
    if (managed->deleter)
        managed->deleter(managed);
}

/* PyTorch refuses a sparse or a meta tensor with a RuntimeError, and a long C++ backtrace. */
static int failed_in_table(void) {
    if (!PyErr_Occurred())
        return malformed("failed, and gave no reason");
    if (PyErr_Occurred() != PyExc_RuntimeError)
        return -1;
    PyObject *error = cb_take_error(), *text = PyObject_Str(error);
    PyObject *parts = text ? PyObject_CallMethod(text, "partition", "s", "\n") : NULL;
    if (parts)
        PyErr_Format(PyExc_BufferError, "the array cannot be shared: %U",
                     PyTuple_GetItem(parts, 0));
    Py_XDECREF(parts);
    Py_XDECREF(text);
    Py_DECREF(error);
    return -1;
}

static int read_by_table(PyObject *object, const cb_dl_exchange *exchange,
                         const cb_array_request *request, cb_array *array) {
    cb_dl_tensor tensor;
    cb_dl_managed *managed = NULL;
    /* Only the slower function tells whether it is read-only. */
    if (exchange->export_managed && (request->needs_facts || !exchange->describe)) {
        if (exchange->export_managed(object, &managed))
            return failed_in_table();
        if (!(array->capsule = PyCapsule_New(managed, NULL, delete_managed)))
            return -1;
        tensor = managed->tensor;
    } else if (!exchange->describe || exchange->describe(object, &tensor)) {
        return failed_in_table();
    }
    if (read_tensor(&tensor, managed ? managed->flags : 0, array) < 0)
        return -1;
    if (!request->ordered || !array->on_device)
        return 1;
    array->names_stream = array->is_current_stream = exchange->current_stream;
    return cb_current_stream_of(request->ordered, object, exchange, &tensor, &array->stream)
               ? 1
               : failed_in_table();
}

/* With `stream` None, an array on a GPU takes that for the legacy default stream. */
static PyObject *call_dlpack(PyObject *method, PyObject *stream) {
    static PyObject *version, *nothing;
    if (!CB_READ(nothing) &&
        (!cb_publish(&version, Py_BuildValue("ii", CB_DLPACK_MAJOR, CB_DLPACK_MINOR)) ||
         !cb_publish(&nothing, PyTuple_New(0))))
        return NULL;
    PyObject *keywords = PyDict_New(), *capsule = NULL;
    if (keywords && PyDict_SetItem(keywords, CB_NAME("stream"), stream) == 0 &&
        PyDict_SetItem(keywords, CB_NAME("max_version"), version) == 0)
        capsule = PyObject_Call(method, nothing, keywords);
    if (!capsule && keywords && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear(); /* a producer from before version 1 */
        if (PyDict_DelItem(keywords, CB_NAME("max_version")) == 0)
            capsule = PyObject_Call(method, nothing, keywords);
    }
    Py_XDECREF(keywords);
    return capsule;
}

/* The `stream` argument of __dlpack__, which the producer makes wait. -1 asks for no waiting. */
static long long consumer_stream(const cb_array_request *request) {
    uint64_t stream = request->ordered ? cb_hooks.stream_to_order(request->ordered) : 0;
    return stream ? (long long)stream : -1;
}

/* The capsule stays unconsumed, so dropping it ends the export. */
static int read_capsule(PyObject *method, long long stream, bool is_on_gpu, cb_array *array) {
    PyObject *number = is_on_gpu ? PyLong_FromLongLong(stream) : Py_NewRef(Py_None);
    PyObject *capsule = number ? call_dlpack(method, number) : NULL;
    Py_XDECREF(number);
    if (!capsule && is_on_gpu && stream == -1 && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear(); /* JAX mistakes -1 for a stream */
        capsule = call_dlpack(method, Py_None);
    }
    if (!(array->capsule = capsule))
        return -1;
    array->needs_capsule = true;
    array->names_stream = array->is_ordered = is_on_gpu && stream != -1;
    array->stream = (uint64_t)stream;
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const cb_dl_managed *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        return managed->major == CB_DLPACK_MAJOR
                   ? read_tensor(&managed->tensor, managed->flags, array)
                   : malformed("is of a later version of DLPack");
    }
    if (!PyCapsule_IsValid(capsule, "dltensor"))
        return malformed("gives no DLPack capsule");
    return read_tensor(&((cb_dl_legacy *)PyCapsule_GetPointer(capsule, "dltensor"))->tensor, 0,
                       array);
}

static int read_by_dlpack(PyObject *object, const cb_array_request *request, cb_array *array) {
    PyObject *method = cb_optional_attribute(object, "__dlpack__");
    if (!method)
        return PyErr_Occurred() ? -1 : 0;
    PyObject *device = PyObject_CallMethod(object, "__dlpack_device__", NULL);
    PyObject *kind = device ? PySequence_GetItem(device, 0) : NULL;
    if (device && !kind && PyErr_ExceptionMatches(PyExc_IndexError))
        malformed("names no device");
    long type = kind ? PyLong_AsLong(kind) : -1;
    bool is_on_gpu = type == CB_DL_CUDA || type == CB_DL_CUDA_MANAGED;
    int found =
        PyErr_Occurred() ? -1
        : type == CB_DL_CPU && PyObject_CheckBuffer(object)
            ? 0
            : read_capsule(method, is_on_gpu ? consumer_stream(request) : -1, is_on_gpu, array);
    Py_XDECREF(kind);
    Py_XDECREF(device);
    Py_DECREF(method);
    return found;
}

/* Null, with no exception, if the key is missing or None. */
static PyObject *entry_of(PyObject *interface, PyObject *key) {
    PyObject *value = !key ? NULL
                      : PyDict_CheckExact(interface)
                          ? Py_XNewRef(PyDict_GetItemWithError(interface, key))
                          : PyObject_GetItem(interface, key);
    if (!value && PyErr_ExceptionMatches(PyExc_LookupError))
        PyErr_Clear();
    if (value == Py_None)
        Py_CLEAR(value);
    return value;
}

/* Steals `sequence`. Gives its length, or -1. */
static int read_numbers(PyObject *sequence, int64_t *numbers) {
    Py_ssize_t count = PySequence_Size(sequence);
    for (Py_ssize_t i = 0; i < count && i < CB_MOST_DIMENSIONS && !PyErr_Occurred(); i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        numbers[i] = item ? PyLong_AsLongLong(item) : 0;
        Py_XDECREF(item);
    }
    Py_DECREF(sequence);
    return PyErr_Occurred()             ? -1
           : count > CB_MOST_DIMENSIONS ? malformed("has too many dimensions")
                                        : (int)count;
}

static cb_item item_of(PyObject *interface) {
    PyObject *type = entry_of(interface, CB_NAME("typestr"));
    const char *text = type && PyUnicode_Check(type) ? PyUnicode_AsUTF8AndSize(type, NULL) : NULL;
    cb_item item = cb_item_of_typestr(text ? text : "");
    Py_XDECREF(type);
    return item;
}

static bool read_layout(PyObject *interface, cb_array *array) {
    int64_t shape[CB_MOST_DIMENSIONS], strides[CB_MOST_DIMENSIONS];
    array->item = item_of(interface);
    PyObject *given = array->item.bits ? entry_of(interface, CB_NAME("shape")) : NULL;
    int count = given ? read_numbers(given, shape) : -1;
    if (count < 0)
        return !PyErr_Occurred();
    given = entry_of(interface, CB_NAME("strides"));
    if (given && read_numbers(given, strides) != count && !PyErr_Occurred())
        malformed("has not one stride for each dimension");
    if (PyErr_Occurred())
        return false;
    array->layout = cb_layout_of(count, shape, given ? strides : NULL, array->item.bits, 8);
    return true;
}

/* Steals `number`. */
static uint64_t read_address(PyObject *number) {
    PyObject *plain = cb_has_slot(number, Py_nb_index) ? PyNumber_Index(number)
                      : cb_has_slot(number, Py_nb_int) ? PyNumber_Long(number)
                                                       : NULL;
    uint64_t address = plain ? PyLong_AsUnsignedLongLong(plain) : 0;
    if (!plain && !PyErr_Occurred())
        malformed("gives no address");
    Py_XDECREF(plain);
    Py_DECREF(number);
    return address;
}

static int read_entries(PyObject *interface, const cb_array_request *request, cb_array *array) {
    PyObject *data = entry_of(interface, CB_NAME("data"));
    Py_ssize_t length = data ? PySequence_Size(data) : 0;
    PyObject *address = length > 0 ? PySequence_GetItem(data, 0) : NULL;
    PyObject *flag = address && length > 1 ? PySequence_GetItem(data, 1) : NULL;
    array->is_read_only = flag && PyObject_IsTrue(flag);
    Py_XDECREF(flag);
    Py_XDECREF(data);
    if (PyErr_Occurred()) {
        Py_XDECREF(address);
        return -1;
    }
    if (!address)
        return malformed("gives no address");
    if (address == Py_None)
        Py_DECREF(address);
    else
        array->address = read_address(address);
    array->on_device = true;
    PyObject *mask = PyErr_Occurred() ? NULL : entry_of(interface, CB_NAME("mask"));
    Py_XDECREF(mask);
    if (mask)
        return cb_refuse_array("it has a mask, which CUDA would ignore");
    PyObject *stream =
        request->ordered && !PyErr_Occurred() ? entry_of(interface, CB_NAME("stream")) : NULL;
    if ((array->names_stream = stream))
        array->stream = read_address(stream);
    if (PyErr_Occurred() ||
        ((request->needs_facts || !array->address) && !read_layout(interface, array)))
        return -1;
    return array->address || !array->layout.size || array->layout.size == SIZE_MAX
               ? 1
               : cb_refuse_array(cb_has_no_memory);
}

/* Before its third version the interface could not name a stream, but __dlpack__ can order one. */
static int order_by_dlpack(PyObject *object, const cb_array_request *request) {
    cb_array ignored = {0};
    if (consumer_stream(request) != -1 && read_by_dlpack(object, request, &ignored) < 0 &&
        PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    cb_end_export(ignored.capsule);
    return PyErr_Occurred() ? -1 : 1;
}

static int read_by_interface(PyObject *object, cb_array_class class,
                             const cb_array_request *request, cb_array *array) {
    PyObject *name = CB_NAME("__cuda_array_interface__");
    PyObject *interface = name ? PyObject_GetAttr(object, name) : NULL;
    if (!interface && PyErr_ExceptionMatches(PyExc_AttributeError))
        PyErr_Clear();
    int found = interface ? read_entries(interface, request, array) : PyErr_Occurred() ? -1 : 0;
    if (found > 0 && class.has_dlpack && request->ordered &&
        !PyMapping_HasKeyString(interface, "stream"))
        found = order_by_dlpack(object, request);
    Py_XDECREF(interface);
    return found;
}

/* CuPy takes over a microsecond to build the interface, so these read its own attributes. */

static int read_address_of_cupy(PyObject *object, cb_array *array) {
    PyObject *data = CB_NAME("data"), *ptr = CB_NAME("ptr");
    PyObject *memory = data && ptr ? PyObject_GetAttr(object, data) : NULL;
    PyObject *address = memory ? PyObject_GetAttr(memory, ptr) : NULL;
    array->address = address ? PyLong_AsUnsignedLongLong(address) : UINT64_MAX;
    array->on_device = true;
    Py_XDECREF(address);
    Py_XDECREF(memory);
    return array->address == UINT64_MAX && PyErr_Occurred() ? -1 : 1;
}

static PyObject *attribute_of(PyObject *object, PyObject *name) {
    return object && name && !PyErr_Occurred() ? PyObject_GetAttr(object, name) : NULL;
}

/* NumPy builds a dtype's text anew each time, so the item is kept for its built-in types, of which
 * there is one object each. */
static cb_item item_of_dtype(PyObject *dtype) {
    static struct {
        PyObject *dtype;
        cb_item item;
    } known[32];
    static cb_mutex lock;
    size_t i = 0;
    for (; i < CB_COUNT(known) && CB_READ_SHARED(known[i].dtype); i++)
        if (known[i].dtype == dtype)
            return known[i].item;
    PyObject *type = attribute_of(dtype, CB_NAME("str"));
    const char *text = type ? PyUnicode_AsUTF8AndSize(type, NULL) : NULL;
    cb_item item = cb_item_of_typestr(text ? text : "");
    Py_XDECREF(type);
    cb_lock(&lock);
    if (item.code != CB_DL_OPAQUE && i < CB_COUNT(known) && !known[i].dtype) {
        known[i].item = item;
        CB_WRITE_SHARED(known[i].dtype, Py_NewRef(dtype));
    }
    cb_unlock(&lock);
    return item;
}

/* False, with no exception, if the interface must be read: for strides, or for an unusual type. */
static bool read_facts_of_cupy(PyObject *object, cb_array *array) {
    PyObject *is_dense = attribute_of(object, CB_NAME("_c_contiguous"));
    PyObject *dtype = is_dense == Py_True ? attribute_of(object, CB_NAME("dtype")) : NULL;
    cb_item item = dtype ? item_of_dtype(dtype) : (cb_item){.code = CB_DL_OPAQUE};
    PyObject *given = item.code != CB_DL_OPAQUE ? attribute_of(object, CB_NAME("shape")) : NULL;
    int64_t shape[CB_MOST_DIMENSIONS];
    int count = given ? read_numbers(given, shape) : -1;
    Py_XDECREF(dtype);
    Py_XDECREF(is_dense);
    cb_dismiss_error();
    if (count >= 0) {
        array->item = item;
        array->layout = cb_layout_of(count, shape, NULL, item.bits, 8);
    }
    return count >= 0;
}

/* All its arrays name its current stream. False, with no exception, if the interface must tell. */
static bool read_stream_of_cupy(const cb_call *call, PyObject *object, cb_array *array) {
    const cb_memory_note *earlier = call->memory;
    while (earlier && !(earlier->is_current_stream && Py_TYPE(earlier->object) == Py_TYPE(object)))
        earlier = earlier->next;
    if (earlier) {
        array->stream = earlier->stream;
        return array->names_stream = array->is_current_stream = true;
    }
    PyObject *name = CB_NAME("cupy.cuda");
    PyObject *module = name ? Py_XNewRef(PyDict_GetItem(PyImport_GetModuleDict(), name)) : NULL;
    PyObject *function = attribute_of(module, CB_NAME("get_current_stream"));
    PyObject *stream = function ? PyObject_CallNoArgs(function) : NULL;
    PyObject *number = attribute_of(stream, CB_NAME("ptr"));
    array->stream = number ? PyLong_AsUnsignedLongLong(number) : 0;
    array->names_stream = array->is_current_stream = number && !PyErr_Occurred();
    cb_dismiss_error();
    Py_XDECREF(number);
    Py_XDECREF(stream);
    Py_XDECREF(function);
    Py_XDECREF(module);
    return array->names_stream;
}

static int read_by_attributes(PyObject *object, cb_array_class class,
                              const cb_array_request *request, cb_array *array) {
    if (class.is_of_cupy && (!request->needs_facts || read_facts_of_cupy(object, array)) &&
        (!request->ordered || read_stream_of_cupy(request->ordered, object, array)))
        return read_address_of_cupy(object, array);
    if (class.is_of_cubind)
        return read_by_dlpack(object, request, array);
    int found = read_by_interface(object, class, request, array);
    /* The interface has no name for some types, such as the 8-bit floats. */
    if (found < 0 && class.has_dlpack && !array->on_device &&
        PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
        return read_by_dlpack(object, request, array);
    }
    array->is_current_stream = class.is_of_cupy && array->names_stream;
    if (found)
        return found;
    found = read_by_dlpack(object, request, array);
    /* JAX's arrays are read-only, but those that lack the interface have no way to say so. */
    if (found > 0 && class.has_interface && array->on_device &&
        PyCapsule_IsValid(array->capsule, "dltensor"))
        array->is_read_only = true;
    return found;
}

int cb_read_array(PyObject *object, const cb_array_request *request, cb_array *array) {
    const cb_array_class *known = cb_known_array_class(object);
    cb_array_class class = known ? *known : cb_learn_array_class(Py_TYPE(object));
    *array =
        (cb_array){.layout.size = SIZE_MAX, .device = -1, .may_be_pinned = class.hides_pinning};
    int found = class.is_never_array ? 0
                : class.exchange     ? read_by_table(object, class.exchange, request, array)
                                     : read_by_attributes(object, class, request, array);
    if (found > 0 &&
        (class.has_lazy_views || (class.exchange && array->item.code == CB_DL_COMPLEX)) &&
        !cb_check_tensor(object, class, array))
        found = -1;
    if (found <= 0 && array->capsule) {
        cb_end_export(array->capsule);
        array->capsule = NULL;
    }
    return found;
}
