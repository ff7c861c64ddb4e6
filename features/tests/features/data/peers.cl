// Kernels whose results are compared with PoCL's and Oclgrind's.

// Each tap reloads the tile, so the loop holds two barriers.
kernel void convolve1d(global const float* in, constant float* taps, global float* out, int count, local float* tile) {
    int lane = get_local_id(0), i = get_global_id(0), last = get_local_size(0) - 1;
    float sum = 0;
    for (int tap = 0; tap < count; tap++) {
        tile[last - lane] = in[i - lane + (last - lane) + tap];
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += tile[lane] * taps[tap] + tile[last - lane];
        if (lane == 3)
            printf("item %d, tap %d: %.3f\n", i, tap, sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[i] = sum;
}

inline float tap(local float (*tile)[10], constant float* filter, int x, int y) {
    float sum = 0;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++)
            sum += tile[y + j][x + i] * filter[3 * j + i];
    return sum;
}

kernel void convolve2d(global const float* in, constant float* filter, global float* out, int side) {
    local float tile[10][10];
    int x = get_local_id(0), y = get_local_id(1);
    for (int k = 8 * y + x; k < 100; k += 64) {
        int column = clamp((int)get_group_id(0) * 8 + k % 10 - 1, 0, side - 1);
        int row = clamp((int)get_group_id(1) * 8 + k / 10 - 1, 0, side - 1);
        tile[k / 10][k % 10] = in[row * side + column];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(1) * side + get_global_id(0)] = tap(tile, filter, x, y);
}

kernel void depthwise(global const float* in, global const float* filters, global float* out, int side) {
    int x = get_global_id(0), y = get_global_id(1), channel = get_global_id(2);
    float window[9], sum = 0;
    for (int k = 0; k < 9; k++) {
        int column = x + k % 3 - 1, row = y + k / 3 - 1;
        bool inside = column >= 0 && row >= 0 && column < side && row < side;
        window[k] = inside ? in[(channel * side + row) * side + column] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 9; k++)
        sum += window[(k + x) % 9] * filters[9 * channel + (k + x) % 9];
    out[(channel * side + y) * side + x] = sum;
}

// Groups on the diagonal go straight to global memory, and never meet the barrier.
kernel void transpose(global const float* in, global float* out, int side) {
    local float tile[8][9];
    int x = get_local_id(0), y = get_local_id(1), left = 8 * get_group_id(0), top = 8 * get_group_id(1);
    float value;
    if (left != top) {
        tile[y][x] = in[(top + y) * side + left + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        value = tile[x][y];
    } else {
        value = in[(top + x) * side + left + y];
    }
    out[(left + y) * side + top + x] = value;
}

__attribute__((noinline)) int exchange(local int* sums, int value, int distance) {
    int lane = get_local_id(0);
    sums[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    int earlier = lane >= distance ? sums[lane - distance] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    return earlier;
}

kernel void scan(global const int* in, global int* out, local int* sums) {
    int sum = in[get_global_id(0)];
    for (int distance = 1; distance < get_local_size(0); distance *= 2)
        sum += exchange(sums, sum, distance);
    out[get_global_id(0)] = exchange(sums, sum, 1);
}

kernel void histogram(global const int* in, global int* bins) {
    local int counts[16];
    int lane = get_local_id(0), value = in[get_global_id(0)];
    if (lane < 16)
        counts[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[value & 15]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < 16)
        atomic_add(&bins[lane], counts[lane]);
    atomic_min(&bins[16], value);
    atomic_max((global uint*)&bins[17], value);
    atomic_xor(&bins[18], value);
    atomic_or(&bins[19], value & 0x55);
    atomic_sub(&bins[20], value);
    atomic_dec(&bins[21]);
    for (int seen = 0, old; (old = atomic_cmpxchg(&bins[22], seen, seen + value)) != seen;)
        seen = old;
}

kernel void shade(global const float4* in, global float* out, float4 light) {
    size_t i = get_global_id(0);
    float4 normal = normalize(in[i] + 0.125f), side = cross(normal, light);
    float4 colour = mix(sin(normal), exp(side.wzyx), 0.25f) * dot(normal, light) + sqrt(fabs(in[i]));
    vstore4(select(colour, fma(colour, colour, side), isless(normal, 0)) + length(side.xyz), i, out);
}

// Two values that swap on each trip, in a loop that some groups leave early.
kernel void swap(global int* out) {
    int a = get_local_id(0), b = -1;
    for (int i = 0; i < 6; i++) {
        for (int j = 0; j < i; j++) {
            int t = a;
            a = b + j, b = t;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (i == get_group_id(0))
            break;
    }
    out[get_global_id(0)] = 1000 * a + b;
}

typedef struct { int scale; int offsets[3]; } Affine;
constant int primes[] = {2, 3, 5, 7, 11};

kernel void structures(global Affine* out, Affine given) {
    int i = get_global_id(0);
    Affine own = given;
    own.offsets[i % 3] += given.scale * primes[i % 5];
    out[i] = own;
}

kernel void copies(global const float* in, global float* out) {
    local float tile[32];
    event_t event = async_work_group_strided_copy(tile, in + get_group_id(0), 32, 2, 0);
    wait_group_events(1, &event);
    int lane = get_local_id(0);
    float3 three = vload3(lane, tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore3(three.zxy, lane, tile);
    vstore_half2_rtz(three.xy / 3, 0, (local half*)&tile[24 + lane]);
    tile[24 + lane] = vload_half(1, (local half*)&tile[24 + lane]);
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_copy(out + 32 * get_group_id(0), tile, 32, 0);
    wait_group_events(1, &event);
}
