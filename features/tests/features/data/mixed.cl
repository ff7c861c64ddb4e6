#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

typedef float real;
typedef struct { char tag; double weight; } Item;

inline float window(global const real* x, int at) {
    float taps[8];
    for (int i = 0; i < at; i++) taps[i & 7] = x[i] / (i - at);
    return taps[at & 7];
}

__attribute__((reqd_work_group_size(16, 4, 1)))
__attribute__((work_group_size_hint(8, 8, 1)))
__attribute__((vec_type_hint(uint4)))
kernel void everything(global const real* restrict x, global volatile int* count, local float4* scratch,
                       constant Item* items, Item item, unsigned int n, short2 hop) {
    local float tile[4][17];
    local Item best[3];
    tile[get_local_id(1)][get_local_id(0)] = window(x, n) + window(x + 1, hop.x);
    best[n % 3] = n > 7 ? items[n] : item;
    barrier(CLK_LOCAL_MEM_FENCE);
    scratch[n] = scratch[0].wzyx * tile[hop.y][n >> 2];
    atomic_add(count, best[hop.x / hop.y].tag);
}

#define ENTRY __kernel void
ENTRY images(read_only image2d_t from, write_only image3d_t to, sampler_t sampler) {
    int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    write_imagef(to, at, read_imagef(from, sampler, at.xy));
}

kernel void nothing(void) { printf("%d\n", 1); }
