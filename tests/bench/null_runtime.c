/* The same as null_driver.c, for libcudart. */
#include "null_library.h"

SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaFreeAsync)
SUCCEEDS(cudaGetDeviceProperties)
SUCCEEDS(cudaGetDeviceProperties_v2)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaMemcpyAsync)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaPointerGetAttributes)
SUCCEEDS(cudaRuntimeGetVersion)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(cudaStreamSynchronize)

WRITES(cudaDeviceGetAttribute, int, 132)
WRITES(cudaGetDevice, int, 0)

CREATES(cudaEventCreateWithFlags)
CREATES(cudaMallocAsync)
