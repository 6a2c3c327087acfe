PROVIDERS := build/ossl-modules/warphsm.so build/warphsm.jar
TEST_NEEDS += providers

P11_CFLAGS = $(shell pkg-config --cflags p11-kit-1)
JDK = $(abspath $(dir $(realpath $(shell command -v javac)))..)
FRONT_FLAGS := -O2 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden -Wl,-z,defs

.PHONY: providers test-openssl4
providers: $(PROVIDERS) build/libwarphsm.so

# The run path finds the library in build/ and in an installation's lib/ alike.
build/ossl-modules/warphsm.so: $(wildcard providers/openssl/*) include/warphsm.h
	@pkg-config --exists p11-kit-1 libcrypto || { echo "The OpenSSL provider needs libssl-dev, libp11-kit-dev and pkg-config." >&2; exit 1; }
	@mkdir -p $(@D)
	$(CC) $(FRONT_FLAGS) -Iinclude $(P11_CFLAGS) -o $@ $(filter %.c,$^) -lp11-kit -ldl -pthread -Wl,-rpath,'$$ORIGIN/..'

build/warphsm.jar: $(shell find providers/java -type f) include/warphsm.h
	@command -v javac >/dev/null || { echo "The Java provider needs a JDK, 17 or later." >&2; exit 1; }
	rm -rf build/java && mkdir -p build/java/classes/META-INF/services
	providers/java/constants.sh $(P11_CFLAGS) >build/java/Ck.java
	$(JDK)/bin/javac --release 17 -encoding UTF-8 -Xlint:all -Werror -d build/java/classes build/java/Ck.java providers/java/io/github/warphsm/*.java
	$(CC) $(FRONT_FLAGS) -I$(JDK)/include -I$(JDK)/include/linux -o build/java/classes/io/github/warphsm/jni.so providers/java/jni.c -ldl
	echo io.github.warphsm.WarpHSM >build/java/classes/META-INF/services/java.security.Provider
	$(JDK)/bin/jar --create --file $@ -C build/java/classes .

# Debian has no OpenSSL 4, so this one comes from conda-forge.
OPENSSL4 = scripts/conda-env openssl-4.0 openssl=4.0
test-openssl4: build/warphsm providers
	prefix=$$($(OPENSSL4)) && \
		go test ./conformance ./packaging ./cmd/warphsm -run '^TestScript|^TestProvider|^TestImplicitRejection|^TestManual$$/^openssl$$' -openssl4 "$$prefix"
