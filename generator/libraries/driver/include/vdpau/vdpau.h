/* All that CUDA's headers need of VDPAU's. The real header's guard keeps that one out. */
#ifndef _VDPAU_H
#define _VDPAU_H

typedef unsigned int VdpDevice;
typedef unsigned int VdpOutputSurface;
typedef unsigned int VdpVideoSurface;

/* A function of VDPAU's own. Its address is only handed on, so it is bound as a handle. */
typedef struct VdpGetProcAddress_st VdpGetProcAddress;

#endif
