/* The CUDA runtime counts the width of a copy to or from an array in the elements of that array. */
#include "cuda/driver.h"

/* Any other format counts as one byte, so that no buffer is refused by mistake. */
static size_t element_size(const CUDA_ARRAY3D_DESCRIPTOR *array) {
    switch (array->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return array->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * (size_t)array->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * (size_t)array->NumChannels;
    default:
        return 1;
    }
}

static size_t item_size_of(uint64_t array) {
    if (!array)
        return 1;
    CUDA_ARRAY3D_DESCRIPTOR found;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = CB_CALL_DRIVER(cuArray3DGetDescriptor, &found, (CUarray)array);
    PyEval_RestoreThread(thread);
    return status == CUDA_SUCCESS ? element_size(&found) : 1;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.item_size_of = item_size_of;
}
