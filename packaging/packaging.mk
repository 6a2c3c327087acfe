PREFIX ?= /usr/local
# Packages have machine code for all of these cards, and not only for this machine's.
PACKAGE_ARCHS = 75 80 86 89 90 100 120

ALL += build/libwarphsm-lazy.so
TEST_NEEDS += build/libwarphsm-lazy.so

build/libwarphsm-lazy.so: packaging/lazy/lazy.c $(wildcard cshim/*.h) cshim/calls/cryptoki.h include/warphsm.h
	@mkdir -p $(@D)
	$(CC) $(LIGHT_FLAGS) -Wl,-z,defs,-rpath,'$$ORIGIN' -o $@ $< -ldl

.PHONY: installable install uninstall deb tarball release no-openssl-provider no-java-provider

# A provider whose compiler or headers are missing is left out, as the GPU worker is.
installable: all
installable: $(shell pkg-config --exists p11-kit-1 libcrypto 2>/dev/null && echo build/ossl-modules/warphsm.so || echo no-openssl-provider)
installable: $(shell pkg-config --exists p11-kit-1 2>/dev/null && command -v javac >/dev/null && echo build/warphsm.jar || echo no-java-provider)

no-openssl-provider:
	@echo "The OpenSSL provider is not built: it needs libssl-dev, libp11-kit-dev and pkg-config."

no-java-provider:
	@echo "The Java provider is not built: it needs a JDK, libp11-kit-dev and pkg-config."

# Under sudo, Go is often off the PATH. Then what the user has built is installed as it is.
install: $(if $(shell command -v go),installable)
	packaging/install "$(PREFIX)" "$(DESTDIR)"

uninstall:
	packaging/uninstall "$(PREFIX)" "$(DESTDIR)"

deb tarball: GPU_ARCHS = $(PACKAGE_ARCHS)
deb tarball: installable
	packaging/$@ build

release:
	$(MAKE) gpu providers RELEASE=1 GPU_ARCHS="$(PACKAGE_ARCHS)"
	$(MAKE) deb tarball RELEASE=1
