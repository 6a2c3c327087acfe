ALL += build/libwarphsm-client.so
TEST_NEEDS += build/libwarphsm-client.so build/musl/libwarphsm-client.so build/asan/libwarphsm-client.so

LIGHT_SOURCES := $(wildcard light/client/* cshim/*.h) light/protocol.h cshim/log.c cshim/calls/cryptoki.h include/warphsm.h
LIGHT_FLAGS := -O2 -Wall -Wextra -Werror -D_GNU_SOURCE -Ilight -Icshim -Icshim/calls -Iinclude -pthread -fstack-protector-strong \
	-shared -fPIC -fvisibility=hidden -Wl,-Bsymbolic,-z,relro,-z,now,-soname,libwarphsm-client.so

build/musl/libwarphsm-client.so: CC = musl-gcc
build/asan/libwarphsm-client.so: LIGHT_FLAGS += -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

build/libwarphsm-client.so build/musl/libwarphsm-client.so build/asan/libwarphsm-client.so: $(LIGHT_SOURCES)
	@mkdir -p $(@D)
	$(CC) $(LIGHT_FLAGS) -Wl,-z,defs -o $@ $(filter %.c,$^)

# The conformance tests again, through the light client. It leaves out those of TCP, and of how the Go
# library survives a fork.
LIGHT_UNFIT := Rolling|ForkedWorkers|Memfd|OutlivesItsLog
.PHONY: test-light
test-light: test-needs
	go test $(TESTFLAGS) ./conformance -light -skip '$(LIGHT_UNFIT)'
