// The C entry points around one instance. The generated source defines Instance and kRank first.
// Every byte of this file is part of the cache key: an edit rebuilds all instances.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <string>

// Mirrors `_Problem` in library.py. Lengths and element strides are ordered G, N, C, spatial (G, K, C
// for the weights; G, N, K for the output) whatever the layout, and channels are per group.
struct Problem
{
    const void* x;
    const void* w;
    void* out;
    void* workspace;
    int32_t x_lengths[6], x_strides[6];
    int32_t w_lengths[6], w_strides[6];
    int32_t out_lengths[6], out_strides[6];
    int32_t stride[3], dilation[3], padding[3];
};

enum Status : int
{
    kOk      = 0,
    kRefused = 1,
    kFailed  = 2,
};

namespace {

thread_local std::string last_error;

template <int Count>
std::array<ck::index_t, Count> first(const int32_t* values)
{
    std::array<ck::index_t, Count> result;
    std::copy_n(values, Count, result.begin());
    return result;
}

auto make_argument(const Problem& p)
{
    constexpr int kDims = kRank + 3;
    using NoExtras      = std::array<std::array<ck::index_t, kDims>, 0>;
    auto argument       = Instance::MakeArgument(p.x, p.w, std::array<const void*, 0>{}, p.out,
                                           first<kDims>(p.x_lengths), first<kDims>(p.x_strides),
                                           first<kDims>(p.w_lengths), first<kDims>(p.w_strides),
                                           NoExtras{}, NoExtras{},
                                           first<kDims>(p.out_lengths), first<kDims>(p.out_strides),
                                           first<kRank>(p.stride), first<kRank>(p.dilation),
                                           first<kRank>(p.padding), first<kRank>(p.padding),
                                           {}, {}, {});
    if(p.workspace)
        Instance{}.SetWorkSpacePointer(&argument, p.workspace);
    return argument;
}

// No C++ exception may cross into the caller.
template <typename Body>
Status guarded(Body body)
{
    try
    {
        return body();
    }
    catch(const std::exception& error)
    {
        last_error = error.what();
    }
    catch(...)
    {
        last_error = "unknown C++ exception";
    }
    return kFailed;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

// CK's own description of the instance.
const char* gfxkernels_ck_name()
{
    static const std::string name = Instance{}.GetTypeString();
    return name.c_str();
}

// Why this thread's last call returned kFailed.
const char* gfxkernels_ck_error() { return last_error.c_str(); }

Status gfxkernels_ck_workspace(const Problem* problem, uint64_t* bytes)
{
    return guarded([&] {
        const auto argument = make_argument(*problem);
        *bytes              = Instance{}.GetWorkSpaceSize(&argument);
        return kOk;
    });
}

Status gfxkernels_ck_supports(const Problem* problem)
{
    return guarded([&] { return Instance::IsSupportedArgument(make_argument(*problem)) ? kOk : kRefused; });
}

// Queues the convolution on the stream, and does not wait for it.
Status gfxkernels_ck_run(const Problem* problem, hipStream_t stream)
{
    return guarded([&] {
        const auto argument = make_argument(*problem);
        if(!Instance::IsSupportedArgument(argument))
            return kRefused;
        Instance::MakeInvoker().Run(argument, StreamConfig{stream});
        return kOk;
    });
}

} // extern "C"
#pragma GCC visibility pop
