/* CUDA believes the sizes in an image's header, and reads text up to a NUL. So it reads past the
 * end of an image that was cut short, such as a half-written cache file. */
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/sizes.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "cuda/kernels/kernels.h"

/* Offsets in the headers of a 64-bit ELF file, of its sections, and of a fatbin. */
enum {
    ELF_CLASS = 4,
    ELF_SEGMENTS = 32,
    ELF_SECTIONS = 40,
    ELF_SEGMENT_SIZE = 54,
    ELF_SEGMENT_COUNT = 56,
    ELF_SECTION_SIZE = 58,
    ELF_SECTION_COUNT = 60,
    ELF_HEADER = 64,
    SECTION_TYPE = 4,
    SECTION_OFFSET = 24,
    SECTION_SIZE = 32,
    SECTION_HEADER = 64,
    FATBIN_HEADER_SIZE = 6,
    FATBIN_SIZE = 8,
    FATBIN_HEADER = 16,
};
enum {
    ELF_64_BITS = 2,
    SECTION_WITHOUT_BYTES = 8 /* those of NVIDIA's own types above it may have none either */
};

static size_t number_at(const char *header, size_t offset, size_t size) {
    return cb_read_bits(header + offset, size, false);
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static size_t size_of_elf(const char *image, size_t length) {
    if (length < ELF_HEADER || image[ELF_CLASS] != ELF_64_BITS)
        return ELF_HEADER;
    size_t sections = number_at(image, ELF_SECTIONS, 8),
           step = number_at(image, ELF_SECTION_SIZE, 2);
    size_t count = number_at(image, ELF_SECTION_COUNT, 2);
    /* With very many sections, the first one's size is their number. */
    if (!count && sections)
        count = cb_plus(sections, SECTION_HEADER) <= length
                    ? number_at(image + sections, SECTION_SIZE, 8)
                    : 1;
    size_t segments =
        number_at(image, ELF_SEGMENT_SIZE, 2) * number_at(image, ELF_SEGMENT_COUNT, 2);
    size_t size = larger(cb_plus(sections, cb_times(count, step)),
                         cb_plus(number_at(image, ELF_SEGMENTS, 8), segments));
    for (size_t i = 1; size <= length && step >= SECTION_HEADER && i < count; i++) {
        const char *section = image + sections + i * step;
        if (number_at(section, SECTION_TYPE, 4) < SECTION_WITHOUT_BYTES)
            size = larger(size, cb_plus(number_at(section, SECTION_OFFSET, 8),
                                        number_at(section, SECTION_SIZE, 8)));
    }
    return size;
}

static bool begins_like(const char *image, size_t length, const char magic[4]) {
    return length && !memcmp(image, magic, length < 4 ? length : 4);
}

/* The least size that the image must have, going by its first `length` bytes. 0 if it states none.
 */
static size_t stated_size(const char *image, size_t length) {
    if (begins_like(image, length, "\177ELF"))
        return size_of_elf(image, length);
    if (!begins_like(image, length, "\x50\xed\x55\xba"))
        return 0;
    return length < FATBIN_HEADER
               ? FATBIN_HEADER
               : cb_plus(number_at(image, FATBIN_HEADER_SIZE, 2), number_at(image, FATBIN_SIZE, 8));
}

/* SIZE_MAX for an address. */
static size_t length_of(PyObject *object) {
    Py_buffer view;
    cb_array array = {0};
    if (cb_is_address(object))
        return SIZE_MAX;
    if (PyObject_CheckBuffer(object) && !PyObject_GetBuffer(object, &view, PyBUF_INDIRECT)) {
        PyBuffer_Release(&view);
        return (size_t)view.len;
    }
    cb_dismiss_error();
    int found = cb_read_array(object, &(cb_array_request){.needs_facts = true}, &array);
    cb_end_export(array.capsule);
    cb_dismiss_error();
    return found > 0 ? array.layout.size : SIZE_MAX;
}

/* Python puts a NUL after the contents of these, which a view of them reaches too. */
static bool has_nul_after(PyObject *object) {
    PyObject *whole =
        PyMemoryView_Check(object) ? cb_optional_attribute(object, "obj") : Py_NewRef(object);
    bool found = whole && (PyBytes_Check(whole) || PyByteArray_Check(whole));
    Py_XDECREF(whole);
    cb_dismiss_error();
    return found;
}

void cb_check_image(cb_call *call, int index, const void *image, size_t size) {
    PyObject *object = call->args[index];
    size_t length = !image || PyUnicode_Check(object) ? SIZE_MAX : length_of(object);
    if (length == SIZE_MAX)
        return;
    length = size < length ? size : length;
    size_t needed = stated_size(image, length);
    if (needed > length)
        cb_proceed(call, cb_raise(CB_ARGUMENT(call, index), cb_exception("LengthError"),
                                  "the image is cut short: it has %zu bytes, but its header says "
                                  "at least %zu",
                                  length, needed));
    else if (!needed && size == SIZE_MAX && !memchr(image, 0, length) && !has_nul_after(object))
        cb_proceed(call, cb_raise(CB_ARGUMENT(call, index), cb_exception("LengthError"),
                                  "text must end with a NUL; pass bytes or a str, which do"));
}

size_t cb_size_of_image(PyObject *object, const void *image) {
    size_t length = !image ? SIZE_MAX : PyUnicode_Check(object) ? strlen(image) : length_of(object);
    if (length == SIZE_MAX) /* cuLinkComplete gives its cubin as an owner without a size */
        return image && cb_as_owner(object) ? stated_size(image, length) : 0;
    size_t size = stated_size(image, length);
    return !size ? strnlen(image, length) : size < length ? size : length;
}

static void check_image(cb_hook_run *run) {
    const cb_image_given_arguments *given = CB_ARGUMENTS(image_given, run);
    cb_check_image(run->call, given->image.index, given->image.value, SIZE_MAX);
}

static void keep_markers(cb_hook_run *run) {
    const cb_image_given_arguments *given = CB_ARGUMENTS(image_given, run);
    cb_keep_markers_of_image(run->call, given->image.index, given->image.value);
}

const cb_hook cb_hook_image_given = {
    .is_safe_only = true, .before = check_image, .after = keep_markers};

static void check_sized_image(cb_hook_run *run) {
    const cb_sized_image_given_arguments *given = CB_ARGUMENTS(sized_image_given, run);
    cb_check_image(run->call, given->image.index, given->image.value, given->size.value);
}

const cb_hook cb_hook_sized_image_given = {.is_safe_only = true, .before = check_sized_image};

/* NVRTC reports success for a kind of output that it has not made. The buffer has the size that it
 * stated, which for text counts a NUL. */
static void refuse_empty_code(cb_hook_run *run) {
    cb_call *call = run->call;
    if (!call->succeeded || call->stopped ||
        length_of(call->args[CB_ARGUMENTS(code_read, run)->buffer.index]) > 1)
        return;
    call->stopped = true;
    PyErr_Format(
        cb_exception("PostCallError"),
        "%s(): the program has no such output. NVRTC gives a cubin for -arch=sm_NN and not "
        "for compute_NN; with -dlto it gives only LTO IR, with -optix-ir only OptiX IR, and "
        "before a compile has succeeded nothing",
        cb_called_name(call));
}

const cb_hook cb_hook_code_read = {.is_safe_only = true, .after = refuse_empty_code};
