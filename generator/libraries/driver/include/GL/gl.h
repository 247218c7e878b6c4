/* All that CUDA's headers need of OpenGL's. The real header's guard keeps that one out. */
#ifndef __gl_h_
#define __gl_h_

typedef unsigned int GLenum;
typedef unsigned int GLuint;

#endif

/* On Arm, cuda_gl_interop.h demands this sign that the header has been included. */
#define GL_VERSION
