/* EGL declares these as void *. A tag for each makes it a handle with a class of its own. */
#ifndef __eglext_h_
#define __eglext_h_

typedef struct EGLImageKHR_st *EGLImageKHR;
typedef struct EGLStreamKHR_st *EGLStreamKHR;
typedef struct EGLSyncKHR_st *EGLSyncKHR;

#endif
