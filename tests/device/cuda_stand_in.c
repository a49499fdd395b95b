/* A stand-in for CUDA's driver, NVRTC and cuBLAS, so that the CUDA form runs where there is no GPU. It is not one, and
 * shows nothing about speed, or about what only NVIDIA's own code does.
 *
 * It is built against the toolkit's headers, so the names, parameters and constants that device/cuda.c declares for
 * itself meet the real ones. Kernels are compiled as C++ under UBSan, which reports a misaligned access, as a GPU
 * would. Under ASan, a buffer's bounds are checked too. Threads run from the last to the first, against PoCL's order.
 */
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(test) ((test) ? (void)0 : (fprintf(stderr, "%s: runtime error: not %s\n", __func__, #test), abort()))

/* ---- The driver ---- */

static char handle; /* for a context, a stream, an event and cuBLAS */
static _Thread_local int depth;

/* A call that needs a context, and whose work is the rest. */
#define IN_CONTEXT(name, parameters, ...)                                                                              \
    CUresult name parameters {                                                                                         \
        REQUIRE(depth > 0);                                                                                            \
        __VA_ARGS__;                                                                                                   \
        return CUDA_SUCCESS;                                                                                           \
    }
#define ANYWHERE(name, parameters, ...)                                                                                \
    CUresult name parameters {                                                                                         \
        __VA_ARGS__;                                                                                                   \
        return CUDA_SUCCESS;                                                                                           \
    }

static int attribute_of(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return 132;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
        return 1980000;
    default:
        REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
        return 2;
    }
}

static void *allocate(size_t bytes) {
    void *block = NULL;
    REQUIRE(bytes > 0 && posix_memalign(&block, 256, bytes) == 0);
    return block;
}

static void *find_kernel(void *module, const char *name) {
    char symbol[512];
    snprintf(symbol, sizeof symbol, "launch_%s", name);
    void *kernel = dlsym(module, symbol);
    REQUIRE(kernel);
    return kernel;
}

typedef void launcher(unsigned blocks, unsigned threads, void **arguments);

ANYWHERE(cuInit, (unsigned flags), REQUIRE(flags == 0))
ANYWHERE(cuGetErrorString, (CUresult error, const char **text), *text = "an error")
ANYWHERE(cuDeviceGetCount, (int *count), *count = 1)
ANYWHERE(cuDeviceGet, (CUdevice * card, int number), REQUIRE(number == 0), *card = 0)
ANYWHERE(cuDeviceGetName, (char *name, int room, CUdevice card), snprintf(name, (size_t)room, "a stand-in"))
ANYWHERE(cuDeviceTotalMem, (size_t * bytes, CUdevice card), *bytes = (size_t)4 << 30)
ANYWHERE(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice card), *value = attribute_of(which))
ANYWHERE(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice card), *context = (void *)&handle)
ANYWHERE(cuDevicePrimaryCtxRelease, (CUdevice card), REQUIRE(depth == 0))
ANYWHERE(cuCtxPushCurrent, (CUcontext context), REQUIRE(context), depth++)
IN_CONTEXT(cuCtxPopCurrent, (CUcontext * context), depth--)
IN_CONTEXT(cuStreamCreate, (CUstream * stream, unsigned flags), REQUIRE(flags == CU_STREAM_NON_BLOCKING),
           *stream = (void *)&handle)
IN_CONTEXT(cuStreamDestroy, (CUstream stream), REQUIRE(stream))
IN_CONTEXT(cuStreamSynchronize, (CUstream stream), REQUIRE(stream))
IN_CONTEXT(cuEventCreate, (CUevent * event, unsigned flags), REQUIRE(flags == CU_EVENT_DISABLE_TIMING),
           *event = (void *)&handle)
IN_CONTEXT(cuEventDestroy, (CUevent event), REQUIRE(event))
IN_CONTEXT(cuEventRecord, (CUevent event, CUstream stream), REQUIRE(event))
IN_CONTEXT(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), REQUIRE(event))
IN_CONTEXT(cuModuleLoadData, (CUmodule * module, const void *image), memcpy(module, image, sizeof(void *)))
IN_CONTEXT(cuModuleUnload, (CUmodule module), dlclose(module))
IN_CONTEXT(cuModuleGetFunction, (CUfunction * kernel, CUmodule module, const char *name),
           *kernel = find_kernel(module, name))
IN_CONTEXT(cuMemGetInfo, (size_t * free_bytes, size_t *all), *free_bytes = *all = (size_t)4 << 30)
IN_CONTEXT(cuMemAlloc, (CUdeviceptr * block, size_t bytes), *block = (CUdeviceptr)memset(allocate(bytes), 0xff, bytes))
IN_CONTEXT(cuMemFree, (CUdeviceptr block), free((void *)block))
IN_CONTEXT(cuMemAllocHost, (void **block, size_t bytes), *block = allocate(bytes))
IN_CONTEXT(cuMemFreeHost, (void *block), free(block))
IN_CONTEXT(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),
           memcpy((void *)to, from, bytes))
IN_CONTEXT(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t bytes, CUstream stream),
           memcpy(to, (void *)from, bytes))
IN_CONTEXT(cuMemsetD8Async, (CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream),
           memset((void *)to, byte, bytes))
IN_CONTEXT(cuLaunchKernel,
           (CUfunction kernel, unsigned blocks, unsigned rows, unsigned layers, unsigned threads, unsigned y,
            unsigned z, unsigned shared, CUstream stream, void **arguments, void **extra),
           REQUIRE(blocks > 0 && threads <= 1024 && rows * layers * y * z == 1 && stream && !extra),
           ((launcher *)(uintptr_t)kernel)(blocks, threads, arguments))

/* ---- NVRTC. A program, and its code, is the handle of a loaded library ---- */

static const char prelude[] =
    "#include <math.h>\n"
    "#define __global__\n#define __device__\n#define __forceinline__ inline\n"
    "#define __align__(n) __attribute__((aligned(n)))\n"
    "static struct { unsigned x; } blockIdx, blockDim, threadIdx;\n"
    "static float __int_as_float(int bits) { float x; __builtin_memcpy(&x, &bits, 4); return x; }\n"
    "static void atomicMin(unsigned *at, unsigned x) { *at = x < *at ? x : *at; }\n"
    "template <class T> static T min(T a, T b) { return a < b ? a : b; }\n"
    "template <class T> static T max(T a, T b) { return a > b ? a : b; }\n"
    "template <class... T> static void launch(void (*kernel)(T...), unsigned blocks, unsigned threads, void **at) {\n"
    "    for (blockDim.x = threads, blockIdx.x = blocks; blockIdx.x-- > 0;)\n"
    "        for (threadIdx.x = threads; threadIdx.x-- > 0;) {\n"
    "            void **next = at;\n"
    "            struct in_order { in_order(void (*call)(T...), T... all) { call(all...); } };\n"
    "            in_order{kernel, *(T *)*next++...};\n"
    "        }\n"
    "}\n";

static void write_source(FILE *out, const char *text) {
    fprintf(out, "%s#line 1\n%s\n", prelude, text);
    char macro[64], name[256];
    for (const char *line = text; (line = strstr(line + 1, "\nLRNN_"));)
        if (sscanf(line, " %63[A-Z_](%255[^,)]", macro, name) == 2 && strstr(macro, "_KERNEL"))
            fprintf(out, "extern \"C\" void launch_%s(unsigned b, unsigned t, void **at) { launch(%s, b, t, at); }\n",
                    name, name);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *text, const char *name, int header_count,
                               const char *const *headers, const char *const *names) {
    static int count; /* the loader would take a second library of one name for the first */
    char path[64], command[512];
    snprintf(path, sizeof path, "/tmp/lrnn-kernels-%d-XXXXXX", count++);
    REQUIRE(close(mkstemp(path)) == 0);
    snprintf(command, sizeof command, "%s -w -shared -fPIC -x c++ - -o %s", KERNEL_COMPILER, path);
    FILE *out = popen(command, "w"); // NOLINT(cert-env33-c): the Makefile gives the command
    REQUIRE(out);
    write_source(out, text);
    const bool is_compiled = pclose(out) == 0;
    *program = is_compiled ? dlopen(path, RTLD_NOW) : NULL;
    if (is_compiled && !*program)
        fprintf(stderr, "%s\n", dlerror());
    unlink(path);
    return *program ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    REQUIRE(count > 0 && strcmp(options[0], "--gpu-architecture=sm_90") == 0);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) {
    *bytes = sizeof(void *);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *code) {
    memcpy(code, &program, sizeof(void *));
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    return NVRTC_SUCCESS;
}

/* ---- cuBLAS ---- */

cublasStatus_t cublasCreate(cublasHandle_t *blas) {
    REQUIRE(depth > 0);
    *blas = (void *)&handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t blas) {
    REQUIRE(depth > 0);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t blas, cudaStream_t stream) {
    REQUIRE(blas && stream);
    return CUBLAS_STATUS_SUCCESS;
}

/* This file is not sanitised, so that Python can load it. But ASan sees what libc reads. */
static void check_bounds(const void *matrix, long rows, long cols, long pitch, size_t size) {
    const size_t bytes = rows && cols ? (size_t)((cols - 1) * pitch + rows) * size : 0;
    free(memcpy(malloc(bytes + 1), matrix, bytes));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type
#define GEMM(name, real)                                                                                               \
    cublasStatus_t name(cublasHandle_t blas, cublasOperation_t of_a, cublasOperation_t of_b, int m, int n, int k,      \
                        const real *alpha, const real *a, int lda, const real *b, int ldb, const real *beta, real *c,  \
                        int ldc) {                                                                                     \
        const bool a_is_plain = of_a == CUBLAS_OP_N, b_is_plain = of_b == CUBLAS_OP_N;                                 \
        REQUIRE(blas &&depth > 0 && m >= 0 && n >= 0 && k >= 0 && lda > 0 && ldb > 0 && ldc > 0);                      \
        REQUIRE(lda >= (a_is_plain ? m : k) && ldb >= (b_is_plain ? k : n) && ldc >= m);                               \
        check_bounds(a, a_is_plain ? m : k, a_is_plain ? k : m, lda, sizeof *a);                                       \
        check_bounds(b, b_is_plain ? k : n, b_is_plain ? n : k, ldb, sizeof *b);                                       \
        check_bounds(c, m, n, ldc, sizeof *c);                                                                         \
        for (long j = 0; j < n; j++)                                                                                   \
            for (long i = 0; i < m; i++) {                                                                             \
                real sum = 0;                                                                                          \
                for (long e = 0; e < k; e++)                                                                           \
                    sum += a[a_is_plain ? i + e * lda : e + i * lda] * b[b_is_plain ? e + j * ldb : j + e * ldb];      \
                c[i + j * ldc] = *alpha * sum + (*beta == 0 ? 0 : *beta * c[i + j * ldc]);                             \
            }                                                                                                          \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

GEMM(cublasSgemm, float)
GEMM(cublasDgemm, double)
