// SM9's wide arithmetic on raw limbs, for tests of the carries and bounds that random signatures never
// reach. No release holds this program.
#include "sm9_fp12.cuh"

KERNEL(reduce_wide, 2) {
  Wide t;
  memcpy(&t, s.in[0].at(thread), sizeof t);
  *reinterpret_cast<F*>(s.out[0].at(thread)) = narrow(t);
}

// multiply_and_square writes ab/R, and a²/R.
KERNEL(multiply_and_square, 2) {
  F12 a = *reinterpret_cast<const F12*>(s.in[0].at(thread)), b = *reinterpret_cast<const F12*>(s.in[1].at(thread));
  multiply(b, a, b);
  square(a);
  *reinterpret_cast<F12*>(s.out[0].at(thread)) = b;
  *reinterpret_cast<F12*>(s.out[1].at(thread)) = a;
}
