ALL += build/libwarphsm-client.so
TEST_NEEDS += build/libwarphsm-client.so build/musl/libwarphsm-client.so build/asan/libwarphsm-client.so

LIGHT_SOURCES := $(wildcard light/client/* cshim/*.h) light/protocol.h cshim/log.c cshim/calls/cryptoki.h include/warphsm.h
LIGHT_FLAGS := -O2 -Wall -Wextra -Werror -D_GNU_SOURCE -Ilight -Icshim -Icshim/calls -Iinclude -pthread -fstack-protector-strong \
	-shared -fPIC -fvisibility=hidden -Wl,-Bsymbolic,-z,relro,-z,now

build/musl/libwarphsm-client.so: CC = musl-gcc
build/asan/libwarphsm-client.so: LIGHT_FLAGS += -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

build/libwarphsm-client.so build/musl/libwarphsm-client.so build/asan/libwarphsm-client.so: $(LIGHT_SOURCES)
	@mkdir -p $(@D)
	$(CC) $(LIGHT_FLAGS) -Wl,-z,defs,-soname,$(@F) -o $@ $(filter %.c,$^)

# The fronts build with musl too. Debian has no musl build of p11-kit, so its own stands in at the link.
TEST_NEEDS += build/musl/ossl-modules/warphsm.so build/musl/jni.so
MUSL_HEADERS = -idirafter /usr/include -idirafter /usr/include/$(shell cc -print-multiarch)

build/musl/ossl-modules/warphsm.so: $(wildcard providers/openssl/*) include/warphsm.h
	@mkdir -p $(@D)
	musl-gcc $(FRONT_FLAGS) -O0 -Iinclude $(P11_CFLAGS) $(MUSL_HEADERS) -o $@ $(filter %.c,$^) $(shell cc -print-file-name=libp11-kit.so)

build/musl/jni.so: providers/java/jni.c
	@mkdir -p $(@D)
	musl-gcc $(FRONT_FLAGS) -I$(JDK)/include -I$(JDK)/include/linux -o $@ $<

# The conformance tests again, through the light client. It leaves out those of TCP, and of how the Go
# library survives a fork.
LIGHT_UNFIT := Rolling|ForkedWorkers|Memfd|OutlivesItsLog|ShareTheCode
# These drive other programs or repeat what runs anyway, and take most of the time.
LIGHT_SLOW := Bench|OnlyMake|Header|Exported|ImportsPoint|LinksNothing|TheLightClient|HAProxy|Apache|ChangingShared|Nginx|SunPKCS11|Keytool|$\
	JavaLeaves|JavaKeeps|JavaBehaves|JavaTakes|KeyWrapAgrees|WithOpenSSL|OpenSSLDoes|ChildSigns|OpenSSH|PowerDNS|Knot|Cksum|Example$$

.PHONY: test-light test-light-quick
test-light: test-needs
	go test $(TESTFLAGS) ./conformance -light -skip '$(LIGHT_UNFIT)'

test-light-quick: test-needs
	go test $(TESTFLAGS) ./conformance -light -skip '$(LIGHT_UNFIT)|$(LIGHT_SLOW)'
