/* Extents that count items whose size depends on a format, a CUDA array or an operation. */
#include "core/calls/sizes.h"
#include "core/calls/wrapper.h"
#include "cuda/memory/memory.h"

/* A compressed format stores blocks of 4 by 4 texels. 0 for any other. */
static size_t block_size(CUarray_format format) {
    if (format < CU_AD_FORMAT_BC1_UNORM || format > CU_AD_FORMAT_BC7_UNORM_SRGB)
        return 0;
    bool is_small = format <= CU_AD_FORMAT_BC1_UNORM_SRGB || format == CU_AD_FORMAT_BC4_UNORM ||
                    format == CU_AD_FORMAT_BC4_SNORM;
    return is_small ? 8 : 16;
}

/* For a format with planes, that of the first. A format that is newer than this counts as one byte,
 * so that no buffer is refused by mistake. */
static size_t element_size(CUarray_format format, size_t channels) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * channels;
    case CU_AD_FORMAT_UNORM_INT8X2:
    case CU_AD_FORMAT_SNORM_INT8X2:
    case CU_AD_FORMAT_UNORM_INT16X1:
    case CU_AD_FORMAT_SNORM_INT16X1:
#if CUDA_VERSION >= 12050
    case CU_AD_FORMAT_P010:
    case CU_AD_FORMAT_P016:
    case CU_AD_FORMAT_P210:
    case CU_AD_FORMAT_P216:
    case CU_AD_FORMAT_YUY2:
    case CU_AD_FORMAT_Y444_PLANAR10:
#endif
#if CUDA_VERSION >= 12080
    case CU_AD_FORMAT_YUV444_16bit_SemiPlanar:
#endif
#if CUDA_VERSION >= 13010
    case CU_AD_FORMAT_UINT8_PACKED_422:
    case CU_AD_FORMAT_UINT16_SEMIPLANAR_420:
    case CU_AD_FORMAT_UINT16_SEMIPLANAR_422:
    case CU_AD_FORMAT_UINT16_SEMIPLANAR_444:
    case CU_AD_FORMAT_UINT16_PLANAR_420:
    case CU_AD_FORMAT_UINT16_PLANAR_422:
    case CU_AD_FORMAT_UINT16_PLANAR_444:
#endif
        return 2;
    case CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X4:
    case CU_AD_FORMAT_UNORM_INT16X2:
    case CU_AD_FORMAT_SNORM_INT16X2:
#if CUDA_VERSION >= 12050
    case CU_AD_FORMAT_Y210:
    case CU_AD_FORMAT_Y216:
    case CU_AD_FORMAT_AYUV:
    case CU_AD_FORMAT_Y410:
#endif
#if CUDA_VERSION >= 12080
    case CU_AD_FORMAT_UNORM_INT_101010_2:
#endif
#if CUDA_VERSION >= 13010
    case CU_AD_FORMAT_UINT8_PACKED_444:
#endif
        return 4;
    case CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X4:
#if CUDA_VERSION >= 12050
    case CU_AD_FORMAT_Y416:
#endif
        return 8;
    default:
        return block_size(format) ? block_size(format) : 1;
    }
}

/* A null or invalid array counts as one of bytes. */
static CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR found, bytes = {.Format = CU_AD_FORMAT_UNSIGNED_INT8, .NumChannels = 1};
    if (!array)
        return bytes;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = CB_CALL_DRIVER(cuArray3DGetDescriptor, &found, array);
    PyEval_RestoreThread(thread);
    return status == CUDA_SUCCESS ? found : bytes;
}

/* The runtime's copies count texels, and copy whole blocks of them. They count the pointer's x in
 * elements too, although the header says bytes (seen with CUDA 13.0). */
void cb_in_items_of_CUarray(const void *member, cb_rows *rows) {
    CUDA_ARRAY3D_DESCRIPTOR array = describe(cb_read_pointer(member));
    if (block_size(array.Format)) {
        rows->width = cb_divide_up(rows->width, 4);
        rows->height = cb_divide_up(rows->height, 4);
    }
    size_t size = element_size(array.Format, array.NumChannels);
    rows->width = cb_times(rows->width, size);
    rows->x = cb_times(rows->x, size);
}

#if CUDA_VERSION >= 12080
/* A batch counts a block as one element, and counts its row length in elements too. */
void cb_in_items_of_CUmemcpy3DOperand(const void *member, cb_rows *rows) {
    const CUmemcpy3DOperand *other = member;
    CUDA_ARRAY3D_DESCRIPTOR array =
        describe(other->type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? other->op.array.array : NULL);
    size_t size = element_size(array.Format, array.NumChannels);
    rows->width = cb_times(rows->width, size);
    rows->pitch = cb_times(rows->pitch, size);
}
#endif

/* In each of the driver's structs, the number of channels follows the format. */
void cb_in_items_of_CUarray_format(const void *member, cb_rows *rows) {
    const unsigned *format = member;
    rows->width = cb_times(rows->width, element_size((CUarray_format)format[0], format[1]));
}

/* It begins with the bits of each of four channels. */
void cb_in_items_of_cudaChannelFormatDesc(const void *member, cb_rows *rows) {
    size_t bits = 0;
    for (int i = 0; i < 4; i++)
        bits += ((const unsigned *)member)[i];
    rows->width = cb_times(rows->width, bits < 8 ? 1 : bits / 8);
}

void cb_in_items_of_CUstreamBatchMemOpType(const void *member, cb_rows *rows) {
    CUstreamBatchMemOpType operation = *(const CUstreamBatchMemOpType *)member;
    bool is_wide =
        operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 || operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    rows->width *= is_wide ? 8 : 4;
}

#if CUDA_VERSION >= 13010
void cb_in_items_of_CUstreamAtomicReductionDataType(const void *member, cb_rows *rows) {
    rows->width *= *(const unsigned *)member & CU_ATOMIC_CAPABILITY_SCALAR_64 ? 8 : 4;
}
#endif

static void check_texture(cb_hook_run *run) {
    const cb_texture_bound_arguments *given = CB_ARGUMENTS(texture_bound, run);
    const CUDA_ARRAY_DESCRIPTOR *texture = given->description.value;
    if (!texture || !cb_has_size_to_check(run->call, given->address.index))
        return;
    size_t width = cb_times(texture->Width, element_size(texture->Format, texture->NumChannels));
    cb_rows rows = {
        .pitch = given->pitch.value, .width = width, .height = texture->Height, .depth = 1};
    (void)cb_in_rows(run->call, given->address.index, &cb_type_CUdeviceptr, rows, CB_TOUCHED);
}

const cb_hook cb_hook_texture_bound = {.needs_watching = true, .before = check_texture};
