// The usual ways for workgroups to hand data on. Each `sound_` check is right, and its twins lack one thing.
#include "common.h"

#include <hip/hip_cooperative_groups.h>

constexpr int BLOCKS = 6, THREADS = 128, AGENT = __HIP_MEMORY_SCOPE_AGENT;

int* zeros(int count = BLOCKS * THREADS)
{
    return static_cast<int*>(std::memset(managed<int>(count), 0, count * sizeof(int)));
}

#define RUN(kernel, expected)                             \
    int* out = zeros();                                   \
    kernel<<<BLOCKS, THREADS>>>(out, zeros(), zeros());   \
    OK(hipDeviceSynchronize());                           \
    EXPECT(out[0] == (expected))

template <bool BEFORE, bool AFTER>
__global__ void last_block(int* out, int* partials, int* count)
{
    __shared__ bool last;
    if(threadIdx.x == 0)
    {
        partials[blockIdx.x] = blockIdx.x + 1;
        if(BEFORE) __threadfence();
        last = atomicAdd(count, 1) == BLOCKS - 1;
    }
    __syncthreads();
    if(!last) return;
    if(AFTER) __threadfence();
    if(threadIdx.x >= THREADS - BLOCKS) atomicAdd(out, partials[THREADS - 1 - threadIdx.x]);
    if(threadIdx.x == 0) *count = 0;
}

CHECK(sound_last_block) { RUN((last_block<true, true>), 21); }
CHECK(last_block_unreleased) { RUN((last_block<false, true>), 21); }
CHECK(sound_last_block_with_one_fence) { RUN((last_block<true, false>), 21); }

// What one wave loads after its fence does not spoil the fence of another.
__global__ void last_block_beside_a_reader(int* out, int* partials, int* count, int* table)
{
    __shared__ int last, entry;
    if(threadIdx.x == 0) partials[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if(threadIdx.x == THREADS - 1) entry = table[threadIdx.x % 2];
    __syncthreads();
    if(threadIdx.x == 0) last = atomicAdd(count, 1) == BLOCKS - 1;
    __syncthreads();
    if(last && threadIdx.x < BLOCKS) atomicAdd(out, partials[threadIdx.x] + entry);
}

CHECK(sound_last_block_beside_a_reader)
{
    int* out = zeros();
    last_block_beside_a_reader<<<BLOCKS, THREADS>>>(out, zeros(), zeros(), zeros(2));
    OK(hipDeviceSynchronize());
    EXPECT(out[0] == 21);
}

template <int SCOPE, bool ARRIVE>
__global__ void grid_barrier(int* out, int* staged, int* count)
{
    int me     = blockIdx.x * THREADS + threadIdx.x;
    staged[me] = me + 1;
    if(ARRIVE) __syncthreads();
    if(threadIdx.x == 0)
    {
        __hip_atomic_fetch_add(count, 1, __ATOMIC_RELEASE, SCOPE);
        while(__hip_atomic_load(count, __ATOMIC_RELAXED, AGENT) < BLOCKS) {}
        __hip_atomic_load(count, __ATOMIC_ACQUIRE, SCOPE);
    }
    __syncthreads();
    out[me] = staged[BLOCKS * THREADS - 1 - me];
}

CHECK(sound_grid_barrier) { RUN((grid_barrier<AGENT, true>), BLOCKS * THREADS); }
CHECK(grid_barrier_of_workgroup_scope) { RUN((grid_barrier<__HIP_MEMORY_SCOPE_WORKGROUP, true>), BLOCKS * THREADS); }
CHECK(grid_barrier_of_one_wave) { RUN((grid_barrier<AGENT, false>), BLOCKS * THREADS); }

__global__ void cooperative(int* out, int* staged)
{
    int me     = blockIdx.x * THREADS + threadIdx.x;
    staged[me] = me + 1;
    cooperative_groups::this_grid().sync();
    out[me] = staged[BLOCKS * THREADS - 1 - me];
}

CHECK(sound_grid_sync)
{
    int *out = zeros(), *staged = zeros();
    void* arguments[] = {&out, &staged};
    OK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(cooperative), BLOCKS, THREADS, arguments, 0, nullptr));
    OK(hipDeviceSynchronize());
    EXPECT(out[0] == BLOCKS * THREADS);
}

template <int STORE, int LOAD, int SCOPE = AGENT>
__global__ void chain(int* out, int* sums, int* flags)
{
    int me = blockIdx.x, sum = 1;
    if(threadIdx.x) return;
    if(me)
    {
        while(!__hip_atomic_load(flags + me - 1, LOAD, SCOPE)) {}
        sum += sums[me - 1];
    }
    sums[me] = sum;
    __hip_atomic_store(flags + me, 1, STORE, AGENT);
    if(me == BLOCKS - 1) *out = sum;
}

CHECK(sound_chain) { RUN((chain<__ATOMIC_RELEASE, __ATOMIC_ACQUIRE>), BLOCKS); }
CHECK(chain_unreleased) { RUN((chain<__ATOMIC_RELAXED, __ATOMIC_ACQUIRE>), BLOCKS); }
CHECK(chain_unacquired) { RUN((chain<__ATOMIC_RELEASE, __ATOMIC_RELAXED>), BLOCKS); }

// The value is its own flag, so nothing needs a fence. The poll must still look past the caches.
template <int SCOPE>
__global__ void look_back(int* out, int* sums, int*)
{
    int me = blockIdx.x, sum = 0;
    if(threadIdx.x) return;
    while(me && !(sum = __hip_atomic_load(sums + me - 1, __ATOMIC_RELAXED, SCOPE))) {}
    __hip_atomic_store(sums + me, sum + 1, __ATOMIC_RELAXED, AGENT);
    if(me == BLOCKS - 1) *out = sum + 1;
}

CHECK(sound_look_back) { RUN(look_back<AGENT>, BLOCKS); }
CHECK(look_back_in_the_cache) { RUN(look_back<__HIP_MEMORY_SCOPE_WAVEFRONT>, BLOCKS); }

__global__ void follow(int* out, int* cells, int* count)
{
    void** links = reinterpret_cast<void**>(cells);
    if(threadIdx.x) return;
    links[blockIdx.x] = blockIdx.x ? links + blockIdx.x - 1 : nullptr;
    if(__hip_atomic_fetch_add(count, 1, __ATOMIC_ACQ_REL, AGENT) < BLOCKS - 1) return;
    void** link = links + BLOCKS - 1;
    while(*link) link = static_cast<void**>(*link);
    *out = link == links;
}

CHECK(sound_list_that_others_linked) { RUN(follow, 1); }

template <bool FENCES>
__global__ void locked(int* out, int*, int* lock)
{
    if(threadIdx.x) return;
    while(atomicCAS(lock, 0, 1)) {}
    if(FENCES) __threadfence();
    *out += 1;
    if(FENCES) __threadfence();
    __hip_atomic_store(lock, 0, __ATOMIC_RELAXED, AGENT);
}

CHECK(sound_lock) { RUN(locked<true>, BLOCKS); }
CHECK(lock_without_fences) { RUN(locked<false>, BLOCKS); }

template <bool CLEARS>
__global__ void compact(int* out, int* slots, int*)
{
    if(CLEARS && blockIdx.x + threadIdx.x == 0) *out = 0;
    __syncthreads();
    if(threadIdx.x % 32 == 1) slots[atomicAdd(out, 1)] = 1;
}

CHECK(sound_compaction) { RUN(compact<false>, BLOCKS * THREADS / 32); }
CHECK(compaction_that_clears_its_counter) { RUN(compact<true>, BLOCKS * THREADS / 32); }

// A stale read only costs a compare-and-swap that fails.
__global__ void insert(int* out, int* table, int*)
{
    int key = (blockIdx.x * THREADS + threadIdx.x) % 50 + 1;
    for(int slot = key * 7 % 16;; ++slot)
    {
        int seen = table[slot];
        if(!seen && !(seen = atomicCAS(table + slot, 0, key))) return void(atomicAdd(out, 1));
        if(seen == key) return;
    }
}

CHECK(sound_hash_table) { RUN(insert, 50); }

__global__ void any(int* out, int*, int*)
{
    if(!*out && threadIdx.x % 3 == blockIdx.x) *out = 1;
}

CHECK(sound_flag_that_all_set) { RUN(any, 1); }
