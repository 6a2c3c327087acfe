// ECDSA and BIP-340 on secp256k1.
#include "signature.cuh"
// It needs the options that the header above sets.
#include "endomorphism.cuh"

using Scheme = ECDSA<Secp256k1Curve, SHA256>;
#include "chains.cuh"
