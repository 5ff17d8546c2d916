// What CK's CMake would generate. An installed CK brings its own, which is found first.
#pragma once

#define CK_ENABLE_INT8 1
#define CK_ENABLE_FP8 1
#define CK_ENABLE_BF8 1
#define CK_ENABLE_FP16 1
#define CK_ENABLE_BF16 1
#define CK_ENABLE_FP32 1
#define CK_ENABLE_FP64 1
#define CK_USE_XDL 1
#define CK_USE_WMMA 1
