/* All that CUDA's headers need of EGL's. The real header's guard keeps that one out. */
#ifndef __egl_h_
#define __egl_h_

typedef int EGLint;

#endif
