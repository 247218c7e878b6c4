/* cuda_runtime.h includes this header of the CUDA compiler's, and needs nothing of it in host code.
 */
