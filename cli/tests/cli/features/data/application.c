// An OpenCL application for `vcl characterize` to run. Its first argument picks what it does.
// It opens the loader at run time, and declares what it needs, so it builds with no OpenCL headers.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void* Handle;
typedef unsigned long Flags;
enum { READ_WRITE = 1, USE_HOST = 8, COPY_HOST = 32, HOST_NO_ACCESS = 512, OUT_OF_ORDER = 1, MAP_READ = 1, MAP_WRITE = 2 };
enum { BINARY_SIZES = 0x1165, BINARIES = 0x1166, REGION = 0x1220, N = 256 };

#define API(F) \
  F(int, clGetPlatformIDs, unsigned, Handle*, unsigned*) \
  F(int, clGetDeviceIDs, Handle, Flags, unsigned, Handle*, unsigned*) \
  F(Handle, clCreateContext, void*, unsigned, Handle*, void*, void*, int*) \
  F(Handle, clCreateCommandQueue, Handle, Handle, Flags, int*) \
  F(Handle, clCreateProgramWithSource, Handle, unsigned, const char**, size_t*, int*) \
  F(Handle, clCreateProgramWithBinary, Handle, unsigned, Handle*, size_t*, char**, int*, int*) \
  F(int, clBuildProgram, Handle, unsigned, Handle*, const char*, void*, void*) \
  F(int, clCompileProgram, Handle, unsigned, Handle*, const char*, unsigned, Handle*, const char**, void*, void*) \
  F(Handle, clLinkProgram, Handle, unsigned, Handle*, const char*, unsigned, Handle*, void*, void*, int*) \
  F(int, clGetProgramInfo, Handle, unsigned, size_t, void*, size_t*) \
  F(Handle, clCreateKernel, Handle, const char*, int*) \
  F(int, clSetKernelArg, Handle, unsigned, size_t, const void*) \
  F(int, clSetKernelArgSVMPointer, Handle, unsigned, const void*) \
  F(void*, clSVMAlloc, Handle, Flags, size_t, unsigned) \
  F(Handle, clCreateBuffer, Handle, Flags, size_t, void*, int*) \
  F(Handle, clCreateSubBuffer, Handle, Flags, unsigned, size_t*, int*) \
  F(Handle, clCreateUserEvent, Handle, int*) \
  F(int, clSetUserEventStatus, Handle, int) \
  F(int, clEnqueueReadBuffer, Handle, Handle, int, size_t, size_t, void*, unsigned, Handle*, Handle*) \
  F(int, clEnqueueWriteBuffer, Handle, Handle, int, size_t, size_t, void*, unsigned, Handle*, Handle*) \
  F(int, clEnqueueSVMMemcpy, Handle, int, void*, void*, size_t, unsigned, Handle*, Handle*) \
  F(int*, clEnqueueMapBuffer, Handle, Handle, int, Flags, size_t, size_t, unsigned, Handle*, Handle*, int*) \
  F(int, clEnqueueUnmapMemObject, Handle, Handle, void*, unsigned, Handle*, Handle*) \
  F(int, clEnqueueNDRangeKernel, Handle, Handle, unsigned, size_t*, size_t*, size_t*, unsigned, Handle*, Handle*) \
  F(int, clFinish, Handle)
#define DECLARE(RESULT, NAME, ...) static RESULT (*NAME)(__VA_ARGS__);
#define LOAD(RESULT, NAME, ...) NAME = dlsym(loader, #NAME);
API(DECLARE)

// The writes that `repeat` makes tell what it read, and those of `chain` whether `a` and `b` alias.
static const char* SOURCE =
    "kernel void repeat(global const int* n, global volatile int* x) { for (int i = 0; i < n[0] * TIMES; i++) x[1] = i; }"
    "kernel void chain(global int* a, global volatile int* b, int at) { a[at] = 5; for (int i = b[0]; i > 0; i--) b[1] = i; }"
    "kernel void turn(global int* x, local int* tile, global int* none) {"
    "  int i = get_global_id(0), l = get_local_id(0); tile[l] = x[i]; barrier(CLK_LOCAL_MEM_FENCE);"
    "  x[i] = none ? 0 : tile[get_local_size(0) - 1 - l] + get_work_dim(); }"
    "kernel void hop(global int* x, global volatile int* out, int at) {"
    "  for (int i = x[at]; i > 0; i--) out[0] = i; x[at] = 0; }"
    "kernel void sweep(global int* x) { x[get_global_id(0)]++; }"
    "kernel void crash(global int* x) { x[1L << 44] = 1; }"
    "kernel void stray(global int* x) { x[0] = x[256]; }";

static Handle device, context, queue, program;
static int values[N];

static Handle source(const char* text) { return clCreateProgramWithSource(context, 1, &text, 0, 0); }
static Handle buffer(int first, Flags flags) {
  int data[N] = {first};
  return clCreateBuffer(context, COPY_HOST | flags, sizeof data, data, 0);
}
static Handle kernel(const char* name, Handle a, Handle b) {
  Handle made = clCreateKernel(program, name, 0);
  clSetKernelArg(made, 0, sizeof a, &a);
  if (b) clSetKernelArg(made, 1, sizeof b, &b);
  return made;
}
static void once(Handle on, Handle what, Handle* after) {
  size_t one = 1;
  if (clEnqueueNDRangeKernel(on, what, 1, 0, &one, &one, after != 0, after, 0)) exit(9);
}
static void repeat(Handle count) { once(queue, kernel("repeat", count, buffer(0, 0)), 0); }
static void chain(Handle a, Handle b, int at) {
  Handle made = kernel("chain", a, b);
  clSetKernelArg(made, 2, sizeof at, &at);
  once(queue, made, 0);
}
static void* thread(void* count) {
  Handle own = clCreateCommandQueue(context, device, 0, 0);
  for (int i = 0; i < 3; i++) once(own, kernel("repeat", buffer((size_t)count, 0), buffer(0, 0)), 0);
  clFinish(own);
  return 0;
}

static void plain(void) {
  for (int i = 0; i < N; i++) values[i] = i;
  Handle x = clCreateBuffer(context, READ_WRITE, sizeof values, 0, 0), turn = kernel("turn", x, 0);
  clEnqueueWriteBuffer(queue, x, 0, 0, sizeof values, values, 0, 0, 0);
  clSetKernelArg(turn, 1, sizeof values, 0);
  clSetKernelArg(turn, 2, sizeof x, 0);
  size_t offset = 192, global = 64, local = 16, too_large = 1 << 30;
  if (!clEnqueueNDRangeKernel(queue, turn, 1, 0, &too_large, &too_large, 0, 0, 0)) exit(9);
  clEnqueueNDRangeKernel(queue, turn, 1, &offset, &global, &local, 0, 0, 0);
  clEnqueueReadBuffer(queue, x, 1, 0, sizeof values, values, 0, 0, 0);
  printf("result %d\n", values[192]);
  clEnqueueNDRangeKernel(queue, turn, 1, 0, &global, 0, 0, 0, 0);
  for (int count = 1; count <= 3; count++) repeat(buffer(count, 0));
}

static void memory(void) {
  Handle whole = buffer(0, 0);
  chain(whole, whole, 0);
  size_t part[] = {512, 128}, apart[] = {768, 128};
  chain(whole, clCreateSubBuffer(whole, 0, REGION, part, 0), 128);
  chain(clCreateSubBuffer(whole, 0, REGION, part, 0), clCreateSubBuffer(whole, 0, REGION, apart, 0), 0);
  repeat(buffer(2, HOST_NO_ACCESS));
  values[0] = 3;
  Handle host = clCreateBuffer(context, USE_HOST, sizeof values, values, 0);
  repeat(host);
  int* mapped = clEnqueueMapBuffer(queue, host, 1, MAP_WRITE, 0, 4, 0, 0, 0, 0);
  *mapped = 4;
  clEnqueueUnmapMemObject(queue, host, mapped, 0, 0, 0);
  repeat(host);
  int *shared = clSVMAlloc(context, READ_WRITE, 256, 0), six = 6;
  clEnqueueSVMMemcpy(queue, 1, shared + 32, &six, 4, 0, 0, 0);
  Handle made = kernel("repeat", 0, buffer(0, 0));
  clSetKernelArgSVMPointer(made, 0, shared + 32);
  once(queue, made, 0);
}

static void hop(Handle x, int at, Handle* after) {
  Handle made = kernel("hop", x, buffer(0, 0));
  clSetKernelArg(made, 2, sizeof at, &at);
  once(queue, made, after);
}

// A buffer that is large enough to be mapped. `hop` clears the count that it finds.
static void large(void) {
  enum { WORDS = 1 << 20 };
  int* data = calloc(WORDS, 4);
  data[0] = 1, data[WORDS / 2] = 2, data[WORDS / 2 + 1] = 3, data[WORDS - 2] = 4, data[WORDS - 1] = 5;
  Handle x = clCreateBuffer(context, COPY_HOST, 4 * WORDS, data, 0), go;
  hop(x, WORDS - 1, 0), hop(x, WORDS - 1, 0);
  size_t half[] = {2 * WORDS, 2 * WORDS};
  hop(clCreateSubBuffer(x, 0, REGION, half, 0), 0, 0);
  void* mapped = clEnqueueMapBuffer(queue, x, 1, MAP_READ, 0, 4, 0, 0, 0, 0);
  hop(x, WORDS / 2 + 1, 0);
  clEnqueueUnmapMemObject(queue, x, mapped, 0, 0, 0);
  clFinish(queue);
  go = clCreateUserEvent(context, 0);
  hop(x, WORDS - 2, &go), hop(x, WORDS - 2, 0);
  clSetUserEventStatus(go, 0);
  clEnqueueReadBuffer(queue, x, 1, 0, 4 * WORDS, data, 0, 0, 0);
  int sum = 0;
  for (int i = 0; i < WORDS; i++) sum += data[i];
  printf("result %d\n", sum);
}

// Launches `sweep` on the first words of a buffer. If `is_held`, all are queued before the first may start.
static void many(int launches, size_t words, size_t touched, int is_held) {
  Handle x = clCreateBuffer(context, COPY_HOST, 4 * words, calloc(words, 4), 0), made = kernel("sweep", x, 0);
  Handle go = is_held ? clCreateUserEvent(context, 0) : 0;
  for (int i = 0; i < launches; i++)
    if (clEnqueueNDRangeKernel(queue, made, 1, 0, &touched, 0, is_held, is_held ? &go : 0, 0)) exit(9);
  if (is_held) clSetUserEventStatus(go, 0);
  clFinish(queue);
  char line[256];
  for (FILE* status = fopen("/proc/self/status", "r"); status && fgets(line, sizeof line, status);)
    if (!strncmp(line, "VmHWM:", 6)) printf("%ld\n", atol(line + 6));
}

static void concurrent(void) {
  // The count is written on another queue, and only after the launch has been enqueued.
  Handle other = clCreateCommandQueue(context, device, OUT_OF_ORDER, 0), count = buffer(0, 0);
  Handle go = clCreateUserEvent(context, 0), written;
  values[0] = 7;
  clEnqueueWriteBuffer(other, count, 0, 0, 4, values, 1, &go, &written);
  once(queue, kernel("repeat", count, buffer(0, 0)), &written);
  clSetUserEventStatus(go, 0);
  clFinish(other), clFinish(queue);
  pthread_t threads[2];
  for (size_t i = 0; i < 2; i++) pthread_create(&threads[i], 0, thread, (void*)(i + 1));
  for (size_t i = 0; i < 2; i++) pthread_join(threads[i], 0);
}

static void programs(void) {
  size_t size;
  clGetProgramInfo(program, BINARY_SIZES, sizeof size, &size, 0);
  char* binary = malloc(size);
  clGetProgramInfo(program, BINARIES, sizeof binary, &binary, 0);
  program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, 0, 0);
  clBuildProgram(program, 0, 0, "", 0, 0);
  repeat(buffer(1, 0));

  const char* name = "sub/times.h";
  Handle header = source("int times(void);"), parts[2] = {
      source("int times(void) { return THREE; }"),
      source("#include \"sub/times.h\"\n"
             "kernel void repeat(global int* n, global volatile int* x) { for (int i = 0; i < n[0] * times(); i++) x[1] = i; }")};
  clCompileProgram(parts[0], 1, &device, "-D THREE=3", 0, 0, 0, 0, 0);
  clCompileProgram(parts[1], 1, &device, "", 1, &header, &name, 0, 0);
  program = clLinkProgram(context, 1, &device, "", 2, parts, 0, 0, 0);
  repeat(buffer(1, 0));
}

// One source under three sets of options, all built before the first launch. One is never launched.
static void variants(void) {
  Handle first = program, second = source(SOURCE), unused = source(SOURCE);
  clBuildProgram(second, 1, &device, "-w -D TIMES=4", 0, 0);
  clBuildProgram(unused, 0, 0, "-w -D TIMES=5", 0, 0);
  Handle order[] = {second, first, second};
  for (int i = 0; i < 3; i++) program = order[i], repeat(buffer(1, 0));
}

int main(int count, char** arguments) {
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW);
  API(LOAD)
  // A newer loader than the tests have would drop a layer without this entry.
  if (!dlsym(dlopen(getenv("OPENCL_LAYERS"), RTLD_NOW), "clInitLayerWithProperties")) return 8;
  Handle platform;
  clGetPlatformIDs(1, &platform, 0);
  clGetDeviceIDs(platform, 0xffffffff, 1, &device, 0);
  context = clCreateContext(0, 1, &device, 0, 0, 0);
  queue = clCreateCommandQueue(context, device, 0, 0);
  program = source(SOURCE);
  if (clBuildProgram(program, 0, 0, "-w -D TIMES=10", 0, 0)) return 9;
  const char* mode = count > 1 ? arguments[1] : "plain";
  if (!strcmp(mode, "plain")) plain();
  if (!strcmp(mode, "memory")) memory();
  if (!strcmp(mode, "concurrent")) concurrent();
  if (!strcmp(mode, "programs")) programs();
  if (!strcmp(mode, "variants")) variants();
  if (!strcmp(mode, "large")) large();
  if (!strcmp(mode, "many")) many(atoi(arguments[2]), atol(arguments[3]), atol(arguments[4]), count > 5);
  if (!strcmp(mode, "crashing")) once(queue, kernel("crash", buffer(0, 0), 0), 0);
  if (!strcmp(mode, "failing")) {
    size_t part[] = {0, 16};
    once(queue, kernel("stray", clCreateSubBuffer(clCreateBuffer(context, READ_WRITE, 4096, 0, 0), 0, REGION, part, 0), 0), 0);
    repeat(buffer(1, 0));
    clFinish(queue);
    abort();
  }
  return clFinish(queue);
}
