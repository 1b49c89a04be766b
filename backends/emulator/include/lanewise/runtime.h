// The runtime API and, in files that hold device code, the language's built-ins.
//
// These headers are written with CUDA's names. HIP's are made from them by `backends/emulator/dialects.py`, and what
// is more than a name apart is under LANEWISE_HIP.
#pragma once
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>

#include <lanewise/rewritten.h>

#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __grid_constant__
#define __device_builtin__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __cluster_dims__(...)
#define __forceinline__ LANEWISE_INLINE
#define __noinline__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define CUDARTAPI
#define CUDART_CB

// g++ would ignore this attribute and leave a scalar. An undeclared name makes it a feature that is lacking.
#ifndef __clang__
#define ext_vector_type(n) vector_size(__ext_vector_type_with_gcc)
#define __ext_vector_type__ ext_vector_type
#endif

#include <lanewise/vectors.h>

#include <lanewise/api.h>
#include <lanewise/graphs.h>
#include <lanewise/textures.h>

#ifdef LANEWISE_HIP
#include <lanewise/hip_names.h>
#else
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define CUDART_VERSION 13000
#endif

#ifdef LANEWISE_DEVICE_FILE
#include <lanewise/builtins.h>

#include <lanewise/atomics.h>
#include <lanewise/integers.h>
#include <lanewise/mathematics.h>
#include <lanewise/ptx.h>
#ifdef LANEWISE_HIP
#include <lanewise/wavefronts.h>
#else
#include <lanewise/warps.h>
#endif
#endif
