//! Static, resource and dynamic features of OpenCL and CUDA kernels.
