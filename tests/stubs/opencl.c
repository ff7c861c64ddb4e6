// An OpenCL loader with one platform. STUB_OPENCL has a letter for each device:
//   d  a discrete GPU      o  a GPU of OpenCL 1.1           g  a GPU whose kernels allow 32 lanes
//   i  an integrated GPU   b  a GPU that makes no context   l  a GPU whose kernels of more than
//   c  a CPU               a  an accelerator                   32 lanes overflow local memory

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_AVAILABLE = -2, OUT_OF_RESOURCES = -5, INVALID_VALUE = -30, INVALID_GROUP_SIZE = -54 };
enum { LOCAL_BYTES = 32 << 10, FEW_LANES = 32 };

// A device, its context and its queue are all the address of its letter.
typedef const char *Device;
typedef struct { char *source; } Program;
typedef struct { size_t lanes; } Kernel;

static int answer(const void *value, size_t bytes, size_t room, void *to, size_t *len) {
    if (len) *len = bytes;
    if (to) memcpy(to, value, bytes);
    return 0;
}
#define TEXT(text) answer(text, strlen(text) + 1, room, to, len)
#define NUMBER(number) answer(&(uint64_t){number}, 8, room, to, len)

int clGetPlatformIDs(unsigned room, const char **platforms, unsigned *count) {
    if (count) *count = 1;
    if (platforms) *platforms = "platform";
    return 0;
}

int clGetDeviceIDs(void *platform, uint64_t type, unsigned room, Device *devices, unsigned *count) {
    const char *letters = getenv("STUB_OPENCL");
    if (count) *count = strlen(letters);
    for (unsigned i = 0; i < room; i++) devices[i] = letters + i;
    return 0;
}

int clGetDeviceInfo(Device device, unsigned key, size_t room, void *to, size_t *len) {
    char name[] = {'S', 't', 'u', 'b', ' ', *device, 0};
    switch (key) {
    case 0x1000: return NUMBER(*device == 'c' ? 2 : *device == 'a' ? 8 : 4);
    case 0x1002: return NUMBER(16);
    case 0x1004: case 0x1005: return NUMBER(256);
    case 0x1010: case 0x101F: return NUMBER(1 << 30);
    case 0x1017: return NUMBER(1024);
    case 0x1023: return NUMBER(LOCAL_BYTES);
    case 0x1026: case 0x1027: case 0x1028: return NUMBER(1);
    case 0x102B: return TEXT(name);
    case 0x102F: return TEXT(*device == 'o' ? "OpenCL 1.1 Stub" : "OpenCL 1.2 Stub");
    case 0x1035: return NUMBER(*device == 'i' || *device == 'c');
    default: return INVALID_VALUE;
    }
}

Device clCreateContext(void *properties, unsigned count, Device *device, void *notify, void *data, int *status) {
    *status = **device == 'b' ? NOT_AVAILABLE : 0;
    return *device;
}

Device clCreateCommandQueue(Device context) { return context; }
void * clCreateBuffer(Device context, uint64_t flags, size_t bytes) { return malloc(1); }
void * clEnqueueMapBuffer(void *queue, void *memory, int blocking, uint64_t flags, size_t offset, size_t bytes) { return malloc(bytes); }

Program * clCreateProgramWithSource(Device context, unsigned count, char **source, size_t *len) {
    Program *program = malloc(sizeof *program);
    *program = (Program){strndup(*source, *len)};
    return program;
}

// A kernel's group size is in the last attribute before its name.
Kernel * clCreateKernel(Program *program, const char *name) {
    char declaration[256];
    snprintf(declaration, sizeof declaration, "void %s(", name);
    const char *end = strstr(program->source, declaration), *attribute = "reqd_work_group_size(";
    Kernel *kernel = calloc(1, sizeof *kernel);
    for (char *at = program->source; (at = strstr(at, attribute)) && at < end; at++)
        kernel->lanes = atoi(at + strlen(attribute));
    return kernel;
}

int clGetKernelWorkGroupInfo(Kernel *kernel, Device device, unsigned key, size_t room, void *to, size_t *len) {
    if (key == 0x11B0) return NUMBER(*device == 'g' ? FEW_LANES : 256);
    return NUMBER(key == 0x11B2 && *device == 'l' && kernel->lanes > FEW_LANES ? LOCAL_BYTES + 1 : 0);
}

int clEnqueueNDRangeKernel(Device queue, Kernel *kernel, unsigned rank, size_t *offset, size_t *global, size_t *local) {
    if (*local > FEW_LANES && *queue == 'g') return INVALID_GROUP_SIZE;
    if (*local > FEW_LANES && *queue == 'l') return OUT_OF_RESOURCES;
    fprintf(stderr, "launched %zu lanes\n", *local);
    return 0;
}
