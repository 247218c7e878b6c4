/* All that the runtime's headers need of this header of the CUDA compiler's, in host code. */
#pragma once

#define __host__
#define __device__
#define __global__
#define __device_builtin__
#define __cudart_builtin__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__ __align__
#define CUDARTAPI
#define CUDARTAPI_CDECL
