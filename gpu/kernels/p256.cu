// ECDSA on P-256.
#include "signature.cuh"

using Scheme = P256Scheme;
#include "ec_kernels.cuh"
