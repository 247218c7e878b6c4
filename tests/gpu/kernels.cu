// The kernels that the tests share. NVRTC compiles this file, so it includes nothing.

typedef unsigned long long u64;

struct Particle {
    int id;
    double mass;
    float position[3];
};

struct alignas(128) TensorMap {
    u64 opaque[16];
};

__device__ int counter = 7;
__constant__ int factor = 1;

__device__ int thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" {

__global__ void nothing() {}

__global__ void add(float *out, const float *a, const float *b, int n) {
    int i = thread_number();
    if (i < n)
        out[i] = a[i] + b[i];
}

// Not commutative, so the result shows the order in which launches ran.
__global__ void append_digit(int *number, int digit) {
    *number = *number * 10 + digit;
}

__global__ void scale_counter() {
    counter *= factor;
}

__global__ void scalars(long long *integers, double *reals, bool flag, char letter, signed char i8,
                        unsigned char u8, short i16, unsigned short u16, int i32, unsigned u32,
                        long long i64, u64 big, float f32, double f64) {
    long long all[] = {flag, letter, i8, u8, i16, u16, i32, u32, i64, (long long)big};
    for (int i = 0; i < 10; i++)
        integers[i] = all[i];
    reals[0] = f32;
    reals[1] = f64;
}

__global__ void unpack(double *out, Particle particle) {
    out[0] = particle.id;
    out[1] = particle.mass;
    for (int i = 0; i < 3; i++)
        out[2 + i] = particle.position[i];
}

__global__ void geometry(unsigned *out) {
    unsigned shared, cluster = 1;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster));
#endif
    unsigned all[] = {gridDim.x,  gridDim.y,  gridDim.z, blockDim.x,
                      blockDim.y, blockDim.z, shared,    cluster};
    for (int i = 0; i < 8; i++)
        out[i] = all[i];
}

__device__ u64 nanoseconds() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Gives up after five seconds, so that a failing test cannot hang the GPU.
__global__ void wait_for(volatile int *flag, int *seen) {
    u64 start = nanoseconds();
    while (!*flag && nanoseconds() - start < 5000000000ull) {
    }
    *seen = *flag;
}

// Each block sees all arrive only if all are resident at once.
__global__ void meet(int *arrived, int *seen) {
    atomicAdd(arrived, 1);
    u64 start = nanoseconds();
    while (atomicAdd(arrived, 0) < gridDim.x && nanoseconds() - start < 5000000000ull) {
    }
    seen[blockIdx.x] = atomicAdd(arrived, 0);
}

__global__ void multiprocessor_of_block(unsigned *out) {
    asm volatile("mov.u32 %0, %%smid;" : "=r"(out[blockIdx.x]));
}

__global__ void fetch_1d(float *out, cudaTextureObject_t texture) {
    out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
}

__global__ void sample_2d(float *out, cudaTextureObject_t texture, float shift) {
    out[thread_number()] = tex2D<float>(texture, threadIdx.x + 0.5f + shift, blockIdx.x + 0.5f);
}

__global__ void sample_level(float *out, cudaTextureObject_t texture, float level) {
    *out = tex2DLod<float>(texture, 0.5f, 0.5f, level);
}

__global__ void write_surface(cudaSurfaceObject_t surface) {
    surf2Dwrite((float)thread_number(), surface, threadIdx.x * sizeof(float), blockIdx.x);
}

#if __CUDA_ARCH__ >= 900
// Loads `count` floats through a tensor map: a tile at (x, y), or im2col pixels from pixel y on.
__global__ void load_tensor(float *out, const __grid_constant__ TensorMap map, int x, int y,
                            int count, bool im2col) {
    __shared__ alignas(128) float tile[1024];
    __shared__ alignas(8) u64 barrier;
    unsigned tile_address = __cvta_generic_to_shared(tile);
    unsigned barrier_address = __cvta_generic_to_shared(&barrier);
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier_address) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier_address),
                 "r"(count * 4)
                 : "memory");
    if (im2col)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.im2col"
                     ".mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2], {%6};" ::"r"(
                         tile_address),
                     "l"(&map), "r"(barrier_address), "r"(x), "r"(y), "r"(0), "h"((unsigned short)0)
                     : "memory");
    else
        asm volatile(
            "cp.async.bulk.tensor.2d.shared::cluster.global"
            ".mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];" ::"r"(tile_address),
            "l"(&map), "r"(barrier_address), "r"(x), "r"(y)
            : "memory");
    unsigned done = 0;
    u64 start = nanoseconds();
    while (!done && nanoseconds() - start < 5000000000ull)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier_address)
                     : "memory");
    for (int i = 0; i < count; i++)
        out[i] = tile[i];
}
#endif
}
