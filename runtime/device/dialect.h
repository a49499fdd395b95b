/* Makes CUDA and OpenCL C look like the C that the kernels are written in. It opens every program of a device.
 *
 * A kernel has no barriers and no memory of its group: each thread writes only what is its own. So one text serves
 * both, and no result depends on how the threads are scheduled. */
#define LRNN_ON_DEVICE

#ifdef __OPENCL_VERSION__

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef uint uint32_t;
typedef ulong uint64_t;
#define LRNN_ENTRY __kernel void
#define LRNN_GLOBAL __global
#define LRNN_TABLE __constant
#define LRNN_IN_TABLE __constant
#define LRNN_INLINE static inline
#define LRNN_ALIGNED __attribute__((aligned(16)))
#define LRNN_THREAD ((uint64_t)get_global_id(0))
#define LRNN_ATOMIC_MIN atomic_min

#else

typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define LRNN_ENTRY extern "C" __global__ void
#define LRNN_GLOBAL
#define LRNN_TABLE static __device__ const
#define LRNN_IN_TABLE const
#define LRNN_INLINE static __forceinline__
#define LRNN_ALIGNED __align__(16)
#define LRNN_THREAD ((uint64_t)blockIdx.x * blockDim.x + threadIdx.x)
#define LRNN_ATOMIC_MIN atomicMin

#endif

#define LRNN_NONE 0xffffffffu
#define LRNN_IS_NAN isnan
#define LRNN_LIBM(name) name

#ifdef LRNN_DOUBLE
typedef double lrnn_real;
#else
typedef float lrnn_real;
#endif

/* What kernels/vector_math.h gives the formulas on the CPU. */
typedef lrnn_real lrnn_vector;
#define lrnn_splat_16(x) ((lrnn_real)(x))
#define lrnn_select_16(test, yes, no) ((test) ? (yes) : (no))
#define lrnn_vector_abs fabs
#define lrnn_vector_exp exp
#define lrnn_vector_log log
#define lrnn_vector_sqrt sqrt
#define lrnn_vector_tanh tanh
#define lrnn_deviation sqrt

LRNN_INLINE lrnn_real lrnn_larger_16(lrnn_real a, lrnn_real b) {
    return a > b ? a : b;
}

LRNN_INLINE lrnn_real lrnn_smaller_16(lrnn_real a, lrnn_real b) {
    return a < b ? a : b;
}

LRNN_INLINE lrnn_real lrnn_at_least(lrnn_real x, lrnn_real least) {
    return lrnn_larger_16(least, x);
}

LRNN_INLINE lrnn_real lrnn_at_most(lrnn_real x, lrnn_real most) {
    return lrnn_smaller_16(most, x);
}
