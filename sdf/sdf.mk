ALL += build/libwarphsm-sdf.so
TEST_NEEDS += build/libwarphsm-sdf.so build/asan/libwarphsm-sdf.so

# PKCS#11's numbers come from package ck, so that the build needs nobody's header.
build/sdf/numbers.h: $(wildcard ck/*.go)
	@mkdir -p $(@D)
	sed -nE 's|.* = (\w+) +// (CK\w+).*|#ifndef \2\n#define \2 \1UL\n#endif|p' $^ >$@

# The handlers of a fork must outlive a dlclose.
build/libwarphsm-sdf.so: SDF_FLAGS = -Wl,-z,defs
build/asan/libwarphsm-sdf.so: SDF_FLAGS = -O0 -g -fsanitize=address,undefined -fno-sanitize-recover=all
build/libwarphsm-sdf.so build/asan/libwarphsm-sdf.so: $(wildcard sdf/*.[ch] include/*.h) build/sdf/numbers.h \
		cshim/calls/cryptoki.h cshim/functions_gen.h
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden -D_GNU_SOURCE $(SDF_FLAGS) \
		-Iinclude -Icshim -Icshim/calls -Ibuild/sdf -o $@ $(filter %.c,$^) -ldl -pthread -Wl,-z,nodelete,-soname,libwarphsm-sdf.so
