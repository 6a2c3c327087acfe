// SM3 of many messages, one in each thread. PCIe bounds it long before the card does.
#include "sm3.cuh"

KERNEL(sm3, 8) { store_number(s.out[0].at(thread), hash_message<SM3>(nullptr, s.in[0].at(thread), s.in[0].length(thread))); }
