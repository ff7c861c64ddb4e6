// NVIDIA's driver. STUB_DRIVER is its version of CUDA, such as 12.8, or `mismatched` if it does not
// start. STUB_GPUS lists compute capabilities, each followed by a space or first by one of:
//   b  it is busy, so no context can be made     i  it is integrated
//   f  it has fallen off the bus                 s  it has a sticky fault at the first wait
// STUB_REFUSES may name one of the functions for graphs, which then fails.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NO_DEVICE = 100, UNAVAILABLE = 46, INVALID_CONTEXT = 201, NO_BINARY = 209, NEWER_PTX = 222,
       CONTAINED = 226, MISMATCH = 803, CAPTURE_UNSUPPORTED = 900, UNKNOWN = 999 };

typedef struct { int capability; char trait; } Gpu;
static Gpu gpus[8];
static int count, major, minor;
long stubCounts[4];

// A context is its GPU's address. Each thread has a stack of them, with none at the bottom.
static _Thread_local Gpu *stack[8];
static _Thread_local int top;
#define NEEDS_CONTEXT if (!stack[top]) return INVALID_CONTEXT

int cuInit(unsigned flags) {
    if (!strcmp(getenv("STUB_DRIVER"), "mismatched")) return MISMATCH;
    sscanf(getenv("STUB_DRIVER"), "%d.%d", &major, &minor);
    for (char *at = getenv("STUB_GPUS"); *at; count++) {
        gpus[count].capability = strtol(at, &at, 10);
        if (*at) gpus[count].trait = *at++;
    }
    return count ? 0 : NO_DEVICE;
}

int cuDriverGetVersion(int *version) { *version = 1000 * major + 10 * minor; return 0; }
int cuGetErrorString(int status, const char **text) { *text = "stub error"; return 0; }
int cuDeviceGetCount(int *to) { *to = count; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1 << 30; return 0; }

int cuDeviceGetName(char *name, int room, int device) {
    snprintf(name, room, "Stub %d", gpus[device].capability);
    return gpus[device].trait == 'f' ? UNKNOWN : 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    const int values[128] = {
        [1] = 1024, [10] = 32, [16] = 20, [18] = gpus[device].trait == 'i', [97] = 48 << 10,
        [75] = gpus[device].capability / 10, [76] = gpus[device].capability % 10,
    };
    *value = attribute < 128 ? values[attribute] : 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(Gpu **context, int device) {
    *context = &gpus[device];
    return gpus[device].trait == 'b' ? UNAVAILABLE : 0;
}

int cuCtxGetCurrent(Gpu **context) { *context = stack[top]; return 0; }
int cuCtxSetCurrent(Gpu *context) { stack[top] = context; return 0; }
int cuCtxPushCurrent_v2(Gpu *context) { stack[++top] = context; stubCounts[3]++; return 0; }
int cuCtxPopCurrent_v2(Gpu **context) { *context = stack[top--]; return 0; }
int cuCtxGetDevice(int *device) { NEEDS_CONTEXT; *device = stack[top] - gpus; return 0; }
int cuStreamCreate(void **stream) { NEEDS_CONTEXT; *stream = malloc(1); return 0; }
int cuStreamSynchronize(void) { NEEDS_CONTEXT; return stack[top]->trait == 's' ? CONTAINED : 0; }
int cuMemAlloc_v2(void **to, size_t bytes) { NEEDS_CONTEXT; *to = calloc(1, bytes); return 0; }
int cuMemHostAlloc(void **to, size_t bytes) { NEEDS_CONTEXT; *to = malloc(bytes); return 0; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuFuncGetAttribute(int *value, int attribute) { *value = attribute ? 0 : 1024; return 0; }

// A graph is the number of its launches. `stubCounts` has the launches that were made one by one,
// those that graphs made, the graphs that were instantiated, and the times a context was pushed.
static long capturing, captured;

static int refuses(const char *function) {
    const char *named = getenv("STUB_REFUSES");
    return named && !strcmp(named, function);
}

int cuLaunchKernelEx(void) { NEEDS_CONTEXT; capturing ? captured++ : stubCounts[0]++; return 0; }
int cuStreamIsCapturing(void *stream, int *status) { *status = capturing; return 0; }

int cuStreamBeginCapture_v2(void) {
    NEEDS_CONTEXT;
    if (capturing || refuses(__func__)) return CAPTURE_UNSUPPORTED;
    capturing = 1, captured = 0;
    return 0;
}

int cuStreamEndCapture(void *stream, long *graph) {
    capturing = 0, *graph = captured;
    return refuses(__func__) ? CAPTURE_UNSUPPORTED : 0;
}

int cuGraphInstantiateWithFlags(long *executable, long graph) {
    if (refuses(__func__)) return UNKNOWN;
    *executable = graph, stubCounts[2]++;
    return 0;
}

int cuGraphLaunch(long executable) {
    NEEDS_CONTEXT;
    if (capturing || refuses(__func__)) return UNKNOWN;
    stubCounts[1] += executable;
    return 0;
}

int cuModuleLoadData(void **module, const char *image) {
    NEEDS_CONTEXT;
    int own = stack[top]->capability, wanted = atoi(strchr(image, '_') + 1), by_major, by_minor;
    sscanf(strstr(image, "by"), "by %d.%d", &by_major, &by_minor);
    if (*image == 's' ? wanted != own || by_major > major : wanted > own) return NO_BINARY;
    if (*image == 'c' && 100 * by_major + by_minor > 100 * major + minor) return NEWER_PTX;
    fprintf(stderr, "loaded %s\n", image);
    return 0;
}
