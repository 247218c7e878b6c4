"""A kernel fills an OpenGL buffer in a headless EGL context, and OpenGL reads it back."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

import numpy as np
import pytest

from cubind import driver as cu
from cubind import runtime as rt
from cubind.safe import runtime as safe_runtime
from harness import C, launch
from toolchain import ok

pytestmark = pytest.mark.isolated

EGL_CUDA_DEVICE_NV, EGL_PLATFORM_DEVICE_EXT, EGL_OPENGL_API = 0x323A, 0x313F, 0x30A2
GL_ARRAY_BUFFER, GL_DYNAMIC_DRAW = 0x8892, 0x88E8
COUNT = 64


class OpenGl:
    """A context on CUDA's first device, with no window and no surface."""

    def __init__(self):
        try:
            self._find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        except OSError:
            pytest.skip("needs libEGL")
        self._find.restype = c_void_p
        display = self.call(
            "eglGetPlatformDisplayEXT", EGL_PLATFORM_DEVICE_EXT, self._device(), None
        )
        assert self.call("eglInitialize", display, None, None)
        assert self.call("eglBindAPI", EGL_OPENGL_API)
        context = self.call("eglCreateContext", display, None, None, None)
        assert context and self.call("eglMakeCurrent", display, None, None, context)

    def call(self, name, *arguments):
        """Gives the result as a pointer, which is true unless it is 0."""
        return c_void_p(ctypes.CFUNCTYPE(c_void_p)(self._find(name.encode()))(*arguments))

    def _device(self):
        devices, count, ordinal = (c_void_p * 32)(), c_int(), ctypes.c_ssize_t(-1)
        if self._find(b"eglQueryDevicesEXT"):
            self.call("eglQueryDevicesEXT", len(devices), devices, byref(count))
        for device in map(c_void_p, devices[: count.value]):
            self.call("eglQueryDeviceAttribEXT", device, EGL_CUDA_DEVICE_NV, byref(ordinal))
            if ordinal.value == 0:
                return device
        pytest.skip("EGL does not know the GPU")

    def new_buffer(self, values):
        name, data = c_uint(), c_void_p(values.ctypes.data)
        self.call("glGenBuffers", 1, byref(name))
        self.call("glBindBuffer", GL_ARRAY_BUFFER, name)
        self.call("glBufferData", GL_ARRAY_BUFFER, c_size_t(values.nbytes), data, GL_DYNAMIC_DRAW)
        return name.value

    def read_buffer(self):
        values = np.empty(COUNT, np.float32)
        place = c_size_t(0), c_size_t(values.nbytes), c_void_p(values.ctypes.data)
        self.call("glGetBufferSubData", GL_ARRAY_BUFFER, *place)
        return values


def double(memory, size):
    assert size == 4 * COUNT
    launch("add", *[cu.CUdeviceptr(memory)] * 3, np.int32(COUNT), block=COUNT)


def test_a_kernel_fills_a_buffer():
    opengl, values = OpenGl(), np.arange(COUNT, dtype=np.float32)
    buffer = opengl.new_buffer(values)
    assert ok(cu.cuGLGetDevices(1, C.CU_GL_DEVICE_LIST_ALL)) == (1, [cu.CUdevice(0)])
    assert ok(rt.cudaGLGetDevices(1, rt.cudaGLDeviceList.cudaGLDeviceListAll)) == (1, [0])

    resource = ok(cu.cuGraphicsGLRegisterBuffer(cu.GLuint(buffer), 0))
    ok(cu.cuGraphicsMapResources(1, resource, 0))
    double(*ok(cu.cuGraphicsResourceGetMappedPointer(resource)))
    ok(cu.cuGraphicsUnmapResources(1, resource, 0))
    ok(cu.cuGraphicsUnregisterResource(resource))
    assert (opengl.read_buffer() == 2 * values).all()

    resource = ok(rt.cudaGraphicsGLRegisterBuffer(buffer, 0))
    ok(rt.cudaGraphicsMapResources(1, [resource], 0))
    double(*ok(rt.cudaGraphicsResourceGetMappedPointer(resource)))
    ok(cu.cuGraphicsUnmapResources(1, resource, 0))
    ok(rt.cudaGraphicsUnregisterResource(resource))
    assert (opengl.read_buffer() == 4 * values).all()

    with safe_runtime.cudaGraphicsGLRegisterBuffer(buffer, 0) as resource:
        safe_runtime.cudaGraphicsMapResources([resource], None)
        double(*safe_runtime.cudaGraphicsResourceGetMappedPointer(resource))
        safe_runtime.cudaGraphicsUnmapResources([resource], None)
    assert (opengl.read_buffer() == 8 * values).all()
