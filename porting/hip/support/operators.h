// HIP gives vector types such as `float4` operators of their own, and CUDA does not. Where the program defines one too,
// this attribute breaks the tie in the program's favour.
#ifndef HIP_SUPPORT_OPERATORS_H
#define HIP_SUPPORT_OPERATORS_H

#ifdef __clang__
#define PORTED_OWN_OPERATOR __attribute__((enable_if(true, "")))
#else
#define PORTED_OWN_OPERATOR
#endif

#endif
