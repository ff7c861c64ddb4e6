//! Linear algebra statements compiled to fused, tuned OpenCL and CUDA kernels.
