// Stands in for <cuda_runtime.h>. Host code is parsed but never compiled, so these declarations
// need only accept the usual calls.
#pragma once

enum cudaError { cudaSuccess };
typedef cudaError cudaError_t;
typedef struct CUevent_st* cudaEvent_t;
enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};

const char* cudaGetErrorName(cudaError_t);
const char* cudaGetErrorString(cudaError_t);

#define VCL_HOST_CALL(NAME) template <class... Arguments> cudaError_t cuda##NAME(Arguments&&...);
VCL_HOST_CALL(GetLastError) VCL_HOST_CALL(PeekAtLastError)
VCL_HOST_CALL(GetDevice) VCL_HOST_CALL(GetDeviceCount) VCL_HOST_CALL(SetDevice)
VCL_HOST_CALL(DeviceSynchronize) VCL_HOST_CALL(ThreadSynchronize) VCL_HOST_CALL(DeviceReset)
VCL_HOST_CALL(Malloc) VCL_HOST_CALL(MallocHost) VCL_HOST_CALL(MallocManaged) VCL_HOST_CALL(MallocPitch)
VCL_HOST_CALL(Free) VCL_HOST_CALL(FreeHost)
VCL_HOST_CALL(Memcpy) VCL_HOST_CALL(Memcpy2D) VCL_HOST_CALL(MemcpyAsync)
VCL_HOST_CALL(MemcpyToSymbol) VCL_HOST_CALL(MemcpyFromSymbol)
VCL_HOST_CALL(Memset) VCL_HOST_CALL(MemsetAsync)
VCL_HOST_CALL(StreamCreate) VCL_HOST_CALL(StreamDestroy) VCL_HOST_CALL(StreamSynchronize)
VCL_HOST_CALL(EventCreate) VCL_HOST_CALL(EventDestroy) VCL_HOST_CALL(EventRecord)
VCL_HOST_CALL(EventSynchronize) VCL_HOST_CALL(EventElapsedTime)
